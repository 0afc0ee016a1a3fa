package org.cuttle.rdma;

import org.cuttle.memory.Cluster;
import org.cuttle.rdma.verbs.SendBatch;

/**
 * The send-queue slots of one queue pair, and the chunks that each keeps from the pool. A
 * completion retires its request and all earlier ones. Owned by its worker.
 */
final class SendRing {
  static final int DEPTH = 64;

  /** Kept back for a credit update and for the request that marks the end of a flush. */
  private static final int RESERVED = 2;

  private static final int SIGNAL_EVERY = 16;

  /** Sets a send's id apart from a receive's, which is an address. */
  private static final long SEND_ID = Long.MIN_VALUE;

  private final Cluster cluster;
  private final WorkTrace trace;
  private final long idBase;
  private final long[] numbers = new long[DEPTH];
  private final long[] chunks = new long[DEPTH * SendBatch.MAX_PIECES];
  private final byte[] chunkCounts = new byte[DEPTH];

  // These wrap. Only their differences mean anything.
  private int posted;
  private int completed;
  private int signalled;

  private boolean unsignalledHoldsChunks;

  SendRing(Cluster cluster, WorkTrace trace, int linkSlot) {
    this.trace = trace;
    this.cluster = cluster;
    this.idBase = SEND_ID | (long) linkSlot << 32;
  }

  static boolean isSend(long id) {
    return id < 0;
  }

  static int linkSlot(long id) {
    return (int) (id >>> 32) & Integer.MAX_VALUE;
  }

  boolean hasRoomForData() {
    return posted - completed < DEPTH - RESERVED;
  }

  boolean hasRoomForControl() {
    return posted - completed < DEPTH - 1;
  }

  boolean isIdle() {
    return posted == completed;
  }

  /** Takes the next slot, and returns its request's id. */
  long begin() {
    numbers[++posted & (DEPTH - 1)] = trace.nextNumber();
    return idBase | Integer.toUnsignedLong(posted);
  }

  /** Returns the number that its completion queue gave a request that is still in the ring. */
  long numberOf(long id) {
    return numbers[(int) id & (DEPTH - 1)];
  }

  /** Takes over a reference to a chunk that the last request reads. */
  void hold(long handle) {
    int slot = posted & (DEPTH - 1);
    chunks[slot * SendBatch.MAX_PIECES + chunkCounts[slot]++] = handle;
    unsignalledHoldsChunks = true;
  }

  /**
   * Returns whether the last request must be signalled, and notes it if so. A queue that may now go
   * idle must, or its chunks would never come back.
   */
  boolean signals(boolean mayGoIdle) {
    return (posted - signalled >= SIGNAL_EVERY || (mayGoIdle && unsignalledHoldsChunks))
        && signal();
  }

  /** Notes that the last request is signalled. */
  boolean signal() {
    signalled = posted;
    unsignalledHoldsChunks = false;
    return true;
  }

  /** Gives back the slots of the last {@code count} requests, which the device refused. */
  void cancel(int count) {
    for (int i = 0; i < count; i++) {
      release(posted--);
    }
  }

  void onCompleted(long id) {
    int upTo = (int) id;
    while (upTo - completed > 0 && completed != posted) {
      release(++completed);
    }
  }

  /** The queue pair has been destroyed. */
  void releaseAll() {
    onCompleted(posted);
  }

  private void release(int position) {
    int slot = position & (DEPTH - 1);
    while (chunkCounts[slot] > 0) {
      cluster.release(chunks[slot * SendBatch.MAX_PIECES + --chunkCounts[slot]]);
    }
  }
}
