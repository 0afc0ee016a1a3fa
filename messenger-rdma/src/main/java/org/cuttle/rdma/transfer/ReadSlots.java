package org.cuttle.rdma.transfer;

/**
 * The Reads that one queue pair may have outstanding. Large messages and the slices of batches both
 * need them. Only its worker may use it.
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
