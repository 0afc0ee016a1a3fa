package org.cuttle.rdma;

/** The 32 bits of immediate data on every send: the receiver's slot, a count, and flags. */
final class Stamp {
  static final int SLOTS = 1 << 14;
  static final int MAX_COUNT = (1 << 12) - 1;

  /** This send spends the control credit, and not a data credit. It always grants. */
  static final int CONTROL = 1 << 26;

  /** The receiver has its control credit back. */
  static final int CONTROL_BACK = 1 << 27;

  /** The sender has had to wait for credits. */
  static final int WANTS_MORE = 1 << 28;

  /** The receiver should give back the credits that it is not using. */
  static final int RECALL = 1 << 29;

  /** The count is of credits given back, and not of credits granted. */
  static final int RETURN = 1 << 30;

  /** The bytes are a {@link Notice}, and not the link's. */
  static final int NOTICE = 1 << 31;

  private static final int COUNT_SHIFT = 14;

  private Stamp() {}

  static int ofCount(int count) {
    return count << COUNT_SHIFT;
  }

  static int count(int stamp) {
    return stamp >>> COUNT_SHIFT & MAX_COUNT;
  }

  static int slot(int stamp) {
    return stamp & (SLOTS - 1);
  }

  static boolean has(int stamp, int flag) {
    return (stamp & flag) != 0;
  }
}
