package org.cuttle.rdma;

import java.io.IOException;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.LinkHandler;

/**
 * Builds one queue pair's work requests into the worker's batch, and posts each batch with one
 * doorbell. Callers check for slots and credits first, and post before they return. Its worker's.
 */
final class WorkQueue {
  final SendRing ring;
  final Credits credits;
  final LinkHandler counters;

  private final DeviceQueues device;
  private final SendBatch batch;
  private final Verbs.QueuePair queuePair;
  private int peerSlot;

  WorkQueue(
      DeviceQueues device,
      Verbs.QueuePair queuePair,
      Credits credits,
      int slot,
      LinkHandler counters) {
    this.device = device;
    this.batch = device.driver.batch;
    this.queuePair = queuePair;
    this.ring = new SendRing(device.driver.memory.send(), device.trace, slot);
    this.credits = credits;
    this.counters = counters;
  }

  void setPeerSlot(int peerSlot) {
    this.peerSlot = peerSlot;
  }

  int maxInlineBytes() {
    return queuePair.maxInlineBytes();
  }

  /**
   * Makes room in the batch for a step of up to two requests. Returns false if the ring has none.
   */
  boolean makeRoom() throws IOException {
    if (batch.count() > SendBatch.CAPACITY - 2) {
      post();
    }
    return ring.isBelowHighMark();
  }

  /** Returns whether a send may be made, and otherwise asks the peer for more credit. */
  boolean hasCredit() {
    if (credits.available() == 0) {
      credits.onStarved();
    }
    return credits.available() > 0;
  }

  /** Starts a request, and returns the batch in which to finish it. */
  SendBatch begin(Operation operation) {
    batch.add(ring.begin(operation), operation.opcode);
    if (ring.isSignalDue()) {
      signal();
    }
    return batch;
  }

  /** Asks for the last request's completion, and returns its position in the ring. */
  int signal() {
    batch.addFlag(Abi.IBV_SEND_SIGNALED);
    return ring.signal();
  }

  /** Finishes a send. */
  void stamp(int stamp) {
    batch.setImmediate(stamp | peerSlot);
  }

  /** Takes a slot and a credit. */
  void addNotice(int kind, int length, long address, int key) {
    begin(Operation.SEND).addFlag(Abi.IBV_SEND_INLINE);
    Notice.write(batch.spare(), batch.addSparePiece(Notice.BYTES), kind, length, address, key);
    stamp(credits.stampData(false) | Stamp.NOTICE);
  }

  /** Sends whatever the credits have to say that no data has carried. */
  void sendControl() throws IOException {
    for (int stamp;
        ring.hasRoomForControl() && (stamp = credits.stampControl()) != Credits.NOTHING_TO_SAY; ) {
      begin(Operation.SEND);
      stamp(stamp);
    }
    post();
  }

  /** After a move to error: posts a request whose flush shows that all before it are flushed. */
  void markEnd() {
    if (!ring.isIdle()) {
      begin(Operation.SEND);
      signal();
      ringDoorbell();
    }
  }

  /**
   * A queue that may now go idle ends on a signalled request, or its chunks would never come back.
   */
  void post() throws IOException {
    if (batch.count() > 0) {
      if (ring.unsignalledHoldsChunks()) {
        signal();
      }
      int refused = ringDoorbell();
      if (refused > 0) {
        throw new IOException("the RDMA device refused " + refused + " work requests");
      }
    }
  }

  /** Returns how many requests the device refused. Their slots are free again. */
  private int ringDoorbell() {
    int count = batch.count();
    boolean traced = WorkTrace.isOn();
    int signalled = 0;
    for (int i = 0; i < count; i++) {
      signalled += batch.isSignalled(i) ? 1 : 0;
      if (traced) {
        long id = batch.id(i);
        device.trace.posted(
            ring.numberOf(id),
            ring.operationOf(id).label,
            batch.length(i),
            count,
            batch.isSignalled(i));
      }
    }
    counters.count(Counter.DOORBELLS, 1);
    counters.count(Counter.WORK_REQUESTS, count);
    counters.count(Counter.SIGNALLED_REQUESTS, signalled);
    int refused = count - queuePair.post(batch);
    batch.clear();
    ring.cancel(refused);
    return refused;
  }
}
