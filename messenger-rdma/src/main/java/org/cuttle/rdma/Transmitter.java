package org.cuttle.rdma;

import java.io.IOException;
import org.cuttle.memory.Cluster;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * Turns a link's pieces into sends, and posts each batch with one doorbell. Bytes in the send
 * Cluster go as they are, small sends go inline, and the rest is copied into a chunk. Owned by its
 * worker.
 */
final class Transmitter {
  private final DeviceQueues device;
  private final Cluster cluster;
  private final SendBatch batch;
  private final Verbs.QueuePair queuePair;
  private final SendRing ring;
  private final Credits credits;
  private final LinkHandler counters;
  private int peerSlot;
  private int maxSendBytes;

  /** Set by {@link #plan}: whether the planned send has bytes outside the send Cluster. */
  private boolean planNeedsCopy;

  Transmitter(
      DeviceQueues device,
      Verbs.QueuePair queuePair,
      Credits credits,
      int slot,
      LinkHandler counters) {
    this.counters = counters;
    this.device = device;
    this.cluster = device.driver.memory.send();
    this.batch = device.driver.batch;
    this.queuePair = queuePair;
    this.ring = new SendRing(cluster, device.trace, slot);
    this.credits = credits;
  }

  void onOffer(Offer peer) {
    peerSlot = peer.slot();
    maxSendBytes = Math.min(peer.bufferBytes(), cluster.chunkSize());
  }

  SendRing ring() {
    return ring;
  }

  /**
   * Posts what it can, and returns why it stopped short, if it did. Only with {@code mayTakeChunks}
   * does it copy into new chunks.
   */
  @Nullable Counter write(Pieces pieces, boolean mayTakeChunks) throws IOException {
    batch.clear();
    Counter stop = null;
    while (pieces.count() > 0 && (stop = addSend(pieces, mayTakeChunks)) == null) {
      if (batch.count() == SendBatch.CAPACITY) {
        post();
      }
    }
    post();
    return stop;
  }

  /** Sends whatever the credits have to say that no data has carried. */
  void sendControl() throws IOException {
    batch.clear();
    for (int stamp;
        ring.hasRoomForControl() && (stamp = credits.stampControl()) != Credits.NOTHING_TO_SAY; ) {
      batch.addSend(ring.begin());
      seal(stamp);
    }
    post();
  }

  /** After a move to error: posts a request whose flush shows that all before it are flushed. */
  void markEnd() {
    if (!ring.isIdle()) {
      batch.clear();
      batch.addSend(ring.begin());
      batch.addFlag(Abi.IBV_SEND_SIGNALED);
      ring.signal();
      ring.cancel(1 - ringDoorbell());
    }
  }

  private @Nullable Counter addSend(Pieces pieces, boolean mayTakeChunks) {
    if (credits.available() == 0) {
      credits.onStarved();
      return Counter.STOPS_NO_CREDIT;
    }
    if (!ring.hasRoomForData()) {
      return Counter.STOPS_RING_FULL;
    }
    int bytes = plan(pieces);
    boolean inline = bytes <= queuePair.maxInlineBytes();
    long staging = Cluster.NONE;
    if (planNeedsCopy
        && !inline
        && (!mayTakeChunks || (staging = cluster.take()) == Cluster.NONE)) {
      return Counter.STOPS_NO_CHUNKS;
    }
    batch.addSend(ring.begin());
    if (inline) {
      batch.addFlag(Abi.IBV_SEND_INLINE);
    }
    long stagedTo = 0;
    if (staging != Cluster.NONE) {
      ring.hold(staging);
      stagedTo = cluster.address(staging);
    }
    for (int left = bytes, length; left > 0; left -= length) {
      length = Math.min(left, pieces.length(0));
      long address = pieces.address(0);
      if (!inline && !cluster.owns(address)) {
        int at = (int) (stagedTo - cluster.base());
        device.driver.sendView.put(at, pieces.select(0), pieces.offset(0), length);
        address = stagedTo;
        stagedTo += length;
      } else if (!inline) {
        holdChunkAt(address);
      }
      batch.addPiece(address, length, device.sendKey);
      pieces.consume(length);
    }
    seal(credits.stampData(pieces.count() > 0));
    return null;
  }

  /** Lent bytes may lie in a chunk that their owner has wrongly let go. That harms only them. */
  private void holdChunkAt(long address) {
    long handle = cluster.handleAt(address);
    if (handle != Cluster.NONE) {
      cluster.retain(handle);
      ring.hold(handle);
    }
  }

  /** Returns the length of the next send. It splits no frame that would fit a send of its own. */
  private int plan(Pieces pieces) {
    planNeedsCopy = false;
    int bytes = 0;
    int count = Math.min(pieces.count(), SendBatch.MAX_PIECES);
    for (int i = 0; i < count && bytes < maxSendBytes; i++) {
      boolean pair = pieces.joinsNext(i) && i + 1 < pieces.count();
      int unit = pieces.length(i) + (pair ? pieces.length(i + 1) : 0);
      boolean wouldSplit = unit > maxSendBytes - bytes || (pair && i + 1 == count);
      if (bytes > 0 && wouldSplit && unit <= maxSendBytes) {
        break;
      }
      bytes += Math.min(pieces.length(i), maxSendBytes - bytes);
      planNeedsCopy |= !cluster.owns(pieces.address(i));
    }
    return bytes;
  }

  private void seal(int stamp) {
    batch.setImmediate(stamp | peerSlot);
    if (ring.signals(false)) {
      batch.addFlag(Abi.IBV_SEND_SIGNALED);
    }
  }

  private void post() throws IOException {
    if (batch.count() == 0) {
      return;
    }
    if (ring.signals(true)) {
      batch.addFlag(Abi.IBV_SEND_SIGNALED);
    }
    int refused = batch.count() - ringDoorbell();
    batch.clear();
    if (refused > 0) {
      ring.cancel(refused);
      throw new IOException("the RDMA device refused " + refused + " work requests");
    }
  }

  private int ringDoorbell() {
    boolean traced = WorkTrace.isOn();
    int signalled = 0;
    for (int i = 0; i < batch.count(); i++) {
      signalled += batch.isSignalled(i) ? 1 : 0;
      if (traced) {
        device.trace.posted(
            ring.numberOf(batch.id(i)),
            WorkTrace.SEND,
            batch.length(i),
            batch.count(),
            batch.isSignalled(i));
      }
    }
    counters.count(Counter.DOORBELLS, 1);
    counters.count(Counter.WORK_REQUESTS, batch.count());
    counters.count(Counter.SIGNALLED_REQUESTS, signalled);
    return queuePair.post(batch);
  }
}
