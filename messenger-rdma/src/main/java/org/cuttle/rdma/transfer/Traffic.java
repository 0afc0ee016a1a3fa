package org.cuttle.rdma.transfer;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.cuttle.rdma.credit.Credits;
import org.cuttle.rdma.queue.QueueContext;
import org.cuttle.rdma.queue.WorkQueue;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.wire.ConnectParameters;
import org.cuttle.rdma.wire.ImmediateData;
import org.cuttle.rdma.wire.RendezvousMessage;
import org.cuttle.transport.LinkHandler;
import org.jspecify.annotations.Nullable;

/** What flows over one queue pair, in both directions. Only its worker may use it. */
public final class Traffic {
  public final WorkQueue queue;
  public final Transmitter transmitter;

  private final QueueContext context;
  private final int slot;
  private final LinkHandler handler;
  private final RendezvousReceiver receiver;
  private final RendezvousMessage notice = new RendezvousMessage();
  private @Nullable ConnectParameters own;

  public Traffic(
      QueueContext context,
      Verbs.QueuePair queuePair,
      Credits credits,
      int slot,
      LinkHandler handler) {
    this.context = context;
    this.slot = slot;
    this.handler = handler;
    this.queue = new WorkQueue(context, queuePair, credits, slot, handler);
    this.transmitter = new Transmitter(context, queue, queuePair.number());
    this.receiver = new RendezvousReceiver(context.registration(), queue, handler);
  }

  /** Returns this end's terms. An acceptor's are within the dialler's {@code request}. */
  public ConnectParameters parameters(int workerHint, @Nullable ConnectParameters request) {
    Verbs.Domain domain = context.registration().domain();
    int reads =
        Math.min(
            Math.min(domain.maxReads(), ConnectParameters.MAX_READS),
            request == null ? ConnectParameters.MAX_READS : request.reads());
    int flags =
        (queue.maxInlineBytes() >= RendezvousMessage.BYTES ? ConnectParameters.NOTICES : 0)
            | (domain.hasWindows() ? ConnectParameters.WINDOWS : 0);
    own =
        new ConnectParameters(
            workerHint, slot, context.memory().receive().chunkSize(), reads, flags);
    return own;
  }

  public void agree(ConnectParameters peer) {
    queue.setPeerSlot(peer.slot());
    transmitter.onAgreed(requireNonNull(own), peer);
    receiver.onAgreed(own, peer);
  }

  public void onReceive(int immediate, ByteBuffer buffer, int offset, int length)
      throws ProtocolException {
    queue.credits.onReceive(immediate, length > 0);
    if (ImmediateData.has(immediate, ImmediateData.NOTICE)) {
      if (notice.read(buffer.clear(), offset, length).isFromSender()) {
        receiver.onRendezvous(notice);
      } else {
        transmitter.sender.onRendezvous(notice);
      }
    } else if (length > 0 && receiver.isBusy()) {
      throw new ProtocolException("it sent other bytes in the middle of a transfer");
    } else if (length > 0) {
      handler.onBytes(buffer, offset, length);
    }
  }

  /**
   * The peer hears that a transfer is over before its bytes are checked, and can start the next.
   */
  public void advanceReceiver() throws IOException {
    int landed = receiver.isBusy() ? receiver.advance() : 0;
    if (landed > 0) {
      handler.onLanded(landed);
    }
  }

  /** From here on the peer can reach no memory. This end's own Reads may still be landing. */
  public void onQueuePairFailed() {
    receiver.window.destroyWindow();
    transmitter.sender.window.destroyWindow();
    queue.markEnd();
  }

  public void onQueuePairDestroyed() {
    queue.ring.releaseAll();
    receiver.letGo();
    transmitter.sender.window.letGo();
  }
}
