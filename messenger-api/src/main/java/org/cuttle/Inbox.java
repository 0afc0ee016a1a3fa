package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.cuttle.buffer.Allocator;
import org.cuttle.frame.Header;
import org.cuttle.session.Parcel;
import org.cuttle.session.ReceiveWindow;
import org.cuttle.session.Session;
import org.jspecify.annotations.Nullable;

/**
 * One connection's messages and events that the dispatcher has yet to see. It makes the calls one
 * at a time, on the dispatch executor if there is one and otherwise on the worker. The worker adds
 * to it.
 *
 * <p>A message may have to wait: a request for room for its reply, an ordinary message for a
 * throttle, a packed one for memory. It goes on holding its window, which bounds the queues and
 * pushes the sender back. Whatever it waits for has the worker call {@link #resume}.
 *
 * <p>An event comes after the messages that arrived before it, and before those that arrived later,
 * with two exceptions that prevent deadlock. It passes requests that wait for room, and urgent
 * messages pass it while it waits.
 */
final class Inbox {
  private static final int PRIORITIES = Session.URGENT + 1;

  /** After this many messages in a row, one of a lower priority gets its turn. */
  private static final int BURST = 16;

  /**
   * After this many calls the thread goes back to the executor or the loop, for other connections.
   */
  private static final int TURN = 256;

  private static final int NONE = -1;

  /** A call, and for each priority how many messages had arrived before it. */
  private record Event(Runnable call, long lows, long normals, long urgents) {
    long after(int priority) {
      return priority == Session.URGENT ? urgents : priority == Session.NORMAL ? normals : lows;
    }
  }

  private final Connection connection;
  private final Allocator pool;
  private final @Nullable Callbacks callbacks;
  private final Consumer<Hold> dispatch;
  private final Runnable writable;
  private final Runnable drain = this::drain;
  private final @Nullable MessageQueue[] queues = new MessageQueue[PRIORITIES];
  private final ArrayDeque<Event> events = new ArrayDeque<>(0);

  /** For each priority, how many messages, counted from the first ever, pass without a throttle. */
  private final long[] exemptUntil = new long[PRIORITIES];

  private @Nullable Throttles throttles;

  /** The priority whose oldest message has a place in a throttle's queue. */
  private int throttled = NONE;

  private int urgentInARow;
  private int normalInARow;
  private int messages;
  private boolean writableDue;
  private boolean running;

  /**
   * Makes an inbox that passes messages to {@code dispatch}, which releases them. Neither that nor
   * any event may throw.
   */
  Inbox(
      Connection connection,
      Allocator pool,
      @Nullable Callbacks callbacks,
      Consumer<Hold> dispatch,
      Runnable writable) {
    this.connection = connection;
    this.pool = pool;
    this.callbacks = callbacks;
    this.dispatch = dispatch;
    this.writable = writable;
  }

  synchronized void setThrottles(Throttles throttles) {
    this.throttles = throttles;
  }

  /**
   * With no executor only, where all calls are the worker's. Returns whether a message may be
   * dispatched where it landed. If so, it has taken the message's room in any throttles.
   */
  boolean letsPass(Parcel message) {
    int priority = Session.priorityOf(message.stream);
    if (messages > 0
        && !(isEmpty(priority)
            && (priority == Session.URGENT || (throttled == NONE && events.isEmpty())))) {
      return false;
    }
    if (message.kind == Header.REQUEST && !canBeAnswered(message, connection.outbox.epoch())) {
      return false;
    }
    return priority == Session.URGENT || passesThrottles(priority, message);
  }

  void add(Parcel message, ReceiveWindow window) {
    int priority = Session.priorityOf(message.stream);
    boolean first;
    synchronized (this) {
      MessageQueue queue = queues[priority];
      if (queue == null) {
        queue = new MessageQueue(connection, pool);
        queues[priority] = queue;
      }
      first = queue.isEmpty();
      queue.add(message, window, connection.outbox.epoch());
      messages++;
    }
    // Behind another message, it is reached in turn or waits with that one.
    if (first && callbacks != null) {
      resume();
    } else if (first) {
      connection.lifecycle.requestReview();
    }
  }

  void addEvent(Runnable call) {
    synchronized (this) {
      events.add(new Event(call, added(Session.LOW), added(Session.NORMAL), added(Session.URGENT)));
    }
    resume();
  }

  /**
   * Adds an undelivered message of this end's. A run of them with one fate is one event, so that
   * they too are packed.
   */
  void addUndelivered(Parcel message, Fate fate, BiConsumer<Hold, Fate> report) {
    synchronized (this) {
      if (!events.isEmpty()
          && events.getLast().call() instanceof Undelivered last
          && last.fate() == fate) {
        last.messages().add(message, null, connection.outbox.epoch());
        return;
      }
    }
    MessageQueue run = new MessageQueue(connection, pool);
    run.add(message, null, connection.outbox.epoch());
    addEvent(new Undelivered(run, fate, report));
  }

  /**
   * This call passes everything, since the application may need room in order to let messages go.
   */
  void addWritable() {
    synchronized (this) {
      writableDue = true;
    }
    resume();
  }

  /**
   * Lets the messages that have arrived so far, or with {@code forGood} all, skip the throttles.
   */
  synchronized void stopThrottling(boolean forGood) {
    Arrays.setAll(
        exemptUntil,
        priority -> forGood ? Long.MAX_VALUE : Math.max(exemptUntil[priority], added(priority)));
  }

