package org.cuttle.metrics;

import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;

/**
 * A histogram of durations, whose buckets each end at a power of two of nanoseconds. It is never
 * reset, and recording makes no garbage. Any thread may use it.
 */
public final class Histogram {
  private final AtomicLongArray buckets = new AtomicLongArray(Long.SIZE);
  private final AtomicLong totalNanos = new AtomicLong();
  private volatile LongConsumer followers = _ -> {};

  /** Makes an empty histogram. */
  public Histogram() {}

  /** Adds a duration. A negative one counts as zero. */
  public void record(long nanos) {
    long time = Math.max(0, nanos);
    buckets.incrementAndGet(Long.SIZE - Long.numberOfLeadingZeros(time));
    totalNanos.addAndGet(time);
    followers.accept(time);
  }

  /**
   * Passes each duration that is recorded from now on to {@code follower} too, in nanoseconds. The
   * follower runs on the recording thread, which is often a worker, so it must be quick and must
   * not throw.
   */
  public synchronized void follow(LongConsumer follower) {
    followers = followers.andThen(follower);
  }

  /** Returns how many durations have been recorded. */
  public long count() {
    return IntStream.range(0, Long.SIZE).mapToLong(buckets::get).sum();
  }

  /** Returns the sum of the recorded durations. */
  public long totalNanos() {
    return totalNanos.get();
  }

  /**
   * Returns an upper bound on a quantile: at least {@code fraction} of the recorded durations did
   * not exceed the result. The result is the end of a bucket, so it is less than twice the exact
   * quantile.
   *
   * @param fraction from 0 to 1, such as 0.99 for the 99th percentile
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
