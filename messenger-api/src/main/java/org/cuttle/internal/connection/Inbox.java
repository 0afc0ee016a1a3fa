package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.cuttle.Dispatcher;
import org.cuttle.Fate;
import org.cuttle.internal.answer.Replies;
import org.cuttle.internal.budget.Throttle;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.DispatchExecutor;
import org.cuttle.internal.runtime.Waits;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.stream.Throttles;
import org.cuttle.internal.worker.Flush;
import org.cuttle.internal.worker.Handling;
import org.jspecify.annotations.Nullable;

/**
 * Holds one connection's received messages and events until the dispatcher has seen them. The inbox
 * makes the dispatcher's callbacks one at a time, on the dispatch executor if there is one and
 * otherwise on the worker. If requests are handled concurrently, their handlers are started one at
 * a time but may then overlap. The worker adds to the inbox, the executor's threads take from it,
 * and its own lock guards it.
 *
 * <p>A message may have to wait here. A request waits until there is room to send its reply, or
 * until a concurrent handler ends. An ordinary message waits for a throttle. A message that {@link
 * MessageQueue} has packed waits until there would be memory for the application to retain it. A
 * waiting message still counts against its circuit's window, which bounds the queues and pushes the
 * sender back. Whatever a message waits for causes a call of {@link #resume} when the wait may be
 * over.
 *
 * <p>An event is dispatched after the messages that arrived before it, and before the messages that
 * arrived later. Two exceptions prevent deadlock. An event overtakes earlier requests that wait for
 * room for their replies. And while an event waits, later urgent messages overtake it, as do later
 * requests of a depth above 0 (requests that were made on behalf of another message).
 */
public final class Inbox extends ConnectionPart {
  /** After this many messages in a row, one of a lower priority gets its turn. */
  private static final int BURST = 16;

  /**
   * After this many calls the thread goes back to the executor or the loop, for other connections.
   */
  private static final int MAX_CALLS_IN_A_ROW = 256;

  /**
   * A handler <i>steps aside</i> while it waits inside Cuttle, so that deeper requests can be
   * dispatched. Afterwards it waits this long at most for its turn, and then goes on beside the
   * handler that has the turn, because that one may need a lock which the first holds.
   */
  private static final long STEP_BACK_NANOS = 1_000_000_000;

  /**
   * An event's callback, and for each queue how many messages had arrived before the event. The
   * connection's last event, {@code onClosed}, also waits until all concurrent handlers have
   * returned.
   */
  private record Event(Runnable call, boolean isLast, Map<InboxQueue, Long> arrived) {
    boolean comesAfterOldestOf(InboxQueue queue) {
      return queue.messages.removed() < arrived.getOrDefault(queue, 0L);
    }
  }

  private final AsyncConnection connection;
  private final Replies replies;
  private final @Nullable DispatchExecutor executor;
  private final Runnable writable;
  private final Runnable resume = this::resume;

  /** Starts the executor once for all the messages of a pass. */
  private final Flush start;

  /** How many concurrent handlers each queue may have, or 0 if requests are not concurrent. */
  private int maxHandlers;

  /**
   * A queue for each of the session's circuits whose messages have needed one. Mostly there is only
   * one.
   */
  private InboxQueue[] queues = {};

  private final ArrayDeque<Event> events = new ArrayDeque<>(0);
  private List<Throttle> throttles = List.of();
  private boolean isExemptForGood;
  private int urgentInARow;
  private int normalInARow;

  /** Where the search for a queue starts, so that the depths of one priority take turns. */
  private int firstQueue;

  private int messages;
  private boolean writableDue;

  /**
   * How many threads are making calls. It passes 1 only if a handler gave up waiting for its turn.
   */
  private int running;

  /** The depths of the handlers that have stepped aside, with a bit for each. */
  private int aside;

  /** How many of the handlers that stepped aside are waiting to get their turn back. */
  private int returning;

  private @Nullable Drain idleDrain;

  Inbox(AsyncConnection connection) {
    super(connection.status);
    this.connection = connection;
    this.replies = connection.replies;
    this.executor = messenger.executor();
    this.maxHandlers = messenger.settings().concurrentRequests;
    this.writable = () -> connection.raise(Dispatcher::onWritable);
    this.start = worker.newFlush(() -> supervisor.run(resume));
  }

