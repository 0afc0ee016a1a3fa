package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import org.cuttle.Dispatcher;
import org.cuttle.Fate;
import org.cuttle.Message;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.DispatchExecutor;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.worker.Flush;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * One connection's messages and events that the dispatcher has yet to see. It makes the calls one
 * at a time, on the dispatch executor if there is one and otherwise on the worker. If requests are
 * concurrent, it only starts their handlers one at a time. The worker adds to it.
 *
 * <p>A message may have to wait: a request for room for its reply or for a handler to end, an
 * ordinary message for a throttle, a packed one for memory. It goes on holding its window, which
 * bounds the queues and pushes the sender back. Whatever it waits for has the worker call {@link
 * #resume}.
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
  private static final int MAX_CALLS_IN_A_ROW = 256;

  private static final int NONE = -1;

  /**
   * A call, and for each priority how many messages had arrived before it. The last event also
   * waits for the handlers.
   */
  private record Event(Runnable call, boolean isLast, long lows, long normals, long urgents) {
    long after(int priority) {
      return priority == Session.URGENT ? urgents : priority == Session.NORMAL ? normals : lows;
    }
  }

  private final ConnectionStatus status;
  private final Supervisor supervisor;
  private final BackPressure backPressure;
  private final Replies replies;
  private final Upcalls upcalls;
  private final Allocator pool;
  private final @Nullable DispatchExecutor executor;
  private final Runnable writable;
  private final Runnable resume = this::resume;
  private final Runnable drain = this::drain;
  private final MessageHandles handles;

  /** Starts the executor once for all the messages of a pass. */
  private final Flush start;

  private @Nullable Loan loan;
  private final @Nullable MessageQueue[] queues = new MessageQueue[PRIORITIES];
  private final ArrayDeque<Event> events = new ArrayDeque<>(0);

  /** For each priority, how many messages, counted from the first ever, pass without a throttle. */
  private final long[] exemptUntil = new long[PRIORITIES];

  /** For each priority, the concurrent handlers that are running. */
  private final int[] handlers = new int[PRIORITIES];

  /** The limit of each of those, or 0 if requests are not concurrent. */
  private final int maxHandlers;

  private @Nullable Throttles throttles;

  /** The priority whose oldest message has a place in a throttle's queue. */
  private int throttled = NONE;

  private int urgentInARow;
  private int normalInARow;
  private int messages;
  private boolean writableDue;
  private boolean running;

  Inbox(
      MessengerContext messenger,
      Worker worker,
      ConnectionStatus status,
      Supervisor supervisor,
      BackPressure backPressure,
      Replies replies,
      Upcalls upcalls,
      MessageHandles handles) {
    this.handles = handles;
    this.status = status;
    this.supervisor = supervisor;
    this.backPressure = backPressure;
    this.replies = replies;
    this.upcalls = upcalls;
    this.pool = messenger.allocator();
    this.executor = messenger.executor();
    this.maxHandlers = messenger.settings().concurrentRequests;
    this.writable = () -> upcalls.raise(Dispatcher::onWritable);
    this.start = worker.newFlush(() -> supervisor.run(resume));
  }

  synchronized void setThrottles(Throttles throttles) {
    this.throttles = throttles;
  }

  /**
   * Returns whether a message may be dispatched where it landed. It takes no lock, since it is
   * called only where there is no executor. If so, it has taken the message's room in any
   * throttles.
   */
  boolean letsPass(MessageDescriptor message) {
    int priority = Session.priorityOf(message.stream);
    if (messages > 0
        && !(isEmpty(priority)
            && (priority == Session.URGENT || (throttled == NONE && events.isEmpty())))) {
      return false;
    }
    if (message.kind == Header.REQUEST && !canBeAnswered(message, status.epoch())) {
      return false;
    }
    return priority == Session.URGENT || passesThrottles(priority, message);
  }

  void add(MessageDescriptor message, ReceiveWindow window) {
    int priority = Session.priorityOf(message.stream);
    boolean first;
    synchronized (this) {
      MessageQueue queue = queues[priority];
      if (queue == null) {
        queue = new MessageQueue(replies, pool);
        queues[priority] = queue;
      }
      first = queue.isEmpty();
      queue.add(message, window, status.epoch());
      messages++;
    }
    // Only the head of a queue needs a wake-up. The others are reached after it.
    if (first && executor != null) {
      start.request();
    } else if (first) {
      supervisor.requestReview();
    }
  }

  void addEvent(Runnable call, boolean isLast) {
    synchronized (this) {
      events.add(
          new Event(
              call, isLast, added(Session.LOW), added(Session.NORMAL), added(Session.URGENT)));
    }
    resume();
  }

  /**
   * Adds an undelivered message of this end's. A run of them with one fate is one event, so that
   * they too are packed.
   */
  void addUndelivered(MessageDescriptor message, Fate fate) {
    synchronized (this) {
      if (!events.isEmpty()
          && events.getLast().call() instanceof Undelivered last
          && last.fate() == fate) {
        last.messages().add(message, null, status.epoch());
        return;
      }
    }
    MessageQueue run = new MessageQueue(replies, pool);
    run.add(message, null, status.epoch());
    addEvent(new Undelivered(run, fate, upcalls), false);
  }

  /**
   * Adds {@code onWritable}, which goes before everything else, since the application may need room
   * in order to let messages go.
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
    return messages == 0 || (executor != null && exemptUntil[Session.LOW] == Long.MAX_VALUE);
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
              + (running || hasHandlers()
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
    if (executor == null) {
      drain();
    } else {
      executor.submit(drain);
    }
  }

  private void drain() {
    try {
      for (int i = 0; i < MAX_CALLS_IN_A_ROW; i++) {
        Runnable call = next();
        if (call == null) {
          return;
        }
        call.run();
      }
      endLoan();
      if (executor != null) {
        executor.submit(drain);
        return;
      }
    } catch (OutOfMemoryError e) {
      supervisor.onFailureElsewhere(e); // The messages that are left are still dispatched.
    }
    synchronized (this) {
      running = false;
    }
    supervisor.requestReview();
  }

  private synchronized @Nullable Runnable next() {
    endLoan();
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
        && (!canBeAnswered(queue.peek(), queue.peekEpoch())
            || (isConcurrent(queue) && handlers[priority] == maxHandlers)
            || (!exempt && queue.isOverdrawn()))) {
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
    return !(event.isLast() && hasHandlers());
  }

  private boolean hasHandlers() {
    return Arrays.stream(handlers).anyMatch(count -> count > 0);
  }

  private boolean isConcurrent(MessageQueue queue) {
    return maxHandlers > 0 && queue.peek().kind == Header.REQUEST;
  }

  private void handleConcurrently(HeldMessage request, int priority) {
    try {
      upcalls.dispatch(request);
    } finally {
      synchronized (this) {
        handlers[priority]--;
      }
      resume();
    }
  }

  private Runnable take(int priority) {
    MessageQueue queue = requireNonNull(queues[priority]);
    boolean hasThrottleRoom =
        priority != Session.URGENT && queue.removed() >= exemptUntil[priority];
    Throttles passed = hasThrottleRoom ? throttles : null;
    Runnable call;
    if (isConcurrent(queue)) {
      HeldMessage request = queue.remove();
      request.adopt(passed);
      handlers[priority]++;
      call = () -> requireNonNull(executor).submit(() -> handleConcurrently(request, priority));
    } else if (queue.isOldestPacked()) {
      loan = loan == null ? new Loan() : loan;
      call = loan.begin(queue, passed);
    } else {
      HeldMessage held = queue.remove();
      held.adopt(passed);
      call = () -> upcalls.dispatch(held);
    }
    if (--messages == 0 && !status.isOpen()) {
      supervisor.requestReview();
    }
    return call;
  }

  private synchronized void endLoan() {
    if (loan != null) {
      loan.end();
    }
  }

  private boolean passesThrottles(int priority, MessageDescriptor message) {
    if (throttles == null) {
      return true;
    }
    if (throttled != NONE && throttled != priority) {
      return false;
    }
    throttled = throttles.acquire(message) ? NONE : priority;
    return throttled == NONE;
  }

  /** A stream is accepted with a signal, which goes among the urgent replies. */
  private boolean canBeAnswered(MessageDescriptor message, int epoch) {
    return message.kind != Header.REQUEST
        || (backPressure.hasRoomToAnswer(message.stream, epoch)
            && (!CallId.has(message.requestId, CallId.OPENS_STREAM)
                || backPressure.hasRoomToAnswer(Session.streamOf(Session.URGENT, false), epoch)));
  }

  private boolean isEmpty(int priority) {
    MessageQueue queue = queues[priority];
    return queue == null || queue.isEmpty();
  }

  private long added(int priority) {
    MessageQueue queue = queues[priority];
    return queue == null ? 0 : queue.added();
  }

  /**
   * The dispatch of a packed message from where it lies. It is reused, so that makes no garbage.
   */
  private final class Loan implements Runnable {
    private final Supplier<BorrowedMessage> views = BorrowedMessage.supply(null, pool, handles);
    private final MessageDescriptor descriptor = new MessageDescriptor();
    private @Nullable MessageQueue queue;
    private @Nullable BorrowedMessage view;
    private @Nullable Message handle;
    private @Nullable Throttles passed;

    Loan begin(MessageQueue from, @Nullable Throttles passed) {
      this.view = views.get();
      this.handle = from.lend(view, descriptor);
      this.queue = from;
      this.passed = passed;
      return this;
    }

    @Override
    public void run() {
      try {
        upcalls.dispatch(requireNonNull(handle), requireNonNull(view), true);
      } finally {
        requireNonNull(view).close(passed);
      }
    }

    void end() {
      if (queue != null) {
        queue.endLoan();
        queue = null;
      }
    }
  }

  /** Nothing is added to it once it has left the queue of events. */
  private record Undelivered(MessageQueue messages, Fate fate, Upcalls upcalls)
      implements Runnable {
    @Override
    public void run() {
      while (!messages.isEmpty()) {
        upcalls.undelivered(messages.remove(), fate);
      }
    }
  }
}
