package org.cuttle.rdma;

import java.net.ProtocolException;
import org.cuttle.memory.MemoryManager;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.transport.Pieces;

/**
 * The sending end of a link's one-sided transfers, one piece at a time. Bulk memory is offered to
 * be Read. The Clusters are never opened to a peer, so from them, and from anywhere else, it
 * Writes. The piece is consumed only once neither device can reach it. Owned by its worker.
 */
final class Outbound {
  private enum State {
    IDLE,
    OFFERED,
    ASKED,
    WRITING,
    WRITTEN,
    ANSWERED,
    FINISHING
  }

  final Aperture aperture;

  private final MemoryManager memory;
  private final RdmaTransport.Registration device;
  private final WorkQueue queue;
  private final Staging staging;
  private final Stops stops;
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

  Outbound(DeviceQueues device, WorkQueue queue, Staging staging, Stops stops) {
    this.memory = device.driver.memory;
    this.device = device.registration;
    this.queue = queue;
    this.staging = staging;
    this.stops = stops;
    this.aperture = new Aperture(device.registration, queue);
  }

  void onAgreed(Offer own, Offer peer) {
    boolean notices = own.has(Offer.NOTICES) && peer.has(Offer.NOTICES);
    peerReads = notices && own.has(Offer.WINDOWS) && Math.min(own.reads(), peer.reads()) > 0;
    peerGrants = notices && peer.has(Offer.WINDOWS);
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
    if (stops.stopIf(isWaiting(), Counter.STOPS_TRANSFER)) {
      return;
    }
    switch (state) {
      case IDLE -> start(pieces);
      case WRITING -> write(pieces);
      case ANSWERED -> {
        fence = aperture.shut();
        state = State.FINISHING;
      }
      default -> finish(pieces);
    }
  }

  void onNotice(Notice notice) throws ProtocolException {
    declined = notice.kind == Notice.DECLINE;
    if (notice.length != length) {
      throw notice.outOfPlace();
    } else if (state == State.OFFERED && notice.kind != Notice.GRANT) {
      queue.counters.count(Counter.BYTES_ONE_SIDED, declined ? 0 : length);
      state = State.ANSWERED;
    } else if (state == State.ASKED && notice.kind == Notice.GRANT) {
      remoteAddress = notice.address;
      remoteKey = notice.key;
      written = 0;
      state = State.WRITING;
    } else if (state == State.ASKED && declined) {
      fence = queue.ring.completed();
      state = State.FINISHING;
    } else if (state == State.WRITTEN && notice.kind == Notice.DONE) {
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
            && aperture.hold(pieces.region(0));
    if (registered && peerReads && aperture.hasWindow()) {
      int key = aperture.open(address, length, Abi.IBV_ACCESS_REMOTE_READ);
      queue.addNotice(Notice.OFFER, length, address, key);
      state = State.OFFERED;
    } else if (peerGrants) {
      queue.addNotice(Notice.ASK, length, 0, 0);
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
      queue.addNotice(Notice.WRITTEN, length, 0, 0);
      fence = queue.signal();
      state = State.WRITTEN;
    } else if (registered) {
      beginWrite(left).addPiece(address, left, aperture.localKey());
    } else if (memory.isTxBuffer(address)) {
      beginWrite(left).addPiece(address, left, device.send.localKey());
    } else if (memory.isRxBuffer(address)) {
      beginWrite(left).addPiece(address, left, device.receive.localKey());
    } else if (!stops.stopIf(!staging.take(), Counter.STOPS_NO_CHUNKS)) {
      int bytes = Math.min(left, memory.send().chunkSize());
      SendBatch batch = beginWrite(bytes);
      batch.addPiece(staging.copy(pieces, length - left, bytes), bytes, device.send.localKey());
    }
  }

  private SendBatch beginWrite(int bytes) {
    SendBatch batch = queue.begin(Operation.WRITE);
    batch.setRemote(remoteAddress + written, remoteKey);
    written += bytes;
    return batch;
  }

  private void finish(Pieces pieces) {
    aperture.letGo();
    state = State.IDLE;
    if (declined) {
      pieces.makeOrdinary(0);
    } else {
      pieces.consume(length);
    }
  }
}
