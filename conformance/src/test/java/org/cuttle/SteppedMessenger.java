package org.cuttle;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.cuttle.metrics.Counter;

/**
 * A messenger that a fuzz target steps on its own thread and clock, and keeps from input to input.
 */
final class SteppedMessenger implements Dispatcher {
  final Messenger messenger;

  final List<RetainedMessage> kept = new ArrayList<>();
  final List<MessageStream> streams = new ArrayList<>();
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
        .memoryLimit(4 << 20);
    try {
      messenger = Internals.stepped(builder, () -> nowNanos);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Runs until none of them has work. */
  static void settle(SteppedMessenger... all) {
    for (int pass = 0, idle = 0; idle < 3; pass++) {
      idle =
          Stream.of(all).mapToInt(each -> Internals.step(each.messenger)).sum() == 0 ? idle + 1 : 0;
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
      Internals.releaseScratch(each.messenger);
      Fuzz.check(
          each.messenger.connections().isEmpty() && Internals.waitingSessions(each.messenger) == 0,
          "a connection is left");
      Map<Counter, Long> counters = each.messenger.counters();
      for (Counter level :
          List.of(Counter.BLOCKS_IN_USE, Counter.MEMORY_IN_USE, Counter.SEND_CHUNKS_IN_USE)) {

        Fuzz.check(counters.get(level) == 0, level + " shows a leak");
      }
    }
  }

  void letGo() {
    kept.forEach(RetainedMessage::close);
    kept.clear();
    streams.forEach(MessageStream::close);
    streams.clear();
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    if (checksPayloads && !Rig.isIntact(message)) {
      fault = new AssertionError("damage was delivered");
    }
    if (message.type() % 4 == 1) {
      kept.add(message.retain());
    }
    var _ = message.context();
    var _ = message.front().toArray();
    if (message.isStream() && message.type() % 4 != 3) {
      message.onCancel(() -> {});
      streams.add(message.stream());
    } else if (message.isRequest()) {
      int size = message.type() % 4 == 2 ? (message.type() & 0xFF) << 12 : 0;
      message.reply(new Envelope(0).data(new byte[size]));
    }
  }

  @Override
  public void onReset(Connection connection, IOException cause) {
    for (Throwable each = cause; each != null; each = each.getCause()) {
      fault = each instanceof IOException ? fault : each;
    }
  }
}
