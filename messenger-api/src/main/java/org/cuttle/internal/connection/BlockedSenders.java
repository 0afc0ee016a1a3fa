package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.cuttle.SendResult;
import org.cuttle.internal.runtime.Waits;
import org.cuttle.internal.session.Session;
import org.jspecify.annotations.Nullable;

/** The threads that wait for room in one connection's send queues. Any thread may call it. */
final class BlockedSenders {
  /**
   * By stream. Only the thread that has waited longest offers its message, so none is overtaken.
   */
  private final AtomicReferenceArray<@Nullable ReentrantLock> lines =
      new AtomicReferenceArray<>(Session.STREAMS);

  /** Those of this connection's aliases, whose messages go into the same queues. */
  private final List<BlockedSenders> aliases = new CopyOnWriteArrayList<>();

  private volatile long roomCount;

  /** Returns how often room has been announced. */
  long roomCount() {
    return roomCount;
  }

  void addAlias(BlockedSenders alias) {
    aliases.add(alias);
  }

  void onRoom() {
    synchronized (this) {
      roomCount++;
      notifyAll();
    }
    aliases.forEach(BlockedSenders::onRoom);
  }

  /**
   * Offers, in turn and whenever room is announced, until that is not pushed back or the time is
   * up.
   */
  SendResult offerWithin(int stream, long timeoutNanos, Supplier<SendResult> offer)
      throws InterruptedException {
    ReentrantLock line = lines.get(stream);
    if (line == null || !(line.isLocked() || line.hasQueuedThreads())) {
      SendResult result = offer.get();
      if (result != SendResult.BACK_PRESSURED) {
        return result;
      }
    }
    long start = System.nanoTime();
    lines.compareAndSet(stream, null, new ReentrantLock(true));
    line = requireNonNull(lines.get(stream));
    if (!line.tryLock(timeoutNanos, TimeUnit.NANOSECONDS)) {
      return SendResult.BACK_PRESSURED;
    }
    try {
      while (true) {
        long seen = roomCount;
        SendResult result = offer.get();
        if (result != SendResult.BACK_PRESSURED
            || !awaitRoom(seen, timeoutNanos - (System.nanoTime() - start))) {
          return result;
        }
      }
    } finally {
      line.unlock();
    }
  }

  private synchronized boolean awaitRoom(long seen, long timeoutNanos) throws InterruptedException {
    return Waits.until(this, timeoutNanos, () -> roomCount != seen);
  }
}
