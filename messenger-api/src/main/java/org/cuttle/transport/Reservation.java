package org.cuttle.transport;

/**
 * The place for some of a link's bytes that arrive out of line, while later bytes go on arriving.
 * It is not reused until the link releases it. Only its worker may use it.
 */
public interface Reservation {
  /** Returns the region that it lies in. */
  BulkRegion region();

  /** Returns the address of its first byte. */
  long address();

  /**
   * That many more of its bytes are there, counted from its start, and no device can change them.
   * It may call the application, so it is called only where a {@link LinkHandler} may be.
   */
  void onLanded(int length);

  /** No device can write there any more. Called once, even after the link has been closed. */
  void release();
}
