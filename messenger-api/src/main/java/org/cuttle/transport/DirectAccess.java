package org.cuttle.transport;

import org.jspecify.annotations.Nullable;

/**
 * A link's way of reaching the memory that its peer has published, with no help from that peer's
 * worker. At the end that owns the memory, {@link #grant} makes a <i>key</i>. The messenger carries
 * the key over the same link, and the other end passes it to {@link #open}. A key is valid on that
 * link alone.
 *
 * <p>A link may decline anything here, and the owner's worker then moves the bytes in messages.
 * Only the link's worker may use these objects. No callback here closes the link or runs the
 * application's code, so a link may call them at any time, and not only from {@link Driver#poll}.
 */
public interface DirectAccess {
  /** The most bytes that a key may have. */
  int MAX_KEY_BYTES = 256;

  /** The access that a key gives, as the end that owns the memory holds it. */
  interface Grant {
    /** Returns the key. */
    byte[] key();

    /** Ends the access, which the peer has stopped using. The link stays up. */
    void shut();
  }

  /** The peer's memory, as the end that has opened a key reaches it. */
  interface Remote {
    /**
     * Starts to move a slice, whose ranges the messenger has checked. This may call {@link
     * Slice#onEnded} before it returns.
     */
    void start(Slice slice);

    /**
     * Frees whatever {@link DirectAccess#open} allocated for the key. No slice is started
     * afterwards.
     */
    void close();
  }

  /** Part of a batch: pieces of local memory, each paired with a piece of the region. */
  interface Slice {
    /** Returns whether the bytes go to the region. */
    boolean isPut();

    /** Returns the local memory. */
    BulkRegion memory();

    /** Returns how many pieces there are, which is at least one. */
    int pieces();

    /** Returns where a piece starts, from the start of the region. */
    long regionOffset(int piece);

    /** Returns where a piece starts, from the start of the local memory. */
    long localOffset(int piece);

    /** Returns a piece's length, which is never 0. */
    int length(int piece);

    /**
     * Reports how the slice has ended. The link must call this once, even if the link has been
     * closed, and only when nothing can touch the local memory any more.
     */
    void onEnded(Outcome outcome);
  }

  /** How a slice has ended. */
  enum Outcome {
    /** All its bytes have landed, and the key was still good when they had. */
    MOVED,
    /** The link cannot move it, and has not tried. */
    DECLINED,
    /** Any part of it may have landed. The link is of no further use. */
    FAILED
  }

  /**
   * Starts whatever slow work must come before memory is granted. Returns true while that work is
   * unfinished and worth waiting for, and the messenger then asks again soon.
   */
  default boolean prepare(BulkRegion memory) {
    return false;
  }

  /**
   * Lets the peer reach a range of memory, or returns null to decline.
   *
   * @param onShut the link runs this once, when the peer can no longer write to the range, and any
   *     read of the range would fail the peer's slice. The link must reach that state after {@link
   *     Grant#shut} or {@link Link#close}, whatever the peer does
   */
  @Nullable Grant grant(
      BulkRegion memory, long offset, long length, boolean reads, boolean writes, Runnable onShut);

  /**
   * Opens the key to a region of that length, or returns null to decline. The key comes from the
   * peer and cannot be trusted, so it may hold any bytes.
   */
  @Nullable Remote open(byte[] key, long length);
}
