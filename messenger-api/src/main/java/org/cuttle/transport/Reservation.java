package org.cuttle.transport;

/**
 * The memory that {@link LinkHandler#reserve} has set aside for one bulk piece. A device writes the
 * piece there, while the link's later bytes go on arriving. The memory is not reused until the link
 * releases the reservation. Only the link's worker may use it.
 */
public interface Reservation {
  /** Returns the region that it lies in. */
  BulkRegion region();

  /** Returns the address of its first byte. */
  long address();

  /**
   * Reports that {@code length} more bytes have arrived, directly after those reported before, and
   * that no device can change them. This may run the application's callbacks, so call it only where
   * a {@link LinkHandler} may be called.
   */
  void onLanded(int length);

  /**
   * Gives the memory back. The link must call this once, even if the link has been closed, and only
   * when no device can write there any more.
   */
  void release();
}
