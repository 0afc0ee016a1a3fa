package org.cuttle.internal.stream;

import org.jspecify.annotations.Nullable;

/**
 * A message that this end expects from the peer: a call's reply, or the next message of a stream.
 * It records who is waiting for the message, and whether the peer has offered it. When memory is
 * short, an offered message that somebody is waiting for can get memory that others cannot. Any
 * thread may call it, except where a method says otherwise.
 */
public abstract class Expected {
  /** The peer's offer of the expected message, which waits for memory. */
  public interface Offer {
    /** The application has begun to wait, or the call has ended. Any thread may call it. */
    void onChanged();

    String describeWait();

    /** Returns a sentence that says who holds the memory. */
    String describeHolders();
  }

  private volatile @Nullable Object reader;
  private volatile @Nullable Offer offer;
  private int arrivals;

  /** Says who is waiting for it: a thread, or a stream that is polled. Any thread may call it. */
  public final void awaitBy(@Nullable Object waiting) {
    if (reader != waiting) {
      reader = waiting;
      tellOffer();
    }
  }

  /** Returns how many of its stream's messages have arrived. Only the worker may call it. */
  public final int arrivals() {
    return arrivals;
  }

  final void countArrival() {
    arrivals++;
  }

  /** Returns who is waiting for the message, or null if nobody is. */
  public final @Nullable Object reader() {
    return reader;
  }

  public final @Nullable Offer offer() {
    return offer;
  }

  /**
   * Sets or clears the peer's offer. Only the worker may call it. The worker must look at {@link
   * #reader} afterwards, since a reader that began to wait just before has told no offer.
   */
  public final void setOffer(@Nullable Offer offer) {
    this.offer = offer;
  }

  /** Returns a sentence to add to a time-out's text, or nothing if no offer is waiting. */
  public final String describeHolders() {
    Offer waiting = offer;
    return waiting == null ? "" : ". " + waiting.describeHolders();
  }

  public final void tellOffer() {
    Offer told = offer;
    if (told != null) {
      told.onChanged();
    }
  }
}
