package org.cuttle.internal.connection;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.SendShare;
import org.cuttle.internal.runtime.HandoffQueue;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Session;

/**
 * Decides whether one of a connection's send queues has room, and remembers which have pushed back.
 * Any thread may call it, except where a method says otherwise.
 *
 * <p>A queue takes up to its policy's limit, but never more than is left of its part of the memory
 * limit. So peers that are away or not reading fill less and less of that, and cannot use it up.
 * Below a small floor a queue always has room, except for large replies and for large messages to a
 * peer that is away: those wait their turn for the memory.
 */
final class BackPressure {
  private static final int STREAMS = Session.STREAMS;

  /** A message of up to this size never waits for memory that other connections hold. */
  private static final int SMALL_BYTES = 4096;

  /** The floor for replies, which a peer can make this end queue, and for peers that are away. */
  private static final int LOW_FLOOR_BYTES = 16 * 1024;

  /** While the worker's ring is full, a stream may still have this much in its overflow queue. */
  private static final int OVERFLOW_BYTES = 4 * 1024;

  /** The same, for urgent messages and for replies. */
  private static final int FAVOURED_OVERFLOW_BYTES = 32 * 1024;

  private final ConnectionStatus status;
  private final QueuedBytes bytes;
  private final BlockedSenders blocked;
  private final MemoryLimit memory;
  private final HandoffQueue handoffs;
  private final Runnable requestReview;

  /** It can change before the first link. Other threads may see the old value for a while. */
  private int limitBytes;

  /**
   * The streams that have pushed back and not yet announced room: a bit for each whose queue was
   * full, and above those a bit for each that lacked the memory for a large message.
   */
  private final AtomicInteger stopped = new AtomicInteger();

  /** Most reviews are for other parts of the connection, and need not take the shares' locks. */
  private volatile boolean reviewDue;

  /** Other threads may see an old value. That only moves a limit, which the worker checks again. */
  private boolean linked;

  BackPressure(
      ConnectionStatus status,
      QueuedBytes bytes,
      BlockedSenders blocked,
      MemoryLimit memory,
      HandoffQueue handoffs,
      Supervisor supervisor) {
    this.status = status;
    this.bytes = bytes;
    this.blocked = blocked;
    this.memory = memory;
    this.handoffs = handoffs;
    this.requestReview =
        () -> {
          reviewDue = true;
          supervisor.requestReview();
        };
    this.limitBytes = status.policy().queueBytes();
  }

  long queuedBytes() {
    return IntStream.range(0, STREAMS).mapToLong(bytes::queued).sum();
  }

  SendShare shareOf(int stream) {
    return Session.carriesReplies(stream) ? memory.replies : memory.messages;
  }

  /** Returns whether a message may be queued. If not, room will be announced. */
  boolean admits(MessageDescriptor message) {
    return passes(stopFor(message.stream, message.payloadBytes() > SMALL_BYTES));
  }

  /**
   * Returns whether a request may be dispatched, because its reply will have room. If not, room
   * will be announced.
   */
  boolean hasRoomToAnswer(int requestStream, int requestEpoch) {
    int stream = Session.replyStreamOf(requestStream);
    if (requestEpoch != status.epoch() || !status.takes(stream)) {
      return true;
    }
    int stop = stopFor(stream, true);
    return passes(
        stop == 0 && handoffs.isOverflowing() && !mayOverflow(stream, 0) ? 1 << stream : stop);
  }

  boolean isFull(int stream) {
    return isFull(stream, bytes.queued(stream));
  }

  /** Returns whether a stream has pushed back, and has yet to announce room. */
  boolean isStopped(int stream) {
    return (stopped.get() & (1 << stream | 1 << (STREAMS + stream))) != 0;
  }

  /** Has the worker look again at what the streams are waiting for. */
  void requestReview() {
    requestReview.run();
  }

  /** A message found no room on its way to the worker. */
  void onRingFull(int stream) {
    passes(1 << stream);
  }

  /**
   * Returns whether a stream may use the overflow queue, leaving aside bytes that are counted
   * already.
   */
  boolean mayOverflow(int stream, int countedBytes) {
    boolean favoured =
        Session.carriesReplies(stream) || Session.priorityOf(stream) == Session.URGENT;
    return bytes.onTheirWay(stream) - countedBytes
        < (favoured ? FAVOURED_OVERFLOW_BYTES : OVERFLOW_BYTES);
  }

