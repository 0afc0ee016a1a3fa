package org.cuttle.transport;

/**
 * Keeps a bulk piece's memory unchanged after a link has consumed the piece, so that a device can
 * go on reading it. Only its worker may use it.
 */
public interface Loan {
  /** Called during {@link Link#write}, before the piece is consumed. */
  void retain();

  /**
   * Neither the device nor the peer can reach the memory any more. The link then calls {@link
   * LinkHandler#onWritable}, unless it is being closed. {@link Link#close} releases every loan.
   */
  void release();
}
