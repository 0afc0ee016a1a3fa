package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.cuttle.buffer.Block;
import org.cuttle.buffer.Budget;
import org.cuttle.frame.Header;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Parcel;
import org.cuttle.session.ReceiveStream;
import org.cuttle.session.Session;
import org.cuttle.session.SessionListener;
import org.jspecify.annotations.Nullable;

/**
 * Brings a connection's messages and events to the dispatcher, in order, through the throttles and
 * onto the executor if there are any. Owned by its worker.
 */
final class Delivery implements SessionListener {
  private final Connection connection;
  private final Station station;
  private final Dispatcher dispatcher;
  private final @Nullable Mailbox mailbox;
  private final Runnable writable;
  private final Landings landings;
  private final Anteroom anteroom;
  private final Consumer<RetainedMessage> passOn = this::passOn;
  private @Nullable Throttles throttles;

  /**
   * Messages that wait for a throttle, and the events behind them. They hold the window, which
   * bounds them and pushes their sender back.
   */
  private final ArrayDeque<Object> backlog = new ArrayDeque<>(0);

  private boolean warnedOfWindow;
  private volatile boolean warnedOfReply;

  /** Counts messages in and acknowledgements back, to tell whether a link achieved anything. */
  private long progress;

  Delivery(Connection connection) {
    this.connection = connection;
    this.station = connection.station;
    this.dispatcher = station.engine.settings.dispatcher;
    this.landings = new Landings(connection);
    this.anteroom = new Anteroom(connection.outbox, connection.policy.windowBytes);
    this.mailbox = station.engine.newMailbox();
    this.writable = () -> dispatcher.onWritable(connection);
  }

  void onHandshake(String peerType) {
    List<Budget> budgets = station.engine.throttlesFor(peerType);
    if (throttles == null && !budgets.isEmpty()) {
      throttles = new Throttles(budgets, connection.lifecycle::requestReview);
    }
  }

  long progress() {
    return progress;
  }

  @Override
  public void onMessage(Parcel message, ReceiveStream stream) {
    progress++;
    connection.counters.onReceived(message.payloadBytes());
    Block placed = landings.moveSmall(message);
    try {
      route(message, stream);
    } finally {
      if (placed != null) {
        placed.release();
      }
    }
  }

  @Override
  public @Nullable Block place(Parcel message, int length) {
    return landings.place(message, length);
  }

  @Override
  public void onTooLarge() {
    connection.counters.add(Counter.MESSAGES_TOO_LARGE, 1);
  }

  @Override
  public void onCopied(int bytes) {
    connection.counters.onCopied(bytes);
  }

  private void route(Parcel message, ReceiveStream stream) {
    if (Session.carriesReplies(message.stream)) {
      connection.requests.onReply(message);
    } else if (!anteroom.letsPass(message)) {
      anteroom.add(keep(message, stream), passOn);
    } else if (throttles == null || Priority.ofStream(message.stream) == Priority.URGENT) {
      deliver(message, stream, null);
    } else if (backlog.isEmpty() && throttles.acquire(message)) {
      deliver(message, stream, throttles);
    } else {
      backlog.add(keep(message, stream));
    }
  }

  @Override
  public void onAcknowledged(Object tracker) {
    if (tracker instanceof Receipt receipt) {
      settle(receipt, Fate.ACKNOWLEDGED);
    }
  }

  @Override
  public void onUndelivered(Parcel message, boolean started) {
    connection.counters.add(Counter.MESSAGES_UNDELIVERED, 1);
    Fate fate = started ? Fate.UNKNOWN : Fate.NEVER_SENT;
    if (message.tracker instanceof Receipt receipt) {
      settle(receipt, fate);
    } else if (message.tracker instanceof Requests.Pending pending) {
      connection.requests.onUndelivered(pending);
    } else if (message.kind != Header.MESSAGE) {
      return; // A reply: the peer's request fails or times out, which is all that can be done.
    } else if (mailbox == null) {
      LandedMessage view = station.nextLanded().open(connection, message, null);
      guarded(() -> dispatcher.onUndelivered(connection, view, fate));
      view.close();
    } else {
      RetainedMessage kept = keep(message, null);
      raise(
          () -> {
            try (kept) {
              dispatcher.onUndelivered(connection, kept, fate);
            }
          });
    }
  }

  @Override
  public void onDequeued(int stream, long bytes) {
    progress++;
    connection.outbox.onDequeued(stream, bytes);
  }

  @Override
  public void onRewound(long bytes) {
    connection.counters.add(Counter.BYTES_RETRANSMITTED, bytes);
  }

