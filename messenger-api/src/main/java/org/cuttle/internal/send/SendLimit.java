package org.cuttle.internal.send;

import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.runtime.HandoffQueue;
import org.cuttle.internal.session.QueuedBytes;
import org.cuttle.internal.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * Tracks the room in the send queue of one circuit, and the senders that wait for room. Two things
 * bound that room: the queue limit of the connection's policy, and the memory that the ledger
 * grants. Any thread may call it, except where a method says otherwise.
 */
public final class SendLimit {
  /** What a queue may hold with no grant, so that small messages go whatever others hold. */
  static final int BASE_BYTES = 16 * 1024;

  /** No queue has room for this much unless the ledger has granted some. */
  static final int LARGE_BYTES = BASE_BYTES + 1;

  /** A peer that has taken nothing from a full queue for this long has stopped. */
  private static final long STOPPED_NANOS = 1_000_000_000;

  final int circuit;
  final QueuedBytes queued = new QueuedBytes();
  public final QueueAccount memory;
  final SenderLine forQueue;
  final SenderLine forMemory;

  /** Null until a thread other than the worker sends on this circuit. */
  volatile @Nullable HandoffQueue handoffs;

  private final Runnable requestReview;

  // Whether a sender was pushed back because the queue was full, or for want of memory, and room
  // has not been announced since.
  private volatile boolean full;
  private volatile boolean outOfMemory;

  /**
   * The size of the last message that the full queue refused. It serves as an estimate of the size
   * of each waiting sender's message.
   */
  private int lastRefusedBytes;

  /** Whether the peer has acknowledged more bytes since the last call of {@link #isMoving}. */
  private volatile boolean hasMoved = true;

  /** When {@link #isMoving} last found {@link #hasMoved} set. This object's lock guards it. */
  private long movedNanos;

  SendLimit(int circuit, QueueAccount memory, Runnable requestReview) {
    this.circuit = circuit;
    this.requestReview = requestReview;
    this.memory = memory;
    this.forQueue = new SenderLine(requestReview);
    this.forMemory = new SenderLine(requestReview);
  }

  public long queuedBytes() {
    return queued.sum();
  }

  /**
   * Records that the full queue has refused a message. The first refusal requests a review, because
   * the queue may have drained just before the flag was set, and that room would otherwise never be
   * announced.
   */
  void onFull(int refusedBytes) {
    lastRefusedBytes = refusedBytes;
    if (!full) {
      full = true;
      requestReview.run();
    }
  }

  void onOutOfMemory() {
    if (!outOfMemory) {
      outOfMemory = true;
      requestReview.run();
    }
  }

  /** Puts a sender that was pushed back in line, to be woken when it is worth another try. */
  void await(SenderLine.Sender sender, int limitBytes) {
    boolean lacksMemory = memory.isWaiting() && queuedBytes() < limitBytes;
    (lacksMemory ? forMemory : forQueue).add(sender, lastRefusedBytes);
  }

  /**
   * Returns whether the peer has lately taken bytes from the queue. An acknowledgement only sets a
   * flag, so that the worker need not read the clock for it. The time therefore counts from the
   * call of this method that finds the flag set.
   */
  synchronized boolean isMoving(long nowNanos) {
    if (hasMoved) {
      hasMoved = false;
      movedNanos = nowNanos;
    }
    return nowNanos - movedNanos < STOPPED_NANOS;
  }

  // The rest is for the worker alone.

  public void onPeerTook() {
    if (!hasMoved) {
      hasMoved = true;
    }
  }

  /**
   * Takes {@code bytes} off the queue's count, and requests a review if a full queue has drained to
   * half its limit. With 0 it only makes that check.
   */
  void onDequeued(long bytes, int limitBytes) {
    if (bytes != 0) { // Even a store of the same value would take the senders' cache line.
      queued.add(-bytes);
      trimHandoffs();
    }
    if (full && queuedBytes() <= limitBytes / 2) {
      requestReview.run();
    }
  }

  /** Has an empty queue give back the page that other threads were writing to. */
  void trimHandoffs() {
    HandoffQueue queue = handoffs;
    if (queue != null) {
      queue.trim();
    }
  }

  /** Returns true once if it has pushed back, and has room again. */
  boolean pollRoom(int limitBytes) {
    boolean hasDrained = full && queuedBytes() <= limitBytes / 2;
    boolean hasMemory = outOfMemory && !memory.isWaiting();
    if (hasDrained) {
      full = false;
    }
    if (hasMemory) {
      outOfMemory = false;
    }
    return hasDrained || hasMemory;
  }

  /** Wakes the senders whose turn has come, and returns when to do that again. */
  long wakeSenders(int limitBytes, long nowNanos) {
    long next = Timer.NEVER;
    if (!forQueue.isEmpty() && !full) {
      long room = limitBytes - queuedBytes();
      if (room > 0) {
        next = forQueue.wakeFor(room, nowNanos);
      } else {
        onFull(lastRefusedBytes);
      }
    }
    if (!forMemory.isEmpty() && !memory.isWaiting()) {
      next = Math.min(next, forMemory.wakeFor(1, nowNanos));
    }
    return next;
  }
}