  /**
   * Returns whether every message is sure to be dispatched with no further help from the worker.
   */
  synchronized boolean isSettled() {
    return messages == 0 || (callbacks != null && exemptUntil[Session.LOW] == Long.MAX_VALUE);
  }

  synchronized int eventCount() {
    return events.size();
  }

  synchronized void describeWaits(List<String> waits) {
    if (throttled != NONE) {
      waits.add("received messages wait for a throttle");
    } else if (messages > 0) {
      waits.add(
          messages
              + (running
                  ? " received messages wait for the dispatcher"
                  : " received messages wait for room for their replies, or for memory"));
    }
  }

  /** Makes whatever calls need wait no longer. */
  void resume() {
    synchronized (this) {
      if (running || (messages == 0 && events.isEmpty() && !writableDue)) {
        return;
      }
      running = true;
    }
    if (callbacks == null) {
      drain();
    } else {
      callbacks.submit(drain);
    }
  }

  private void drain() {
    try {
      for (int i = 0; i < TURN; i++) {
        Runnable call = next();
        if (call == null) {
          return;
        }
        call.run();
      }
      if (callbacks != null) {
        callbacks.submit(drain);
        return;
      }
    } catch (OutOfMemoryError e) {
      connection.lifecycle.failures.onFailureElsewhere(
          e); // The messages that are left are still dispatched.
    }
    synchronized (this) {
      running = false;
    }
    connection.lifecycle.requestReview();
  }

  private synchronized @Nullable Runnable next() {
    if (writableDue) {
      writableDue = false;
      return writable;
    }
    Event event = events.peek();
    int priority = choose(event);
    if (priority == NONE && event != null) {
      if (mayPass(event)) {
        return events.remove().call();
      }
      priority = isReady(Session.URGENT, null) ? Session.URGENT : NONE;
    }
    running = priority != NONE;
    return running ? take(priority) : null;
  }

  /**
   * Returns the priority whose oldest message goes next, of those that arrived before {@code
   * event}.
   */
  private int choose(@Nullable Event event) {
    boolean urgent = isReady(Session.URGENT, event);
    if (urgent && urgentInARow < BURST) {
      urgentInARow++;
      return Session.URGENT;
    }
    int first = normalInARow < BURST ? Session.NORMAL : Session.LOW;
    int second = first == Session.NORMAL ? Session.LOW : Session.NORMAL;
    int ordinary = isReady(first, event) ? first : isReady(second, event) ? second : NONE;
    if (ordinary == NONE) {
      return urgent ? Session.URGENT : NONE;
    }
    urgentInARow = 0;
    normalInARow = ordinary == Session.NORMAL ? Math.min(normalInARow + 1, BURST) : 0;
    return ordinary;
  }

  /** For an ordinary priority, a true result has taken the message's room in the throttles. */
  private boolean isReady(int priority, @Nullable Event event) {
    MessageQueue queue = queues[priority];
    if (queue == null
        || queue.isEmpty()
        || (event != null && queue.removed() >= event.after(priority))) {
      return false;
    }
    boolean exempt = queue.removed() < exemptUntil[priority];
    if (throttled == priority && exempt) {
      requireNonNull(throttles).cancel(queue.peek());
      throttled = NONE;
    }
    if (throttled != priority
        && (!canBeAnswered(queue.peek(), queue.peekEpoch()) || (!exempt && queue.isOverdrawn()))) {
      return false;
    }
    return priority == Session.URGENT || exempt || passesThrottles(priority, queue.peek());
  }

  private boolean mayPass(Event event) {
    for (int priority = 0; priority < PRIORITIES; priority++) {
      MessageQueue queue = queues[priority];
      if (queue != null
          && queue.removed() < event.after(priority)
          && canBeAnswered(queue.peek(), queue.peekEpoch())) {
        return false;
      }
    }
    return true;
  }

  private Runnable take(int priority) {
    MessageQueue queue = requireNonNull(queues[priority]);
    boolean hasThrottleRoom =
        priority != Session.URGENT && queue.removed() >= exemptUntil[priority];
    Hold hold = queue.remove();
    if (throttles != null && hasThrottleRoom) {
      hold.adopt(throttles);
    }
    if (--messages == 0 && !connection.isOpen()) {
      connection.lifecycle.requestReview();
    }
    return () -> dispatch.accept(hold);
  }

  private boolean passesThrottles(int priority, Parcel message) {
    if (throttles == null) {
      return true;
    }
    if (throttled != NONE && throttled != priority) {
      return false;
    }
    throttled = throttles.acquire(message) ? NONE : priority;
    return throttled == NONE;
  }

  private boolean canBeAnswered(Parcel message, int epoch) {
    return message.kind != Header.REQUEST
        || connection.outbox.hasRoomToAnswer(message.stream, epoch);
  }

  private boolean isEmpty(int priority) {
    MessageQueue queue = queues[priority];
    return queue == null || queue.isEmpty();
  }

  private long added(int priority) {
    MessageQueue queue = queues[priority];
    return queue == null ? 0 : queue.added();
  }

  /** Nothing is added to it once it has left the queue of events. */
  private record Undelivered(MessageQueue messages, Fate fate, BiConsumer<Hold, Fate> report)
      implements Runnable {
    @Override
    public void run() {
      while (!messages.isEmpty()) {
        report.accept(messages.remove(), fate);
      }
    }
  }
}