  @Override
  public boolean isWithdrawn(Object tracker) {
    return tracker instanceof Requests.Pending pending && pending.isDone();
  }

  @Override
  public void onWindowMayOpen() {
    connection.lifecycle.requestReview();
  }

  void onWindowHeld() {
    if (!warnedOfWindow) {
      warnedOfWindow = true;
      station.engine.warnings.warn(
          "Pushing back on %s: the application holds most of its window of %d KiB, in messages that are retained or waiting for the dispatcher."
              .formatted(connection, connection.policy.windowBytes / 1024));
    }
  }

  /** Passes the backlog, since the application may need room in order to let messages go. */
  void onWritable() {
    raise(writable);
    drainBacklog(false);
  }

  /** Any thread may call it. */
  void onReplyPushedBack() {
    if (!warnedOfReply) {
      warnedOfReply = true;
      station.engine.warnings.warn(
          "A reply to "
              + connection
              + " was pushed back, and is not sent unless it is given again. Replier.replyBlocking waits for room.");
    }
  }

  /** Raises an event, behind the messages that came before it. */
  void emit(BiConsumer<Dispatcher, Connection> event) {
    anteroom.release(false, passOn);
    Runnable call = () -> event.accept(dispatcher, connection);
    if (backlog.isEmpty()) {
      raise(call);
    } else {
      backlog.add(call);
    }
  }

  /** Completes a future. That bypasses the mailbox, where a handler may be waiting for it. */
  void complete(Runnable completion) {
    if (mailbox == null) {
      completion.run();
    } else {
      mailbox.runApart(completion);
    }
  }

  boolean hasBacklog() {
    return !backlog.isEmpty() || !anteroom.isEmpty();
  }

  void describeWaits(List<String> waits) {
    if (!anteroom.isEmpty()) {
      waits.add("received requests wait for room for their replies");
    }
    if (!backlog.isEmpty()) {
      waits.add("received messages wait for a throttle");
    }
  }

  /** Delivers what need wait no longer, or with {@code force} everything. */
  void drainBacklog(boolean force) {
    anteroom.release(force, passOn);
    drainThrottled(force);
  }

  private void passOn(RetainedMessage message) {
    if (throttles == null || message.priority() == Priority.URGENT) {
      deliver(message);
    } else {
      backlog.add(message);
      drainThrottled(false);
    }
  }

  private void drainThrottled(boolean force) {
    for (Object next; (next = backlog.peek()) != null; ) {
      if (next instanceof RetainedMessage message) {
        Throttles gate = requireNonNull(throttles);
        if (gate.acquire(message.parcel())) {
          message.hold().adopt(gate);
        } else if (force) {
          gate.cancel(message.parcel());
        } else {
          return;
        }
        backlog.remove();
        deliver(message);
      } else {
        raise((Runnable) backlog.remove());
      }
    }
  }

  private void deliver(Parcel message, ReceiveStream stream, @Nullable Throttles passed) {
    if (mailbox != null) {
      RetainedMessage kept = keep(message, stream);
      if (passed != null) {
        kept.hold().adopt(passed);
      }
      deliver(kept);
      return;
    }
    LandedMessage view = station.nextLanded().open(connection, message, stream);
    dispatch(view);
    Hold hold = view.finish();
    if (hold != null) {
      if (passed != null) {
        hold.adopt(passed);
      }
      hold.release();
    } else if (passed != null) {
      passed.release(message);
    }
  }

  private void deliver(RetainedMessage message) {
    Runnable call =
        () -> {
          try (message) {
            dispatch(message);
          }
        };
    if (mailbox == null) {
      guarded(call);
    } else {
      mailbox.addMessage(call, message.priority() == Priority.URGENT);
    }
  }

  private void dispatch(Message message) {
    try {
      dispatcher.onMessage(connection, message);
    } catch (Throwable e) {
      logFailure(e);
      if (message.isRequest()) {
        message.fail(e.toString());
      }
    }
  }

  private RetainedMessage keep(Parcel message, @Nullable ReceiveStream stream) {
    return new RetainedMessage(new Hold(connection, connection.outbox.epoch(), message, stream));
  }

  private void raise(Runnable event) {
    if (mailbox == null) {
      guarded(event);
    } else {
      mailbox.addEvent(event);
    }
  }

  private void settle(Receipt receipt, Fate fate) {
    try {
      receipt.settled(fate);
    } catch (Throwable e) {
      logFailure(e);
    }
  }

  private void guarded(Runnable callback) {
    try {
      callback.run();
    } catch (Throwable e) {
      logFailure(e);
    }
  }

  private void logFailure(Throwable e) {
    station.engine.callbackFailures.warn("A callback for " + connection + " threw", e);
  }
}
