package org.cuttle.metrics;

import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;

/**
 * Times, in buckets that each end at a power of two of nanoseconds. It only grows, and makes no
 * garbage. Any thread may use it.
 */
public final class Histogram {
  private final AtomicLongArray buckets = new AtomicLongArray(Long.SIZE);
  private final AtomicLong totalNanos = new AtomicLong();
  private volatile LongConsumer followers = _ -> {};

  /** Makes an empty one. */
  public Histogram() {}

  /** Adds a time. One below zero counts as zero. */
  public void record(long nanos) {
    long time = Math.max(0, nanos);
    buckets.incrementAndGet(Long.SIZE - Long.numberOfLeadingZeros(time));
    totalNanos.addAndGet(time);
    followers.accept(time);
  }

  /**
   * Passes each later time to {@code follower} too, on the thread that records it. That is often a
   * worker, so it must be quick and not throw.
   */
  public synchronized void follow(LongConsumer follower) {
    followers = followers.andThen(follower);
  }

  /** Returns how many times there have been. */
  public long count() {
    return IntStream.range(0, Long.SIZE).mapToLong(buckets::get).sum();
  }

  /** Returns their sum. */
  public long totalNanos() {
    return totalNanos.get();
  }

  /**
   * Returns a time that this fraction of them did not exceed, such as 0.99. It is less than twice
   * the least such time.
   */
  public long quantileNanos(double fraction) {
    long left = (long) Math.ceil(fraction * count());
    int bucket = 0;
    while ((left -= buckets.get(bucket)) > 0 && bucket < Long.SIZE - 1) {
      bucket++;
    }
    return (1L << bucket) - 1;
  }
}
