package org.cuttle.rdma;

import java.io.IOException;
import org.cuttle.memory.Cluster;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.transport.Pieces;

/**
 * Turns a link's pieces into work requests. Bytes in the send Cluster go as they are, small sends
 * go inline, bulk data goes one-sided, and the rest is copied into a chunk. Owned by its worker.
 */
final class Transmitter {
  /** A queue that ran out of credits waits for this many, as long as it has work in flight. */
  private static final int CREDIT_LOW_MARK = 16;

  final Stops stops;
  final Outbound outbound;

  private final Cluster cluster;
  private final int sendKey;
  private final WorkQueue queue;
  private final Staging staging;
  private int maxSendBytes;

  /** Set by {@link #plan}: whether the planned send has bytes outside the send Cluster. */
  private boolean planNeedsCopy;

  Transmitter(DeviceQueues device, WorkQueue queue, int queuePair) {
    this.cluster = device.driver.memory.send();
    this.sendKey = device.registration.send.localKey();
    this.queue = queue;
    this.staging = new Staging(device.driver, queue);
    this.stops = new Stops(queue.counters, queuePair);
    this.outbound = new Outbound(device, queue, staging, stops);
  }

  void onAgreed(Offer own, Offer peer) {
    maxSendBytes = Math.min(peer.bufferBytes(), cluster.chunkSize());
    outbound.onAgreed(own, peer);
  }

  /** Posts what it can. If pieces remain, {@link #stops} says why. */
  void write(Pieces pieces, boolean mayTakeChunks) throws IOException {
    staging.hasTurn = mayTakeChunks;
    try {
      while (pieces.count() > 0 && !stops.any()) {
        boolean full = stops.stopIf(!queue.makeRoom(), Counter.STOPS_RING_FULL);
        boolean broke =
            stops.stopIf(!outbound.needsNoCredit() && !queue.hasCredit(), Counter.STOPS_NO_CREDIT);
        if (full || broke) {
          break;
        }
        if (pieces.isBulk(0)) {
          outbound.step(pieces);
        } else {
          addSend(pieces);
        }
      }
    } finally {
      queue.post();
    }
  }

  /** Drops the reasons that have gone, but for want of chunks. Returns whether none is left. */
  boolean review() {
    int credits = queue.credits.available();
    stops.clearIf(queue.ring.isAtLowMark(), Counter.STOPS_RING_FULL);
    stops.clearIf(
        credits >= (queue.ring.awaitsCompletion() ? CREDIT_LOW_MARK : 1), Counter.STOPS_NO_CREDIT);
    stops.clearIf(!outbound.isWaiting(), Counter.STOPS_TRANSFER);
    return !stops.any();
  }

  private void addSend(Pieces pieces) {
    int bytes = plan(pieces);
    boolean inline = bytes <= queue.maxInlineBytes();
    if (stops.stopIf(planNeedsCopy && !inline && !staging.take(), Counter.STOPS_NO_CHUNKS)) {
      return;
    }
    SendBatch batch = queue.begin(Operation.SEND);
    if (inline) {
      batch.addFlag(Abi.IBV_SEND_INLINE);
    }
    for (int left = bytes, length; left > 0; left -= length) {
      length = Math.min(left, pieces.length(0));
      long address = pieces.address(0);
      if (!inline && !cluster.owns(address)) {
        address = staging.copy(pieces, 0, length);
      } else if (!inline) {
        holdChunkAt(address);
      }
      batch.addPiece(address, length, sendKey);
      pieces.consume(length);
    }
    queue.stamp(queue.credits.stampData(pieces.count() > 0));
  }

  /** Lent bytes may lie in a chunk that their owner has wrongly let go. That harms only them. */
  private void holdChunkAt(long address) {
    long handle = cluster.handleAt(address);
    if (handle != Cluster.NONE) {
      cluster.retain(handle);
      queue.ring.hold(handle);
    }
  }

  /** Returns the length of the next send. It splits no frame that would fit a send of its own. */
  private int plan(Pieces pieces) {
    planNeedsCopy = false;
    int bytes = 0;
    int count = Math.min(pieces.count(), SendBatch.MAX_PIECES);
    for (int i = 0; i < count && bytes < maxSendBytes && !pieces.isBulk(i); i++) {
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
}