  // The rest is for the worker alone.

  void setLinked(boolean linked) {
    this.linked = linked;
    this.limitBytes = status.policy().queueBytes();
    requestReview.run();
  }

  /** That many bytes have left a stream's queue. With 0, it only looks for room again. */
  void onDequeued(int stream, long count) {
    if (count != 0) {
      bytes.onDequeued(
          stream, count); // Even a store of the same value would take senders' cache line.
    }
    if ((stopped.get() & 1 << stream) != 0 && hasDrained(stream)) {
      requestReview.run();
    }
  }

  /**
   * Returns whether it has more replies queued than its floor, while other connections wait for
   * that memory.
   */
  boolean keepsOthersFromReplying() {
    long queued = 0;
    for (int priority = 0; priority <= Session.URGENT; priority++) {
      queued += bytes.queued(Session.streamOf(priority, true));
    }
    return queued > LOW_FLOOR_BYTES
        && memory.replies.waiterCount() > (memory.replies.isWaiting(requestReview) ? 1 : 0);
  }

  /**
   * Runs {@code announce} if a stream that pushed back now has room. It must be called even after
   * the connection has ended, to pass its turn for memory on to the next waiter.
   */
  void review(Runnable announce) {
    if (!reviewDue) {
      return;
    }
    reviewDue = false;
    int woken = 0;
    boolean needsMessageMemory = false;
    boolean needsReplyMemory = false;
    for (int set = status.takesReplies() ? stopped.get() : 0; set != 0; set &= set - 1) {
      int bit = Integer.numberOfTrailingZeros(set);
      int stream = bit % STREAMS;
      if (bit < STREAMS ? hasDrained(stream) : !isOutOfMemory(stream)) {
        woken |= 1 << bit;
      } else if (isOutOfMemory(stream)) {
        needsReplyMemory |= Session.carriesReplies(stream);
        needsMessageMemory |= !Session.carriesReplies(stream);
      }
    }
    if (woken != 0) {
      stopped.accumulateAndGet(woken, (set, bits) -> set & ~bits);
      blocked.onRoom();
      announce.run();
    }
    takeTurn(memory.messages, needsMessageMemory);
    takeTurn(memory.replies, needsReplyMemory);
  }

  /** Returns the bit of {@link #stopped} that says why a stream has no room, or 0 if it has. */
  private int stopFor(int stream, boolean large) {
    if (isFull(stream, bytes.queued(stream))) {
      return 1 << stream;
    }
    return large && isOutOfMemory(stream) ? 1 << (STREAMS + stream) : 0;
  }

  /** Each new stop is reviewed, so room that came just before it was recorded is not missed. */
  private boolean passes(int stop) {
    if (stop != 0 && (stopped.get() & stop) == 0) {
      stopped.accumulateAndGet(stop, (set, bit) -> set | bit);
      requestReview.run();
    }
    return stop == 0;
  }

  private boolean isFull(int stream, long queuedBytes) {
    if (queuedBytes < LOW_FLOOR_BYTES) {
      return false;
    }
    SendShare share = shareOf(stream);
    return queuedBytes >= limitBytes
        || (mayWaitForOthers(stream)
            ? queuedBytes > share.roomForWaiters()
            : queuedBytes >= Session.MIN_QUEUE_BYTES && queuedBytes > share.room());
  }

  private boolean isOutOfMemory(int stream) {
    return mayWaitForOthers(stream) && shareOf(stream).roomForWaiters() <= 0;
  }

  private boolean hasDrained(int stream) {
    long queued = bytes.queued(stream);
    return queued <= limitBytes / 2 && !isFull(stream, queued) && mayOverflow(stream, 0);
  }

  private boolean mayWaitForOthers(int stream) {
    return Session.priorityOf(stream) != Session.URGENT
        && (!linked || Session.carriesReplies(stream));
  }

  /** Waits for a share's memory, or else passes the turn on to whoever is next. */
  private void takeTurn(SendShare share, boolean waits) {
    if (waits) {
      share.await(requestReview);
    } else if (share.waiterCount() > 0) {
      share.leave(requestReview);
      share.wakeNext();
    }
  }
}