  /**
   * Takes the throttles for the peer's type, and the number of concurrent handlers. A message that
   * the application has already gives its room back to the throttles that it passed.
   */
  synchronized void applyLimits(List<Throttle> next) {
    maxHandlers = messenger.settings().concurrentRequests;
    if (!next.equals(throttles)) {
      throttles = next;
      for (InboxQueue queue : queues) {
        if (queue.throttles != null) {
          queue.throttles.cancel();
        }
        queue.throttles = Throttles.forRequests(next, queue.circuit, supervisor::requestReview);
      }
    }
  }

  /**
   * Returns whether a message may be dispatched at once, without being queued here. If it may, this
   * has taken the message's room in the throttles of {@link #throttlesOf}. It takes no lock, since
   * it is called only where there is no executor.
   */
  boolean letsPass(MessageDescriptor message) {
    if (messages > 0
        && !(queueOf(message.circuit).messages.isEmpty()
            && (passesEvents(message.circuit) || events.isEmpty()))) {
      return false;
    }
    if (message.kind == Header.REQUEST && !replies.canAnswer(message, status.epoch(), false)) {
      return false;
    }
    Throttles applied = throttlesOf(message.circuit);
    return applied == null || applied.acquire(message.payloadBytes());
  }

  /**
   * Returns whether nothing waits here. It takes no lock, since it is called only where there is no
   * executor.
   */
  boolean isEmpty() {
    return messages == 0;
  }

  @Nullable Throttles throttlesOf(int circuit) {
    return throttles.isEmpty() ? null : queueOf(circuit).throttles;
  }

