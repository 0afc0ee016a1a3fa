package org.cuttle.rdma.queue;

import java.io.IOException;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.credit.Credits;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.wire.ConnectParameters;
import org.cuttle.rdma.wire.ImmediateData;
import org.cuttle.rdma.wire.RendezvousMessage;
import org.cuttle.transport.LinkHandler;

/**
 * Builds one queue pair's work requests into the worker's batch, and posts each batch with one
 * doorbell. A caller must first check that there are send-queue slots and credits. It must also
 * post before it returns, because all of the worker's queue pairs use the same batch. Only its
 * worker may use it.
 */
public final class WorkQueue {
  public final SendRing ring;
  public final Credits credits;
  public final LinkHandler counters;

  private final WorkTrace trace;
  private final SendBatch batch;
  private final Verbs.QueuePair queuePair;
  private final int maxInlineBytes;
  private int peerSlot;
  private boolean mayInvalidate;

  public WorkQueue(
      QueueContext context,
      Verbs.QueuePair queuePair,
      Credits credits,
      int slot,
      LinkHandler counters) {
    this.trace = context.trace();
    this.batch = context.batch();
    this.queuePair = queuePair;
    this.maxInlineBytes =
        context.registration().sendsInline
            ? Math.min(queuePair.maxInlineBytes(), SendBatch.MAX_INLINE_BYTES)
            : 0;
    this.ring = new SendRing(context.memory().send(), trace, slot);
    this.credits = credits;
    this.counters = counters;
  }

  public void onAgreed(ConnectParameters own, ConnectParameters peer) {
    peerSlot = peer.slot();
    // A device that has memory windows of its own can also invalidate a peer's.
    mayInvalidate = own.has(ConnectParameters.MEMORY_WINDOWS);
  }

  public int maxInlineBytes() {
    return maxInlineBytes;
  }

  /**
   * Makes room in the batch for a step of up to two requests. Returns false if the send ring has no
   * room for such a step.
   */
  public boolean makeRoom() throws IOException {
    if (batch.count() > SendBatch.CAPACITY - 2) {
      post();
    }
    return ring.isBelowHighMark();
  }

  /** Returns whether a send may be made, and otherwise asks the peer for more credit. */
  public boolean hasCredit() {
    if (credits.available() == 0) {
      credits.onStarved();
    }
    return credits.available() > 0;
  }

  /** Starts a request, and returns the batch in which to finish it. */
  public SendBatch begin(Operation operation) {
    batch.add(ring.begin(operation), operation.opcode);
    if (ring.isSignalDue()) {
      signal();
    }
    return batch;
  }

  /** Asks for the last request's completion, and returns its position in the ring. */
  public int signal() {
    batch.addFlag(Abi.IBV_SEND_SIGNALED);
    return ring.signal();
  }

  /** Finishes a send. */
  public void finishSend(int immediate) {
    batch.setImmediate(immediate | peerSlot);
  }

  /**
   * Returns whether there are slots and a credit for a notice, which is a {@link
   * RendezvousMessage}, and for the binding of a memory window before it.
   */
  public boolean hasRoomForNotice() throws IOException {
    return makeRoom() && hasCredit();
  }

  /** Adds a notice about a one-sided transfer to the batch. That takes a slot and a credit. */
  public void addNotice(int kind, int id, int length, long address, int key) {
    begin(Operation.SEND);
    finishSend(writeNotice(kind, id, length, address, key));
  }

  /**
   * Adds a notice that ends this end's use of a peer's memory window. If it can, it shuts that
   * memory window too, which saves the peer a request that would hold up its send queue.
   */
  public void addLastNotice(int kind, int id, int length, int peerKey) {
    if (mayInvalidate) {
      begin(Operation.SEND_AND_INVALIDATE).setInvalidatedKey(peerKey);
      int _ = writeNotice(kind, id, length, 0, 0);
    } else {
      addNotice(kind, id, length, 0, 0);
    }
  }

  /** Sends any updates about credit that have not travelled with data. */
  public void sendControl() throws IOException {
    for (int immediate;
        ring.hasRoomForControl()
            && (immediate = credits.nextControl()) != Credits.NOTHING_TO_SAY; ) {
      begin(Operation.SEND);
      finishSend(immediate);
    }
    post();
  }

  /**
   * Call it after the queue pair has moved to the error state. It posts a request whose flush shows
   * that all before it are flushed.
   */
  public void markEnd() {
    if (!ring.isIdle()) {
      begin(Operation.SEND);
      signal();
      ringDoorbell();
    }
  }

  /**
   * Posts the batch. Only a completion frees chunks, so if any are held the last request is
   * signalled, in case the queue now goes idle.
   */
  public void post() throws IOException {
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

  /** Makes the last request a notice, and returns its immediate data. */
  private int writeNotice(int kind, int id, int length, long address, int key) {
    int immediate = credits.spendForData(false) | ImmediateData.NOTICE | peerSlot;
    int at = batch.addSparePiece(RendezvousMessage.BYTES);
    batch.addFlag(Abi.IBV_SEND_INLINE);
    RendezvousMessage.write(batch.spare(), at, kind, id, length, address, key, immediate);
    return immediate;
  }

  /** Returns how many requests the device refused. Their slots are free again. */
  private int ringDoorbell() {
    int count = batch.count();
    if (WorkTrace.isOn()) {
      for (int i = 0; i < count; i++) {
        long id = batch.id(i);
        trace.posted(
            ring.numberOf(id),
            ring.operationOf(id).label,
            batch.length(i),
            count,
            batch.isSignalled(i));
      }
    }
    counters.count(Counter.DOORBELLS, 1);
    counters.count(Counter.WORK_REQUESTS, count);
    counters.count(Counter.SIGNALLED_REQUESTS, batch.signalledCount());
    int refused = count - queuePair.post(batch);
    batch.clear();
    ring.cancel(refused);
    return refused;
  }
}
