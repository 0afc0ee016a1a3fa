package org.cuttle;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/**
 * A messenger that a fuzz target steps on its own thread and clock, and keeps from input to input.
 */
final class SteppedMessenger implements Dispatcher {
  final Messenger messenger;
  final Station station;
  final List<RetainedMessage> kept = new ArrayList<>();
  long nowNanos;
  boolean checksPayloads;

  private Throwable fault;

  SteppedMessenger(MessengerBuilder builder) {
    builder
        .dispatcher(this)
        .errorHandler(thrown -> fault = thrown)
        .chunkSize(4096)
        .receiveMemory(512 * 1024)
        .sendMemory(64 * 1024)
        .maxMessageSize(1 << 20)
        .memoryLimit(4 << 20)
        .bulkMemory(1 << 20);
    try {
      messenger =
          new Messenger(
              new Engine(
                  builder.settings.freeze(),
                  () -> nowNanos,
                  new SplittableRandom(builder.settings.name.hashCode())));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    station = messenger.engine.stations.getFirst();
  }

  /** Runs until none of them has work. */
  static void settle(SteppedMessenger... all) {
    for (int pass = 0, idle = 0; idle < 3; pass++) {
      idle = Stream.of(all).mapToInt(each -> each.station.worker.step()).sum() == 0 ? idle + 1 : 0;
      Fuzz.check(pass < 20_000, "a worker never comes to rest");
    }
  }

  /** Ends every connection, and checks that all went well and that everything came back. */
  static void finish(SteppedMessenger... all) {
    for (SteppedMessenger each : all) {
      each.messenger.markDownAll();
    }
    for (int round = 0; round < 3; round++) {
      settle(all);
      for (SteppedMessenger each : all) {
        each.letGo();
        each.nowNanos += 11_000_000_000L;
      }
    }
    for (SteppedMessenger each : all) {
      if (each.fault != null) {
        throw new AssertionError("a peer caused an unexpected exception", each.fault);
      }
      Engine engine = each.messenger.engine;
      each.station.workspace.releaseScratch(_ -> true);
      Fuzz.check(
          each.messenger.connections().isEmpty() && engine.waitingSessions.get() == 0,
          "a connection is left");
      Fuzz.check(
          engine.pool.inUse() == 0 && engine.limit.bulkBytesInUse() == 0, "a block has leaked");
      Fuzz.check(engine.limit.usedBytes() == 0, "some of the memory limit has leaked");
      Fuzz.check(
          engine.memory.send().available() == engine.memory.send().chunkCount(),
          "a chunk has leaked");
    }
  }

  void letGo() {
    kept.forEach(RetainedMessage::close);
    kept.clear();
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    if (checksPayloads && !Rig.isIntact(message)) {
      fault = new AssertionError("damage was delivered");
    }
    if (message.type() % 4 == 1) {
      kept.add(message.retain());
    }
    if (message.isRequest()) {
      message.reply(new Envelope(0));
    }
  }

  @Override
  public void onReset(Connection connection, IOException cause) {
    for (Throwable each = cause; each != null; each = each.getCause()) {
      fault = each instanceof IOException ? fault : each;
    }
  }
}
