package org.cuttle.internal.budget;

import java.util.concurrent.atomic.AtomicLong;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.jspecify.annotations.Nullable;

/**
 * Counts the memory of one circuit's receive window, one send queue or one pulled message. An
 * account has a <i>grant</i> from the ledger, which covers what the account holds and some room for
 * more. Most messages fit in that room, and so are counted without taking the ledger's lock. Any
 * thread may call it.
 */
public final class Account extends Claimant {
  /** A surplus below this is not worth a visit to the ledger's lock. */
  static final int SLACK_BYTES = 64 * 1024;

  final MemoryLimit limit;
  final Runnable wake;

  // The ledger's lock guards changes to these.
  Holding holding;
  volatile long granted;
  volatile boolean waiting;

  /** The part of the grant that is held or promised, and the grant that would let it go on. */
  long least;

  long needed;

  /**
   * Whether it has been granted what it needs, and has not used that yet. Its user may clear it.
   */
  boolean secured;

  /** Whether {@link #order} is its owner's choice. If not, it is the order of asking. */
  boolean ranked;

  @Nullable Object reader;

  boolean mayOverdraw;

  /** What it has without any grant, so that small messages flow whatever others hold. */
  private final int baseBytes;

  private final AtomicLong held = new AtomicLong();
  private volatile boolean closed;

  /**
   * Makes one whose {@code wake} runs when a grant that it waited for has come. That happens on any
   * thread and under the ledger's lock, so it may only pass the news on.
   */
  public Account(Holding holding, int baseBytes, Runnable wake) {
    this.holding = holding;
    this.limit = holding.limit;
    this.baseBytes = baseBytes;
    this.wake = wake;
  }

  /**
   * Sets this account's place among the waiters of its holding, and the reader that is waiting for
   * its message, if any. Call it before use.
   */
  public Account rank(long order, @Nullable Object reader) {
    this.order = order;
    this.reader = reader;
    this.ranked = true;
    return this;
  }

  /**
   * Lets this account exceed the memory limit by one message, if its tier has taken no headroom, so
   * that even the largest answer gets through. That is allowed only for memory which comes back
   * whatever other holders do. Call it before use.
   */
  public Account allowOverdraft() {
    mayOverdraw = true;
    return this;
  }

  /**
   * Returns whether data is so much of a large block that the block should be counted only once.
   */
  public static boolean fills(Block block, int length) {
    return length >= SLACK_BYTES
        && block.isPooled()
        && block.capacity() <= Allocator.mostFor(length);
  }

  /**
   * Says that the memory which it has just been charged includes a block that data {@link #fills}.
   */
  public void onKept(Block block) {
    synchronized (limit) {
      limit.countShared(block, 1);
    }
  }

  /** Undoes {@link #onKept}, just before that charge is taken off. */
  public void onDropped(Block block) {
    synchronized (limit) {
      if (limit.countShared(block, -1)) {
        limit.surrender(this, block.capacity());
      }
    }
  }

  /** Adds to what is held, or takes from it, and returns the sum. The grant stays as it is. */
  public long charge(long bytes) {
    long sum = held.addAndGet(bytes);
    assert sum >= 0;
    if (closed) {
      close();
    }
    return sum;
  }

  /** Adds to what is held, if the grant covers that. */
  boolean tryCharge(long bytes) {
    for (long seen; (seen = held.get()) + bytes <= baseBytes + granted; ) {
      if (held.compareAndSet(seen, seen + bytes)) {
        return true;
      }
    }
    return false;
  }

  public long heldBytes() {
    return held.get();
  }

  public long grantedBytes() {
    return granted;
  }

  /** Returns how much more it can hold. That is negative if it holds more than its grant. */
  public long room() {
    return baseBytes + granted - held.get();
  }

  public boolean isWaiting() {
    return waiting;
  }

  public boolean isShort() {
    return limit.isShort();
  }

  /** Returns whether others are waiting for memory that this account might give back. */
  public boolean isPressed() {
    return limit.hasWaiters() && granted > 0;
  }

  /**
   * Fits the grant to the room that is wanted, beyond what is held. Returns whether the room that
   * is needed is there.
   *
   * @param promised is granted whatever the rule says, since the peer may use it already
   * @param needed lets it go on
   * @param useful is granted only as far as memory is spare, since it may never be used
   * @param waits whether to wait in turn for what is needed
   */
  public boolean fund(long promised, long needed, long useful, boolean waits) {
    long beyondBase = held.get() - baseBytes;
    long least = Math.max(0, beyondBase + promised);
    long need = Math.max(least, beyondBase + needed);
    long most = Math.max(need, beyondBase + useful);
    if (!waiting && isCloseEnough(need, most)) {
      secured &= need > least;
      return true;
    }
    synchronized (limit) {
      return closed || limit.adjust(this, least, need, most, waits);
    }
  }

  /** Keeps only what is held, and gives that back as it is let go. It may be called again. */
  public void close() {
    synchronized (limit) {
      closed = true;
      long least = Math.max(0, held.get() - baseBytes);
      limit.adjust(this, least, least, least, false);
    }
  }

  /**
   * Moves this account and its grant to another holding. If the account was waiting, it is woken so
   * that it can ask there.
   */
  public void moveTo(Holding next) {
    limit.move(this, next);
  }

  /**
   * While memory is plentiful the grant need not be exact, so steady traffic seldom takes the lock.
   * Once it is short, an account must ask again for whatever it has used up. Otherwise the first
   * connections would keep their whole windows, and the later ones would live on what was left.
   */
  private boolean isCloseEnough(long need, long most) {
    long grant = granted;
    if (limit.isShort()) {
      return most == 0 && grant == 0;
    }
    return grant >= Math.max(need, most - most / 4)
        && grant <= most + most / 4 + Math.min(most, SLACK_BYTES);
  }
}
