package org.cuttle.rdma.verbs;

/**
 * An array of {@code ibv_wc}, the work completions that one poll returns. In a failed completion,
 * only the id, the status, the vendor's error and the queue pair's number are valid.
 */
public final class Completions extends Structs {
  public static final int CAPACITY = 32;

  public Completions() {
    super(CAPACITY * Abi.WC_BYTES);
  }

  public long id(int index) {
    return memory.getLong(index * Abi.WC_BYTES + Abi.WC_ID);
  }

  public int status(int index) {
    return field(index, Abi.WC_STATUS);
  }

  public int vendorError(int index) {
    return field(index, Abi.WC_VENDOR_ERROR);
  }

  public int queuePair(int index) {
    return field(index, Abi.WC_QP_NUM);
  }

  public int length(int index) {
    return field(index, Abi.WC_LENGTH);
  }

  /**
   * Returns whether a send filled the buffer. A Write with immediate data takes one too, and leaves
   * it as it was.
   */
  public boolean hasImmediate(int index) {
    return field(index, Abi.WC_OPCODE) == Abi.IBV_WC_RECV
        && (field(index, Abi.WC_FLAGS) & Abi.IBV_WC_WITH_IMM) != 0;
  }

  /**
   * Returns whether a send filled the buffer and shut the memory window whose key is {@link
   * #immediate}. Soft-RoCE passes on the kernel's own flag for that, which has the value of a flag
   * that connected queue pairs never use.
   */
  public boolean hasInvalidated(int index) {
    return field(index, Abi.WC_OPCODE) == Abi.IBV_WC_RECV
        && !hasImmediate(index)
        && (field(index, Abi.WC_FLAGS) & (Abi.IBV_WC_WITH_INV | Abi.IBV_WC_IP_CSUM_OK)) != 0;
  }

  public int immediate(int index) {
    return field(index, Abi.WC_IMMEDIATE);
  }

  public int sourceQueuePair(int index) {
    return field(index, Abi.WC_SOURCE_QP);
  }

  public short sourceLid(int index) {
    return memory.getShort(index * Abi.WC_BYTES + Abi.WC_SOURCE_LID);
  }

  /** Says in words why a request failed. */
  public String describeFailure(int index) {
    int status = status(index);
    String meaning =
        switch (status) {
          case Abi.IBV_WC_RETRY_EXC_ERR -> "the peer's device does not answer";
          case Abi.IBV_WC_WR_FLUSH_ERR -> "the queue pair failed";
          case Abi.IBV_WC_REM_ACCESS_ERR -> "the peer's device refused a key";
          case Abi.IBV_WC_MW_BIND_ERR -> "a memory window could not be bound";
          default -> "a work request failed";
        };
    return "%s (status %d, vendor error 0x%x)".formatted(meaning, status, vendorError(index));
  }

  private int field(int index, int offset) {
    return memory.getInt(index * Abi.WC_BYTES + offset);
  }
}
