package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** A dispatcher that checks each message's bytes, and notes everything that it is told. */
class Recorder implements Dispatcher {
  record Received(Connection connection, int type, int size, Priority priority) {}

  final Queue<String> faults = new ConcurrentLinkedQueue<>();
  final Queue<Received> received = new ConcurrentLinkedQueue<>();
  final Queue<String> events = new ConcurrentLinkedQueue<>();
  final Queue<IOException> causes = new ConcurrentLinkedQueue<>();
  final Map<Integer, Fate> undelivered = new ConcurrentHashMap<>();
  final BlockingQueue<Connection> accepted = new LinkedBlockingQueue<>();
  final BlockingQueue<RetainedMessage> kept = new LinkedBlockingQueue<>();
  final AtomicInteger count = new AtomicInteger();
  final AtomicInteger writable = new AtomicInteger();
  volatile boolean keeping;

  static Recorder keeping() {
    Recorder recorder = new Recorder();
    recorder.keeping = true;
    return recorder;
  }

  /** Sends each message back, or answers it. It must not be sent more than its queue holds. */
  static Recorder echoing() {
    return new Recorder() {
      @Override
      void handle(Connection connection, Message message) {
        SendResult result =
            message.isRequest()
                ? message.reply(new Envelope(message.type()).data(message.data()))
                : connection.forward(message);
        if (result == SendResult.BACK_PRESSURED) {
          faults.add("the echo was pushed back");
        }
      }
    };
  }

  void handle(Connection connection, Message message) {}

  @Override
  public void onMessage(Connection connection, Message message) {
    check(message);
    if (keeping) {
      kept.add(message.retain());
    }
    received.add(
        new Received(connection, message.type(), message.data().length(), message.priority()));
    count.incrementAndGet();
    if (message.isRequest() && !keeping) {
      var _ = message.replier(); // A request that is not answered then stays open.
    }
    handle(connection, message);
  }

  @Override
  public void onConnected(Connection connection) {
    events.add("connected");
  }

  @Override
  public void onAccepted(Connection connection) {
    events.add("accepted");
    accepted.add(connection);
  }

  @Override
  public void onWritable(Connection connection) {
    writable.incrementAndGet();
  }

  @Override
  public void onInterrupted(Connection connection, IOException cause) {
    causes.add(cause);
    events.add("interrupted");
  }

  @Override
  public void onResumed(Connection connection) {
    events.add("resumed");
  }

  @Override
  public void onDraining(Connection connection) {
    events.add("draining");
  }

  @Override
  public void onRefused(Connection connection, IOException cause) {
    causes.add(cause);
    events.add("refused");
  }

  @Override
  public void onReset(Connection connection, IOException cause) {
    causes.add(cause);
    events.add("reset");
  }

  @Override
  public void onRemoteReset(Connection connection) {
    events.add("remote reset");
  }

  @Override
  public void onUndelivered(Connection connection, Message message, Fate fate) {
    check(message);
    if (undelivered.put(message.type(), fate) != null) {
      faults.add("message " + message.type() + " was reported twice");
    }
  }

  @Override
  public void onClosed(Connection connection) {
    events.add("closed");
  }

  List<Integer> types() {
    return received.stream().map(Received::type).toList();
  }

  List<Integer> awaitTypes(int total) {
    Rig.await(total + " messages", () -> count.get() >= total);
    return types();
  }

  void awaitEvent(String event) {
    awaitEvents(event, 1);
  }

  void awaitEvents(String event, int times) {
    Rig.await(event, () -> Collections.frequency(events, event) >= times);
  }

  Connection awaitAccepted() throws InterruptedException {
    return requireNonNull(accepted.poll(Rig.PATIENCE.toSeconds(), TimeUnit.SECONDS));
  }

  void releaseKept() {
    for (RetainedMessage message; (message = kept.poll()) != null; ) {
      check(message);
      message.close();
    }
  }

  private void check(Message message) {
    if (!Rig.isIntact(message)) {
      faults.add("message " + message.type() + " is corrupt");
    }
  }
}
