package org.cuttle.rdma;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.LinkHandler;
import org.jspecify.annotations.Nullable;

/** What flows over one queue pair, in both directions. Owned by its worker. */
final class Traffic {
  final WorkQueue queue;
  final Transmitter transmitter;

  private final DeviceQueues device;
  private final int slot;
  private final LinkHandler handler;
  private final Inbound inbound;
  private final Notice notice = new Notice();
  private @Nullable Offer own;

  Traffic(
      DeviceQueues device,
      Verbs.QueuePair queuePair,
      Credits credits,
      int slot,
      LinkHandler handler) {
    this.device = device;
    this.slot = slot;
    this.handler = handler;
    this.queue = new WorkQueue(device, queuePair, credits, slot, handler);
    this.transmitter = new Transmitter(device, queue, queuePair.number());
    this.inbound = new Inbound(device.registration, queue, handler);
  }

  /** Returns this end's terms. An acceptor's are within the dialler's {@code request}. */
  Offer makeOffer(int workerHint, @Nullable Offer request) {
    Verbs.Domain domain = device.registration.domain;
    int reads =
        Math.min(
            Math.min(domain.maxReads(), Offer.MAX_READS),
            request == null ? Offer.MAX_READS : request.reads());
    int flags =
        (queue.maxInlineBytes() >= Notice.BYTES ? Offer.NOTICES : 0)
            | (domain.hasWindows() ? Offer.WINDOWS : 0);
    own = new Offer(workerHint, slot, device.driver.memory.receive().chunkSize(), reads, flags);
    return own;
  }

  void agree(Offer peer) {
    queue.setPeerSlot(peer.slot());
    transmitter.onAgreed(requireNonNull(own), peer);
    inbound.onAgreed(own, peer);
  }

  void onReceive(int stamp, ByteBuffer buffer, int offset, int length) throws ProtocolException {
    queue.credits.onReceive(stamp, length > 0);
    if (Stamp.has(stamp, Stamp.NOTICE)) {
      if (notice.read(buffer.clear(), offset, length).isFromSender()) {
        inbound.onNotice(notice);
      } else {
        transmitter.outbound.onNotice(notice);
      }
    } else if (length > 0 && inbound.isBusy()) {
      throw new ProtocolException("it sent other bytes in the middle of a transfer");
    } else if (length > 0) {
      handler.onBytes(buffer, offset, length);
    }
  }

  /**
   * The peer hears that a transfer is over before its bytes are checked, and can start the next.
   */
  void advanceInbound() throws IOException {
    int landed = inbound.isBusy() ? inbound.advance() : 0;
    if (landed > 0) {
      handler.onLanded(landed);
    }
  }

  /** From here on the peer can reach no memory. This end's own Reads may still be landing. */
  void onQueuePairFailed() {
    inbound.aperture.destroyWindow();
    transmitter.outbound.aperture.destroyWindow();
    queue.markEnd();
  }

  void onQueuePairDestroyed() {
    queue.ring.releaseAll();
    inbound.letGo();
    transmitter.outbound.aperture.letGo();
  }
}
