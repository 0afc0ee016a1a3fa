package org.cuttle.internal.call;

import java.util.concurrent.atomic.AtomicLongArray;

/**
 * The numbers of some of one session's requests, such as the cancelled ones. A cancel may overtake
 * its request, or come after the answer, so nobody can say when to forget a number. Each is thus
 * kept until one that is at least 32,768 numbers away takes its place. One thread adds to it, and
 * any may read it.
 */
public final class RequestSet {
  private static final int SLOTS = 1024;

  /** Each has a bit for 32 consecutive numbers, below a tag that says which. */
  private final AtomicLongArray slots = new AtomicLongArray(SLOTS);

  public final int epoch;

  public RequestSet(int epoch) {
    this.epoch = epoch;
  }

  public void add(long number) {
    slots.set(slotOf(number), tagOf(number) << Integer.SIZE | bitsBeside(number) | bitOf(number));
  }

  public boolean contains(long number) {
    return (bitsBeside(number) & bitOf(number)) != 0;
  }

  private long bitsBeside(long number) {
    long slot = slots.get(slotOf(number));
    return slot >>> Integer.SIZE == tagOf(number) ? slot & 0xFFFF_FFFFL : 0;
  }

  private static int slotOf(long number) {
    return (int) (number / Integer.SIZE % SLOTS);
  }

  private static long tagOf(long number) {
    return number / Integer.SIZE / SLOTS;
  }

  private static long bitOf(long number) {
    return 1L << (number % Integer.SIZE);
  }
}
