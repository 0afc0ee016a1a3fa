package org.cuttle.rdma.transfer;

import java.net.ProtocolException;
import org.cuttle.memory.MemoryManager;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.queue.BounceBuffer;
import org.cuttle.rdma.queue.Operation;
import org.cuttle.rdma.queue.QueueContext;
import org.cuttle.rdma.queue.StallReasons;
import org.cuttle.rdma.queue.WorkQueue;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.wire.ConnectParameters;
import org.cuttle.rdma.wire.RendezvousMessage;
import org.cuttle.transport.Pieces;

/**
 * The sending end of a link's one-sided transfers, one piece at a time. It lets the peer Read
 * registered bulk memory. No other memory is ever opened to a peer, so for that it asks for a place
 * and Writes. The piece is consumed only once neither device can reach it. Only its worker may use
 * it.
 */
final class RendezvousSender {
  private enum State {
    IDLE,
    OFFERED,
    ASKED,
    WRITING,
    WRITTEN,
    ANSWERED,
    FINISHING
  }

  final MemoryWindow window;

  private final MemoryManager memory;
  private final DeviceRegistration device;
  private final WorkQueue queue;
  private final BounceBuffer bounce;
  private final StallReasons stalls;
  private boolean peerReads;
  private boolean peerGrants;

  private State state = State.IDLE;
  private int length;
  private boolean registered;
  private boolean declined;
  private long remoteAddress;
  private int remoteKey;
  private int written;

  /** The last request that touches the piece. */
  private int fence;

  RendezvousSender(
      QueueContext context, WorkQueue queue, BounceBuffer bounce, StallReasons stalls) {
    this.memory = context.memory();
    this.device = context.registration();
    this.queue = queue;
    this.bounce = bounce;
    this.stalls = stalls;
    this.window = new MemoryWindow(device, queue);
  }

  void onAgreed(ConnectParameters own, ConnectParameters peer) {
    boolean notices = own.has(ConnectParameters.NOTICES) && peer.has(ConnectParameters.NOTICES);
    peerReads =
        notices && own.has(ConnectParameters.WINDOWS) && Math.min(own.reads(), peer.reads()) > 0;
    peerGrants = notices && peer.has(ConnectParameters.WINDOWS);
  }

  /** Returns whether the next step is the peer's, or the device's. */
  boolean isWaiting() {
    return switch (state) {
      case OFFERED, ASKED, WRITTEN -> true;
      case FINISHING -> !queue.ring.hasCompleted(fence);
      case IDLE, WRITING, ANSWERED -> false;
    };
  }

  boolean needsNoCredit() {
    return state != State.IDLE && (state != State.WRITING || written < length);
  }

  /** Takes one step with the first piece, or stops the queue. */
  void step(Pieces pieces) {
    if (stalls.stopIf(isWaiting(), Counter.STOPS_TRANSFER)) {
      return;
    }
    switch (state) {
      case IDLE -> start(pieces);
      case WRITING -> write(pieces);
      case ANSWERED -> {
        fence = window.shut();
        state = State.FINISHING;
      }
      default -> finish(pieces);
    }
  }

  void onRendezvous(RendezvousMessage notice) throws ProtocolException {
    declined = notice.kind == RendezvousMessage.DECLINE;
    if (notice.length != length) {
      throw notice.outOfPlace();
    } else if (state == State.OFFERED && notice.kind != RendezvousMessage.GRANT) {
      queue.counters.count(Counter.BYTES_ONE_SIDED, declined ? 0 : length);
      state = State.ANSWERED;
    } else if (state == State.ASKED && notice.kind == RendezvousMessage.GRANT) {
      remoteAddress = notice.address;
      remoteKey = notice.key;
      written = 0;
      state = State.WRITING;
    } else if (state == State.ASKED && declined) {
      fence = queue.ring.completed();
      state = State.FINISHING;
    } else if (state == State.WRITTEN && notice.kind == RendezvousMessage.DONE) {
      queue.counters.count(Counter.BYTES_ONE_SIDED, length);
      state = State.FINISHING;
    } else {
      throw notice.outOfPlace();
    }
  }

  private void start(Pieces pieces) {
    long address = pieces.address(0);
    length = pieces.length(0);
    registered =
        (peerReads || peerGrants)
            && memory.clusterOf(address) == null
            && window.hold(pieces.region(0));
    if (registered && peerReads && window.hasWindow()) {
      int key = window.open(address, length, Abi.IBV_ACCESS_REMOTE_READ);
      queue.addRendezvous(RendezvousMessage.OFFER, length, address, key);
      state = State.OFFERED;
    } else if (peerGrants) {
      queue.addRendezvous(RendezvousMessage.ASK, length, 0, 0);
      state = State.ASKED;
    } else {
      declined = true;
      finish(pieces);
    }
  }

  private void write(Pieces pieces) {
    long address = pieces.address(0) + written;
    int left = length - written;
    if (left == 0) {
      queue.addRendezvous(RendezvousMessage.WRITTEN, length, 0, 0);
      fence = queue.signal();
      state = State.WRITTEN;
    } else if (registered) {
      beginWrite(left).addPiece(address, left, window.localKey());
    } else if (memory.isTxBuffer(address)) {
      beginWrite(left).addPiece(address, left, device.send().localKey());
    } else if (memory.isRxBuffer(address)) {
      beginWrite(left).addPiece(address, left, device.receive().localKey());
    } else if (!stalls.stopIf(!bounce.take(), Counter.STOPS_NO_CHUNKS)) {
      int bytes = Math.min(left, memory.send().chunkSize());
      SendBatch batch = beginWrite(bytes);
      batch.addPiece(bounce.copy(pieces, length - left, bytes), bytes, device.send().localKey());
    }
  }

  private SendBatch beginWrite(int bytes) {
    SendBatch batch = queue.begin(Operation.WRITE);
    batch.setRemote(remoteAddress + written, remoteKey);
    written += bytes;
    return batch;
  }

  private void finish(Pieces pieces) {
    window.letGo();
    state = State.IDLE;
    if (declined) {
      pieces.makeOrdinary(0);
    } else {
      pieces.consume(length);
    }
  }
}
