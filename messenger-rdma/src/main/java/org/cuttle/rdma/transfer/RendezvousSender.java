package org.cuttle.rdma.transfer;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.cuttle.memory.MemoryManager;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.queue.BounceBuffer;
import org.cuttle.rdma.queue.Operation;
import org.cuttle.rdma.queue.QueueContext;
import org.cuttle.rdma.queue.WorkQueue;
import org.cuttle.rdma.region.CopyLog;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.wire.ConnectParameters;
import org.cuttle.rdma.wire.ImmediateData;
import org.cuttle.rdma.wire.RendezvousMessage;
import org.cuttle.transport.Loan;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * The sending end of a link's one-sided transfers, whose steps {@link RendezvousMessage} describes.
 * If the bytes lie in registered bulk memory, this end lets the peer fetch them with RDMA Reads. No
 * other memory is ever opened to a peer. So for bytes elsewhere, this end asks the peer for a
 * place, and sends them there with RDMA Writes. It keeps each piece's {@link Loan} until neither
 * end's device can reach the bytes. Only its worker may use it.
 */
final class RendezvousSender {
  /**
   * Whatever else the link sends waits behind the Writes in its queue, so they are few and short.
   */
  private static final int WRITE_BYTES = 64 * 1024;

  private static final int MAX_WRITES = 16;

  private enum State {
    OFFERED,
    ASKED,
    WRITING,
    WRITTEN,
    SHUTTING,
    DRAINING,
    COPYING,
    FINISHED
  }

  private final MemoryManager memory;
  private final DeviceRegistration device;
  private final MemoryWindowPool memoryWindows;
  private final WorkQueue queue;
  private final BounceBuffer bounce;
  private final TransferTable<Departure> transfers = new TransferTable<>(Departure::new);

  // The Writes in flight, which complete in order.
  private final int[] writeFences = new int[MAX_WRITES];
  private int writesPosted;
  private int writesCompleted;

  private boolean notices;
  private boolean peerReads;
  private boolean peerGrants;
  private int maxSendBytes;
  private int nextId;
  private boolean awaitsRegistration;
  private boolean saidWhyItCopies;

  RendezvousSender(
      QueueContext context, MemoryWindowPool memoryWindows, WorkQueue queue, BounceBuffer bounce) {
    this.memory = context.memory();
    this.device = context.registration();
    this.memoryWindows = memoryWindows;
    this.queue = queue;
    this.bounce = bounce;
  }

  void onAgreed(ConnectParameters own, ConnectParameters peer, int maxSendBytes) {
    this.maxSendBytes = maxSendBytes;
    notices = own.shares(ConnectParameters.NOTICES, peer);
    peerReads =
        notices
            && own.has(ConnectParameters.MEMORY_WINDOWS)
            && Math.min(own.reads(), peer.reads()) > 0;
    peerGrants = notices && peer.has(ConnectParameters.MEMORY_WINDOWS);
  }

  boolean isBusy() {
    return transfers.size() > 0;
  }

  boolean awaitsRegistration() {
    return awaitsRegistration;
  }

  /** Returns whether the link's next bulk piece must wait for an earlier transfer to end. */
  boolean isFull() {
    return !transfers.isFree(nextId);
  }

  /**
   * Consumes the first piece and starts its transfer, or makes it ordinary. It needs room for a
   * notice.
   */
  void begin(Pieces pieces) {
    if (!peerReads && !peerGrants) {
      sayWhyItCopies();
      pieces.makeOrdinary(0);
      return;
    }
    Departure transfer = transfers.add(nextId, pieces.length(0));
    transfer.address = pieces.address(0);
    transfer.region = memory.clusterOf(transfer.address) == null ? pieces.region(0) : null;
    boolean readable =
        transfer.tryToHoldRegion(device.bulk) && transfer.isRegistered() && peerReads;
    transfer.memoryWindow = readable ? memoryWindows.take() : null;
    if (transfer.memoryWindow != null) {
      transfer.memoryWindow.open(queue, transfer, RendezvousMessage.OFFER);
      transfer.state = State.OFFERED;
    } else if (peerGrants) {
      queue.addNotice(RendezvousMessage.ASK, transfer.id, transfer.length, 0, 0);
      transfer.state = State.ASKED;
    } else {
      transfers.finish(transfer);
      transfers.sweep();
      pieces.makeOrdinary(0);
      return;
    }
    nextId++;
    transfer.loan = pieces.loan(0);
    transfer.loan.retain();
    transfer.buffer = pieces.buffer(0);
    transfer.offset = pieces.offset(0);
    pieces.consume(transfer.length);
  }

  void onNotice(RendezvousMessage notice) throws ProtocolException {
    Departure transfer = transfers.find(notice);
    State state = transfer.state;
    if (notice.length != transfer.length || (notice.invalidated && state != State.OFFERED)) {
      throw notice.outOfPlace();
    }
    transfer.declined = notice.kind == RendezvousMessage.DECLINE;
    if (state == State.OFFERED && notice.kind != RendezvousMessage.GRANT) {
      requireNonNull(transfer.memoryWindow).onPeerFinished(queue, notice);
      transfer.state = State.SHUTTING;
    } else if (state == State.ASKED && notice.kind == RendezvousMessage.GRANT) {
      transfer.remoteAddress = notice.address;
      transfer.remoteKey = notice.key;
      transfer.state = State.WRITING;
    } else if (state == State.ASKED && transfer.declined) {
      transfer.state = State.COPYING;
    } else if (state == State.WRITTEN && notice.kind == RendezvousMessage.DONE) {
      transfer.state = State.DRAINING;
    } else {
      throw notice.outOfPlace();
    }
    if (notice.kind == RendezvousMessage.DONE) {
      queue.counters.count(Counter.BYTES_ONE_SIDED, transfer.length);
    }
  }