  void add(MessageDescriptor message, ReceiveWindow window) {
    boolean first;
    synchronized (this) {
      MessageQueue queue = queueOf(message.circuit).messages;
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

  public void addEvent(Runnable call, boolean isLast) {
    synchronized (this) {
      events.add(
          new Event(
              call,
              isLast,
              Arrays.stream(queues)
                  .collect(Collectors.toMap(queue -> queue, queue -> queue.messages.added()))));
    }
    resume();
  }

  /**
   * Adds the report of a message that this end sent and that will never be acknowledged.
   * Consecutive messages with the same fate go into one event, so that they are packed as received
   * messages are.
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
    MessageQueue run = new MessageQueue(connection);
    run.add(message, null, status.epoch());
    addEvent(new Undelivered(run, fate), false);
  }

  /**
   * Adds {@code onWritable}, which goes before everything else, since the application may need room
   * in order to let messages go.
   */
  public void addWritable() {
    synchronized (this) {
      writableDue = true;
    }
    resume();
  }

  /**
   * Lets the messages that have arrived so far, or with {@code forGood} all, skip the throttles.
   */
  public synchronized void stopThrottling(boolean forGood) {
    isExemptForGood |= forGood;
    for (InboxQueue queue : queues) {
      queue.exemptUntil = isExemptForGood ? Long.MAX_VALUE : queue.messages.added();
    }
  }

  /**
   * Returns whether every message is sure to be dispatched with no further help from the worker.
   */
  public synchronized boolean isSettled() {
    return messages == 0 || (executor != null && isExemptForGood);
  }

  public synchronized boolean hasMessages() {
    return messages > 0;
  }

  public synchronized int eventCount() {
    return events.size();
  }

  public synchronized void describeWaits(List<String> waits) {
    for (InboxQueue queue : queues) {
      long count = queue.messages.added() - queue.messages.removed();
      String cause =
          queue.isThrottled()
              ? "a throttle"
              : maxHandlers > 0 && queue.handlers >= maxHandlers
                  ? "one of " + maxHandlers + " handlers to end"
                  : running > 0 || aside != 0
                      ? "the dispatcher"
                      : "room for their replies, or for memory";
      if (count > 0) {
        waits.add(
            Circuits.nameOf(queue.circuit) + ": " + count + " received messages wait for " + cause);
      }
    }
  }

  /**
   * Starts to make the callbacks that are ready, unless a thread is making this connection's
   * callbacks already.
   */
  public void resume() {
    Drain drain;
    synchronized (this) {
      if (running > 0 || returning > 0 || !mayHaveCalls()) {
        return;
      }
      drain = idleDrain == null ? new Drain() : idleDrain;
      idleDrain = null;
      running++;
    }
    if (executor == null) {
      drain.run();
    } else {
      executor.submit(drain);
    }
  }

  /** While a handler has stepped aside, only deeper requests are dispatched. */
  private boolean mayHaveCalls() {
    if (aside == 0) {
      return messages > 0 || !events.isEmpty() || writableDue;
    }
    for (InboxQueue queue : queues) {
      if (!queue.messages.isEmpty() && aside < 1 << queue.depth()) {
        return true;
      }
    }
    return false;
  }

  private InboxQueue queueOf(int circuit) {
    for (InboxQueue queue : queues) {
      if (queue.circuit == circuit) {
        return queue;
      }
    }
    InboxQueue added =
        new InboxQueue(
            circuit,
            new MessageQueue(connection),
            Throttles.forRequests(throttles, circuit, supervisor::requestReview),
            messenger.allocator());
    added.exemptUntil = isExemptForGood ? Long.MAX_VALUE : 0;
    queues = Arrays.copyOf(queues, queues.length + 1);
    queues[queues.length - 1] = added;
    return added;
  }

  private synchronized @Nullable Runnable next(Drain drain) {
    drain.endCall();
    Runnable call = running > 1 || returning > 0 ? null : choose(drain);
    if (call == null) {
      onStopped(drain);
    }
    return call;
  }

  private synchronized void onStopped(Drain drain) {
    drain.endCall();
    idleDrain = drain;
    running--;
    if (returning > 0) {
      notifyAll();
    }
  }

  private @Nullable Runnable choose(Drain drain) {
    if (writableDue && aside == 0) {
      writableDue = false;
      return writable;
    }
    Event event = aside == 0 ? events.peek() : null;
    InboxQueue queue = chooseQueue(event);
    if (queue == null && event != null) {
      if (mayPass(event)) {
        return events.remove().call();
      }
      for (int i = 0; i < queues.length && queue == null; i++) {
        queue = passesEvents(queues[i].circuit) && isReady(queues[i]) ? queues[i] : null;
      }
    }
    return queue == null ? null : take(queue, drain);
  }

  /**
   * Returns the queue whose oldest message goes next, of those that arrived before {@code event}.
   */
  private @Nullable InboxQueue chooseQueue(@Nullable Event event) {
    InboxQueue urgent = readyQueue(Circuits.URGENT, event);
    if (urgent != null && urgentInARow < BURST) {
      urgentInARow++;
      return urgent;
    }
    boolean isLowsTurn = normalInARow == BURST;
    InboxQueue ordinary = readyQueue(isLowsTurn ? Circuits.LOW : Circuits.NORMAL, event);
    ordinary =
        ordinary != null
            ? ordinary
            : readyQueue(isLowsTurn ? Circuits.NORMAL : Circuits.LOW, event);
    if (ordinary == null) {
      return urgent;
    }
    urgentInARow = 0;
    normalInARow =
        Circuits.priorityOf(ordinary.circuit) == Circuits.NORMAL
            ? Math.min(normalInARow + 1, BURST)
            : 0;
    return ordinary;
  }

  private @Nullable InboxQueue readyQueue(int priority, @Nullable Event event) {
    for (int i = 0; i < queues.length; i++) {
      int index = firstQueue + i < queues.length ? firstQueue + i : firstQueue + i - queues.length;
      InboxQueue queue = queues[index];
      if (Circuits.priorityOf(queue.circuit) == priority
          && (event == null || event.comesAfterOldestOf(queue))
          && isReady(queue)) {
        firstQueue = index + 1 == queues.length ? 0 : index + 1;
        return queue;
      }
    }
    return null;
  }

  /**
   * Returns whether a queue's oldest message can be dispatched now. If so, this has taken the
   * message's room in the throttles, unless the message is exempt from them.
   */
  private boolean isReady(InboxQueue queue) {
    MessageQueue waiting = queue.messages;
    if (waiting.isEmpty() || queue.isCheckedOut() || aside >= 1 << queue.depth()) {
      return false;
    }
    Throttles applied = queue.throttles;
    if (applied != null && queue.isExempt()) {
      applied.cancel();
      applied = null;
    }
    boolean mayGo =
        canBeAnswered(waiting)
            && !(isConcurrent(waiting) && queue.handlers >= maxHandlers)
            && (queue.isExempt() || !waiting.isOverdrawn());
    if (applied != null && !mayGo) {
      applied.cancel(); // A message that cannot go yet must not keep room in a throttle.
    }
    return mayGo && (applied == null || applied.acquire(waiting.peek().payloadBytes()));
  }

  private boolean mayPass(Event event) {
    for (InboxQueue queue : queues) {
      if ((event.comesAfterOldestOf(queue) && canBeAnswered(queue.messages))
          || (event.isLast() && queue.handlers > 0)) {
        return false;
      }
    }
    return true;
  }

  private static boolean passesEvents(int circuit) {
    return Circuits.isUrgent(circuit) || Circuits.depthOf(circuit) > 0;
  }

  private boolean isConcurrent(MessageQueue queue) {
    return maxHandlers > 0 && queue.peek().kind == Header.REQUEST;
  }

  private boolean canBeAnswered(MessageQueue queue) {
    MessageDescriptor oldest = queue.peek();
    return oldest.kind != Header.REQUEST || replies.canAnswer(oldest, queue.peekEpoch(), true);
  }

  private Runnable take(InboxQueue queue, Drain drain) {
    Throttles passed = queue.isExempt() ? null : queue.throttles;
    Runnable call;
    if (isConcurrent(queue.messages)) {
      HeldMessage request = queue.messages.remove();
      request.adopt(passed);
      queue.handlers++;
      call = () -> requireNonNull(executor).submit(() -> handleConcurrently(request, queue));
    } else if (queue.messages.isOldestPacked()) {
      call = queue.checkOut(passed);
    } else {
      HeldMessage held = queue.messages.remove();
      held.adopt(passed);
      call = held::dispatch;
    }
    drain.beginCall(queue);
    if (--messages == 0 && !status.isOpen()) {
      supervisor.requestReview();
    }
    return call;
  }

  private void handleConcurrently(HeldMessage request, InboxQueue queue) {
    try {
      request.dispatch();
    } finally {
      messenger
          .settings()
          .placeRelease
          .accept(
              () -> {
                synchronized (this) {
                  queue.handlers--;
                }
                resume();
              });
    }
  }

  /**
   * The task that makes the inbox's callbacks, one after another, on one thread. The object is
   * reused. A second one is made only while the first is in use by a handler that has stepped aside
   * (see {@link #STEP_BACK_NANOS}).
   */
  private final class Drain implements Runnable, Handling.Turn {
    /** The queue whose message it dispatched last, and whether that call is the current one. */
    private @Nullable InboxQueue queue;

    private boolean isInMessage;

    /** The bit that it set in {@link #aside} when it last stepped aside, or 0 if it set none. */
    private int asideBit;

    @Override
    public void run() {
      if (executor != null) {
        Handling.current().setTurn(this);
      }
      try {
        for (int i = 0; i < MAX_CALLS_IN_A_ROW; i++) {
          Runnable call = next(this);
          if (call == null) {
            return;
          }
          call.run();
        }
        if (executor != null) {
          executor.submit(this);
          return;
        }
      } catch (OutOfMemoryError e) {
        supervisor.onFailureElsewhere(e); // The messages that are left are still dispatched.
      }
      onStopped(this);
      supervisor.requestReview();
    }

    void beginCall(InboxQueue from) {
      if (queue != from) {
        queue = from; // It seldom changes, and storing it costs a GC barrier.
      }
      isInMessage = true;
    }

    void endCall() {
      if (isInMessage) {
        isInMessage = false;
        requireNonNull(queue).checkIn();
      }
    }

    /**
     * Gives up the turn while a message's handler waits. An event's callback keeps its turn, since
     * later messages must not be dispatched before the event has been handled.
     */
    @Override
    public void stepAside() {
      synchronized (Inbox.this) {
        asideBit = isInMessage ? (1 << requireNonNull(queue).depth()) & ~aside : 0;
        aside |= asideBit;
        running -= asideBit == 0 ? 0 : 1;
        if (returning > 0) {
          Inbox.this.notifyAll();
        }
      }
      resume();
    }

    @Override
    public void stepBack() {
      synchronized (Inbox.this) {
        if (asideBit != 0) {
          returning++;
          Waits.uninterruptibly(
              STEP_BACK_NANOS, nanos -> Waits.until(Inbox.this, nanos, () -> running == 0));
          returning--;
          running++;
          aside &= ~asideBit;
        }
      }
    }
  }

  /**
   * An event that reports undelivered messages, all with one fate. No message is added to it once
   * it has left the queue of events.
   */
  private record Undelivered(MessageQueue messages, Fate fate) implements Runnable {
    @Override
    public void run() {
      while (!messages.isEmpty()) {
        messages.remove().reportUndelivered(fate);
      }
    }
  }
}
