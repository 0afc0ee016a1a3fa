package org.cuttle;

import java.io.IOException;
import java.util.List;
import java.util.function.BiConsumer;
import org.cuttle.budget.Budget;
import org.cuttle.buffer.Block;
import org.cuttle.frame.Header;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Parcel;
import org.cuttle.session.ReceiveWindow;
import org.cuttle.session.Session;
import org.cuttle.session.SessionListener;
import org.jspecify.annotations.Nullable;

/**
 * Tells the application what happens on one connection: its messages, their fates, and its events.
 * What cannot be passed on at once goes through the {@link Inbox}. Owned by its worker.
 */
final class Delivery implements SessionListener {
  /**
   * With this many events waiting for the dispatcher, a link that is lost and regained adds none.
   */
  static final int MAX_EVENTS = 1024;

  final Inbox inbox;

  private final Connection connection;
  private final Station station;
  private final Dispatcher dispatcher;
  private final @Nullable Callbacks callbacks;
  private final Landings landings;
  private @Nullable Throttles throttles;
  private volatile boolean warnedOfWindow;
  private boolean skipsResume;

  /**
   * Whether any message has outlived its arrival. Until then none can have overdrawn the memory.
   */
  private boolean hasKept;

  /** Counts messages in and acknowledgements back, to tell whether a link achieved anything. */
  private long progress;

  Delivery(Connection connection) {
    this.connection = connection;
    this.station = connection.station;
    this.dispatcher = station.engine.settings.dispatcher;
    this.callbacks = station.engine.callbacks;
    this.landings = new Landings(connection);
    this.inbox =
        new Inbox(
            connection,
            station.engine.allocator,
            callbacks,
            this::dispatch,
            () -> raise(Dispatcher::onWritable));
  }

  void onHandshake(String peerType) {
    List<Budget> budgets = station.engine.throttlesFor(peerType);
    if (throttles == null && !budgets.isEmpty()) {
      throttles = new Throttles(budgets, connection.lifecycle::requestReview);
      inbox.setThrottles(throttles);
    }
  }

  long progress() {
    return progress;
  }

  @Override
  public void onMessage(Parcel message, ReceiveWindow window) {
    progress++;
    connection.counters.onReceived(message.payloadBytes());
    Block placed = landings.moveSmall(message);
    try {
      if (Session.carriesReplies(message.stream)) {
        connection.requests.onReply(message, window);
      } else if (callbacks == null
          && !(hasKept && window.isOverdrawn(0))
          && inbox.letsPass(message)) {
        dispatchInPlace(message, window);
      } else {
        connection.counters.onCopied(Hold.bytesCopied(message));
        hasKept = true;
        inbox.add(message, window);
      }
    } finally {
      if (placed != null) {
        placed.release();
      }
    }
  }

