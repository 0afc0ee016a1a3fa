package org.cuttle.rdma.wire;

/**
 * The layout of the 32 bits of immediate data on every send. They hold the slot by which the
 * receiver finds the link, a count of credits, and flags.
 */
public final class ImmediateData {
  public static final int SLOTS = 1 << 14;
  public static final int MAX_COUNT = (1 << 12) - 1;

  /** This send spends the control credit, and not a data credit. It always grants. */
  public static final int CONTROL = 1 << 26;

  /** The receiver has its control credit back. */
  public static final int CONTROL_BACK = 1 << 27;

  /** The sender has had to wait for credits. */
  public static final int WANTS_MORE = 1 << 28;

  /** The receiver should give back the credits that it is not using. */
  public static final int RECALL = 1 << 29;

  /** The count is of credits given back, and not of credits granted. */
  public static final int RETURN = 1 << 30;

  /** The bytes are a {@link RendezvousMessage}, and not the link's. */
  public static final int NOTICE = 1 << 31;

  private static final int COUNT_SHIFT = 14;

  private ImmediateData() {}

  public static int ofCount(int count) {
    return count << COUNT_SHIFT;
  }

  public static int count(int immediate) {
    return immediate >>> COUNT_SHIFT & MAX_COUNT;
  }

  public static int slot(int immediate) {
    return immediate & (SLOTS - 1);
  }

  public static boolean has(int immediate, int flag) {
    return (immediate & flag) != 0;
  }
}
