package org.cuttle.rdma.queue;

import org.cuttle.memory.Cluster;
import org.cuttle.rdma.verbs.SendBatch;

/**
 * Tracks the slots of one queue pair's send queue. A slot holds the send chunks that its work
 * request reads, so that they do not return to the pool before the device has finished with them.
 * Requests complete in order, so one completion frees its own request's slot and all earlier ones.
 * Only its worker may use it.
 */
public final class SendRing {
  public static final int DEPTH = 64;

  /**
   * Data stops when this many slots are in use. The rest leave room for a step of two requests, a
   * credit update, and the request that marks the end of a flush.
   */
  private static final int HIGH_MARK = DEPTH - 3;

  /**
   * A queue that has stopped goes on when only this many slots are in use, so that it has room for
   * a whole batch.
   */
  private static final int LOW_MARK = HIGH_MARK - SendBatch.CAPACITY;

  private static final int SIGNAL_EVERY = 16;

  /** Sets a send's id apart from a receive's, which is an address. */
  private static final long SEND_ID = Long.MIN_VALUE;

  private final Cluster cluster;
  private final WorkTrace trace;
  private final long idBase;
  private final long[] numbers = new long[DEPTH];
  private final Operation[] operations = new Operation[DEPTH];
  private final long[] chunks = new long[DEPTH * SendBatch.MAX_PIECES];
  private final byte[] chunkCounts = new byte[DEPTH];

  // These wrap. Only their differences mean anything.
  private int posted;
  private int completed;
  private int signalled;

  private boolean unsignalledHoldsChunks;

  static {
    assert Integer.bitCount(DEPTH) == 1 && LOW_MARK > 0 && SIGNAL_EVERY < LOW_MARK;
  }

  SendRing(Cluster cluster, WorkTrace trace, int linkSlot) {
    this.trace = trace;
    this.cluster = cluster;
    this.idBase = SEND_ID | (long) linkSlot << 32;
  }

  public static boolean isSend(long id) {
    return id < 0;
  }

  public static int linkSlot(long id) {
    return (int) (id >>> 32) & Integer.MAX_VALUE;
  }

  public boolean isBelowHighMark() {
    return posted - completed < HIGH_MARK;
  }

  public boolean isAtLowMark() {
    return posted - completed <= LOW_MARK;
  }

  /** Returns whether a completion is sure to come. */
  public boolean awaitsCompletion() {
    return signalled - completed > 0;
  }

  public boolean hasCompleted(int position) {
    return position - completed <= 0;
  }

  boolean hasRoomForControl() {
    return posted - completed < DEPTH - 1;
  }

  public boolean isIdle() {
    return posted == completed;
  }

  /** Takes the next slot, and returns its request's id. */
  long begin(Operation operation) {
    assert posted - completed < DEPTH : "the send queue is full";
    numbers[++posted & (DEPTH - 1)] = trace.nextNumber();
    if (operations[posted & (DEPTH - 1)] != operation) {
      operations[posted & (DEPTH - 1)] = operation; // Storing it costs a GC barrier.
    }
    return idBase | Integer.toUnsignedLong(posted);
  }

  /**
   * Returns the number by which the {@link WorkTrace} knows a request that is still in the ring.
   */
  public long numberOf(long id) {
    return numbers[(int) id & (DEPTH - 1)];
  }

  public Operation operationOf(long id) {
    return operations[(int) id & (DEPTH - 1)];
  }

  /** Takes over a reference to a chunk that the last request reads. */
  public void hold(long handle) {
    int slot = posted & (DEPTH - 1);
    chunks[slot * SendBatch.MAX_PIECES + chunkCounts[slot]++] = handle;
    unsignalledHoldsChunks = signalled != posted;
  }

  boolean isSignalDue() {
    return posted - signalled >= SIGNAL_EVERY;
  }

  boolean unsignalledHoldsChunks() {
    return unsignalledHoldsChunks;
  }

  /** Notes that the last request is signalled, and returns its position. */
  int signal() {
    signalled = posted;
    unsignalledHoldsChunks = false;
    return posted;
  }

  /** Gives back the slots of the last {@code count} requests, which the device refused. */
  void cancel(int count) {
    for (int i = 0; i < count; i++) {
      release(posted--);
    }
  }

  public void onCompleted(long id) {
    int upTo = (int) id;
    while (upTo - completed > 0 && completed != posted) {
      release(++completed);
    }
  }

  /** The queue pair has been destroyed. */
  public void releaseAll() {
    onCompleted(posted);
  }

  private void release(int position) {
    int slot = position & (DEPTH - 1);
    while (chunkCounts[slot] > 0) {
      cluster.release(chunks[slot * SendBatch.MAX_PIECES + --chunkCounts[slot]]);
    }
  }
}
