package org.cuttle.transport;

/**
 * Cuttle's loan of a {@linkplain Pieces#isBulk bulk piece}'s memory to a link. While the link
 * retains the loan, the memory stays unchanged even though the piece has been consumed, so a device
 * can go on reading it. Only the link's worker may use the loan.
 */
public interface Loan {
  /**
   * Takes the loan. The link calls this during {@link Link#write}, before it consumes the piece.
   */
  void retain();

  /**
   * Gives the memory back. The link calls this once neither the device nor the peer can reach the
   * memory any more. The link then calls {@link LinkHandler#onWritable}, unless it is being closed.
   * {@link Link#close} releases every loan.
   */
  void release();
}
