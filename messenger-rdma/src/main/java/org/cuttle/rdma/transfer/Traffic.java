package org.cuttle.rdma.transfer;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.credit.Credits;
import org.cuttle.rdma.queue.BounceBuffer;
import org.cuttle.rdma.queue.QueueContext;
import org.cuttle.rdma.queue.WorkQueue;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.wire.ConnectParameters;
import org.cuttle.rdma.wire.ImmediateData;
import org.cuttle.rdma.wire.RendezvousMessage;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * Holds and coordinates everything that moves bytes over one queue pair, in both directions:
 * ordinary sends, one-sided transfers of large messages, and access to published regions. Only its
 * worker may use it.
 */
public final class Traffic {
  public final WorkQueue queue;

  private final QueueContext context;
  private final int slot;
  private final LinkHandler handler;
  private final BounceBuffer bounce;
  private final Transmitter transmitter;
  private final RendezvousSender sender;
  private final RendezvousReceiver receiver;
  private final ReadSlots reads = new ReadSlots();
  public final RegionAccess regions;
  private final RendezvousMessage notice = new RendezvousMessage();
  private @Nullable ConnectParameters own;

  public Traffic(
      QueueContext context,
      MemoryWindowPool memoryWindows,
      Verbs.QueuePair queuePair,
      Credits credits,
      int slot,
      LinkHandler handler,
      Runnable requestAdvance) {
    this.context = context;
    this.slot = slot;
    this.handler = handler;
    this.queue = new WorkQueue(context, queuePair, credits, slot, handler);
    this.bounce = new BounceBuffer(context, queue);
    this.sender = new RendezvousSender(context, memoryWindows, queue, bounce);
    this.receiver = new RendezvousReceiver(context, memoryWindows, queue, reads, handler);
    this.regions =
        new RegionAccess(context.registration(), memoryWindows, queue, reads, requestAdvance);
    this.transmitter = new Transmitter(context, queue, bounce, sender, queuePair.number());
  }

  /** Returns this end's terms. An acceptor's are within the dialler's {@code request}. */
  public ConnectParameters parameters(int workerHint, @Nullable ConnectParameters request) {
    DeviceRegistration device = context.registration();
    int reads =
        Math.min(
            Math.min(device.domain.maxReads(), ConnectParameters.MAX_READS),
            request == null ? ConnectParameters.MAX_READS : request.reads());
    int flags =
        (queue.maxInlineBytes() >= RendezvousMessage.BYTES ? ConnectParameters.NOTICES : 0)
            | (device.hasMemoryWindows() ? ConnectParameters.MEMORY_WINDOWS : 0);
    own =
        new ConnectParameters(
            workerHint, slot, context.memory().receive().chunkSize(), reads, flags);
    return own;
  }

  public void agree(ConnectParameters peer) {
    int maxSendBytes = Math.min(peer.bufferBytes(), context.memory().send().chunkSize());
    queue.onAgreed(requireNonNull(own), peer);
    transmitter.setMaxSendBytes(maxSendBytes);
    sender.onAgreed(own, peer, maxSendBytes);
    receiver.onAgreed(own);
    reads.setSize(Math.min(own.reads(), peer.reads()));
  }

  /** Posts what it can of the link's bytes. */
  public void write(Pieces pieces, boolean mayTakeChunks) throws IOException {
    bounce.hasTurn = mayTakeChunks;
    mayWrite();
    transmitter.write(pieces);
  }

  /** Returns whether a write would get anywhere. */
  public boolean mayWrite() {
    return transmitter.review(hasTransfers());
  }

  /** Returns whether it has wanted a send chunk in vain since {@link #onChunksFree}. */
  public boolean needsChunks() {
    return bounce.starved;
  }

  public void onChunksFree() {
    bounce.starved = false;
    transmitter.stalls.clearIf(true, Counter.STOPS_NO_CHUNKS);
  }

  public boolean hasTransfers() {
    return sender.isBusy() || receiver.isBusy() || regions.isBusy();
  }

  public boolean awaitsRegistration() {
    return sender.awaitsRegistration()
        || receiver.awaitsRegistration()
        || regions.awaitsRegistration();
  }

  public void onReceive(int immediate, ByteBuffer buffer, int offset, int length)
      throws ProtocolException {
    queue.credits.onReceive(immediate, length > 0);
    if (ImmediateData.has(immediate, ImmediateData.NOTICE)) {
      notice.invalidated = false;
      onNotice(buffer, offset, length);
    } else if (length > 0) {
      handler.onBytes(buffer, offset, length);
    }
  }

  /** Takes a send that has shut the memory window with {@code key}. Only a notice may do that. */
  public void onInvalidated(int key, int immediate, ByteBuffer buffer, int offset, int length)
      throws ProtocolException {
    if (!ImmediateData.has(immediate, ImmediateData.NOTICE)) {
      throw new ProtocolException("it shut a memory window with no notice");
    }
    queue.credits.onReceive(immediate, true);
    notice.invalidated = true;
    notice.invalidatedKey = key;
    onNotice(buffer, offset, length);
  }

  /** Moves the incoming transfers on, and the slices of batches. It may call the handler. */
  public void advanceReceiver() throws IOException {
    regions.retire();
    reads.setContested(receiver.isBusy() && regions.isBusy());
    if (receiver.isBusy()) {
      receiver.advance();
    }
    regions.post();
  }

  /** Moves the outgoing transfers on. Returns whether that gave back any loan. */
  public boolean advanceSender(boolean mayTakeChunks) throws IOException {
    bounce.hasTurn = mayTakeChunks;
    return sender.isBusy() && sender.advance();
  }

  public void onQueuePairFailed() {
    receiver.onQueuePairFailed();
    sender.onQueuePairFailed();
    regions.onQueuePairFailed();
    queue.markEnd();
  }

  public void onQueuePairDestroyed() {
    queue.ring.releaseAll();
    receiver.onQueuePairDestroyed();
    sender.onQueuePairDestroyed();
    regions.onQueuePairDestroyed();
  }

  private void onNotice(ByteBuffer buffer, int offset, int length) throws ProtocolException {
    if (notice.read(buffer.clear(), offset, length).isFromSender()) {
      receiver.onNotice(notice, offset + RendezvousMessage.BYTES);
    } else {
      sender.onNotice(notice);
    }
  }
}