  /** Posts what is due. Returns whether it gave back any loan. */
  boolean advance() throws IOException {
    while (writesCompleted != writesPosted
        && queue.ring.hasCompleted(writeFences[writesCompleted & (MAX_WRITES - 1)])) {
      writesCompleted++;
    }
    awaitsRegistration = false;
    try {
      for (int i = 0; i < transfers.size(); i++) {
        Departure transfer = transfers.get(i);
        for (State before = null; before != transfer.state; transfer.state = step(transfer)) {
          before = transfer.state;
        }
      }
    } finally {
      queue.post();
    }
    return transfers.sweep() > 0;
  }

  /** From here on the peer can reach no memory, and what the device may still read goes nowhere. */
  void onQueuePairFailed() {
    for (int i = 0; i < transfers.size(); i++) {
      transfers.get(i).destroyMemoryWindow();
      transfers.get(i).endLoan();
    }
  }

  void onQueuePairDestroyed() {
    transfers.releaseAll();
  }

  private State step(Departure transfer) throws IOException {
    return switch (transfer.state) {
      case WRITING -> write(transfer);
      case COPYING -> copy(transfer);
      case SHUTTING ->
          !transfer.shutMemoryWindow(queue, memoryWindows)
              ? State.SHUTTING
              : transfer.declined ? State.COPYING : finish(transfer);
      case DRAINING -> queue.ring.hasCompleted(transfer.fence) ? finish(transfer) : State.DRAINING;
      case OFFERED, ASKED, WRITTEN, FINISHED -> transfer.state;
    };
  }

  private State write(Departure transfer) throws IOException {
    if (transfer.posted == 0 && !transfer.tryToHoldRegion(device.bulk)) {
      awaitsRegistration = true;
      return State.WRITING;
    }
    Verbs.Region source =
        transfer.isRegistered()
            ? transfer.registration()
            : memory.isTxBuffer(transfer.address)
                ? device.send
                : device.receiveRegionAt(transfer.address);
    while (transfer.posted < transfer.length) {
      if (writesPosted - writesCompleted == MAX_WRITES
          || !queue.makeRoom()
          || (source == null && !bounce.take())) {
        return State.WRITING;
      }
      SendBatch batch = queue.begin(Operation.WRITE);
      batch.setRemote(transfer.remoteAddress + transfer.posted, transfer.remoteKey);
      int end = transfer.posted + Math.min(WRITE_BYTES, transfer.length - transfer.posted);
      if (source != null) {
        batch.addPiece(
            transfer.address + transfer.posted, end - transfer.posted, source.localKey());
        transfer.posted = end;
      } else {
        int pieces = 0;
        do {
          addCopy(batch, transfer, Math.min(end - transfer.posted, memory.send().chunkSize()));
        } while (transfer.posted < end && ++pieces < SendBatch.MAX_PIECES && bounce.take());
      }
      writeFences[writesPosted++ & (MAX_WRITES - 1)] = queue.signal();
    }
    if (!queue.hasRoomForNotice()) {
      return State.WRITING;
    }
    queue.addLastNotice(
        RendezvousMessage.WRITTEN, transfer.id, transfer.length, transfer.remoteKey);
    transfer.fence = queue.signal();
    return State.WRITTEN;
  }

  /** Sends a declined transfer's bytes. */
  private State copy(Departure transfer) throws IOException {
    while (transfer.posted < transfer.length) {
      if (!queue.hasRoomForNotice() || !bounce.take()) {
        return State.COPYING;
      }
      int bytes =
          Math.min(transfer.length - transfer.posted, maxSendBytes - RendezvousMessage.BYTES);
      SendBatch batch = queue.begin(Operation.SEND);
      queue.finishSend(
          queue.credits.spendForData(transfer.posted + bytes < transfer.length)
              | ImmediateData.NOTICE);
      batch.addPiece(
          bounce.writeDataNotice(transfer.id, bytes),
          RendezvousMessage.BYTES,
          device.send.localKey());
      addCopy(batch, transfer, bytes);
    }
    return finish(transfer);
  }

  private void addCopy(SendBatch batch, Departure transfer, int bytes) {
    batch.addPiece(
        bounce.copy(requireNonNull(transfer.buffer), transfer.offset + transfer.posted, bytes),
        bytes,
        device.send.localKey());
    transfer.posted += bytes;
    queue.counters.count(Counter.BYTES_COPIED, bytes);
  }

  private State finish(Departure transfer) {
    transfers.finish(transfer);
    return State.FINISHED;
  }

  private void sayWhyItCopies() {
    if (!saidWhyItCopies) {
      saidWhyItCopies = true;
      String name = device.device.name();
      if (notices) {
        device.copies.report(
            CopyLog.Cause.NO_MEMORY_WINDOWS,
            "neither " + name + " nor a peer's device has memory windows");
      } else {
        device.copies.report(
            CopyLog.Cause.NO_INLINE_DATA,
            name + " or a peer's device sends no inline data, which one-sided transfers need");
      }
    }
  }

  private static final class Departure extends Transfer {
    State state = State.FINISHED;
    boolean declined;
    @Nullable Loan loan;
    @Nullable ByteBuffer buffer;
    int offset;

    /** The last request that touches the bytes. */
    int fence;

    void endLoan() {
      if (loan != null) {
        loan.release();
      }
      loan = null;
      buffer = null;
    }

    @Override
    void release() {
      super.release();
      endLoan();
    }
  }
}