  @Override
  public void onPartial() {
    station.memoryWatch.watchPartials();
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

  @Override
  public void onAcknowledged(Object tracker) {
    if (tracker instanceof Receipt receipt) {
      settle(receipt, Fate.ACKNOWLEDGED);
    }
  }

  @Override
  public void onUndelivered(Parcel message, boolean started) {
    if (connection.outbox.passOn(message)) {
      return;
    }
    connection.counters.add(Counter.MESSAGES_UNDELIVERED, 1);
    Fate fate = started ? Fate.UNKNOWN : Fate.NEVER_SENT;
    if (message.tracker instanceof Receipt receipt) {
      settle(receipt, fate);
    } else if (message.tracker instanceof Requests.Pending pending) {
      connection.requests.onUndelivered(pending);
    } else if (message.kind != Header.MESSAGE) {
      return; // A bundled request, or an answer. The end of its session fails the request.
    } else if (callbacks == null) {
      LandedMessage view = station.nextLanded().open(connection, message, null);
      reportUndelivered(view, fate);
      view.close();
    } else {
      connection.counters.onCopied(Hold.bytesCopied(message));
      inbox.addUndelivered(message, fate, this::reportUndelivered);
    }
  }

  @Override
  public void onDropped(Parcel message) {
    if (message.kind == Header.REPLY) {
      connection.outbox.droppedReplies().failSoon(message, connection.outbox.epoch());
    }
    onUndelivered(message, false);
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

  /** Any thread may call it. */
  void onWindowHeld() {
    if (!warnedOfWindow) {
      warnedOfWindow = true;
      station.engine.warnings.warn(
          Warnings.Kind.WINDOW_HELD,
          "Pushing back on %s: the application holds most of its window of %d KiB, in messages that are retained or waiting for the dispatcher."
              .formatted(connection, connection.policy.windowBytes / 1024));
    }
  }

  void onWritable() {
    inbox.addWritable();
    connection.lifecycle.aliases.forEach(alias -> alias.delivery.onWritable());
  }

  void onInterrupted(IOException cause) {
    skipsResume = inbox.eventCount() >= MAX_EVENTS;
    if (!skipsResume) {
      emit((dispatcher, it) -> dispatcher.onInterrupted(it, cause));
    }
  }

  /**
   * A move to a better transport has no interruption before it, and is skipped by the same rule.
   */
  void onResumed(boolean wasInterrupted) {
    if (wasInterrupted ? !skipsResume : inbox.eventCount() < MAX_EVENTS) {
      emit(Dispatcher::onResumed);
    }
  }

  /** Raises an event, behind the messages that came before it. */
  void emit(BiConsumer<Dispatcher, Connection> event) {
    inbox.addEvent(() -> raise(event));
    connection.lifecycle.aliases.forEach(alias -> alias.delivery.emit(event));
  }

  /** Completes a future. That bypasses the inbox, where a handler may be waiting for it. */
  void complete(Runnable completion) {
    if (callbacks == null) {
      completion.run();
      Callbacks.clearInterrupt();
    } else {
      callbacks.submit(completion);
    }
  }

  private void dispatchInPlace(Parcel message, ReceiveWindow window) {
    LandedMessage view = station.nextLanded().open(connection, message, window);
    dispatch(view);
    Hold hold = view.finish();
    Throttles passed =
        throttles == null || Session.priorityOf(message.stream) == Session.URGENT
            ? null
            : throttles;
    if (hold != null) {
      hasKept = true;
      if (passed != null) {
        hold.adopt(passed);
      }
      hold.release();
    } else if (passed != null) {
      passed.release(message);
    }
  }

  private void dispatch(Hold hold) {
    hold.dispatchThread = Thread.currentThread();
    try (RetainedMessage message = new RetainedMessage(hold)) {
      dispatch(message);
    } catch (IllegalStateException closedByTheHandler) {
      logFailure(closedByTheHandler);
    } finally {
      hold.dispatchThread = null;
    }
  }

  private void dispatch(Message message) {
    try {
      dispatcher.onMessage(connection, message);
    } catch (Throwable e) {
      failRequest(message, e);
      logFailure(e);
    }
    Callbacks.clearInterrupt();
  }

  /** If not even the failure can be sent, the end of the connection tells the caller. */
  private void failRequest(Message message, Throwable thrown) {
    try {
      message.failIfRequest(thrown);
    } catch (Throwable e) {
      connection.lifecycle.failures.onFailureElsewhere(e);
    }
  }

  private void reportUndelivered(Hold hold, Fate fate) {
    try (RetainedMessage message = new RetainedMessage(hold)) {
      reportUndelivered(message, fate);
    } catch (IllegalStateException closedByTheHandler) {
      logFailure(closedByTheHandler);
    }
  }

  private void reportUndelivered(Message message, Fate fate) {
    raise((dispatcher, it) -> dispatcher.onUndelivered(it, message, fate));
  }

  private void raise(BiConsumer<Dispatcher, Connection> event) {
    try {
      event.accept(dispatcher, connection);
    } catch (Throwable e) {
      logFailure(e);
    }
    Callbacks.clearInterrupt();
  }

  private void settle(Receipt receipt, Fate fate) {
    try {
      receipt.settled(fate);
    } catch (Throwable e) {
      logFailure(e);
    }
    Callbacks.clearInterrupt();
  }

  private void logFailure(Throwable e) {
    station.engine.warnings.warn(
        Warnings.Kind.CALLBACK_THREW, "A callback for " + connection + " threw", e);
  }
}
