package org.cuttle.rdma.transfer;

/**
 * Counts the RDMA Reads that one queue pair has outstanding, against the limit that its two ends
 * agreed. Two users compete for them: the receiver of large messages, and gets from published
 * regions. Only its worker may use it.
 */
final class ReadSlots {
  private int size;
  private int taken;
  private boolean isContested;

  int size() {
    return size;
  }

  void setSize(int reads) {
    size = reads;
  }

  /** Says whether both users have work. Each may then take only half, so that neither starves. */
  void setContested(boolean contested) {
    isContested = contested;
  }

  /** Returns whether a user that has {@code held} slots may take another. */
  boolean hasOneFor(int held) {
    return taken < size && (!isContested || 2 * held < size);
  }

  void take() {
    taken++;
  }

  void release() {
    taken--;
  }
}
