package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.cuttle.session.Session;
import org.jspecify.annotations.Nullable;

/** The threads that wait for room in one connection's send queues. Any thread may call it. */
final class BlockedSenders {
  /** By stream. Only the thread at the head of a line offers its message, so none is overtaken. */
  private final AtomicReferenceArray<@Nullable ReentrantLock> lines =
      new AtomicReferenceArray<>(Session.STREAMS);

  private volatile long roomCount;

  /** Returns how often room has been announced. */
  long roomCount() {
    return roomCount;
  }

  synchronized void onRoom() {
    long next = roomCount + 1;
    roomCount = next;
    notifyAll();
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
