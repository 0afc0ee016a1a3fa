package org.cuttle.transport;

/**
 * The place for a link's next bytes, which is not reused until the link lets go. Only its worker
 * may use it.
 */
public interface Lease {
  /** Returns the region that it lies in. */
  BulkRegion region();

  /** Returns the address of its first byte. */
  long address();

  /** No device can write there any more. Called once, even after the link has been closed. */
  void release();
}
