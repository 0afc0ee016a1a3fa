package org.cuttle.rdma.transfer;

import java.io.IOException;
import org.cuttle.memory.Cluster;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.queue.BounceBuffer;
import org.cuttle.rdma.queue.Operation;
import org.cuttle.rdma.queue.QueueContext;
import org.cuttle.rdma.queue.StallReasons;
import org.cuttle.rdma.queue.WorkQueue;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.wire.ConnectParameters;
import org.cuttle.transport.Pieces;

/**
 * Turns a link's pieces into work requests. Bytes in the send Cluster go as they are, small sends
 * go inline, bulk data goes one-sided, and the rest is copied into a chunk. Only its worker may use
 * it.
 */
public final class Transmitter {
  /** A queue that ran out of credits waits for this many, as long as it has work in flight. */
  private static final int CREDIT_LOW_MARK = 16;

  public final StallReasons stalls;
  final RendezvousSender sender;

  private final Cluster cluster;
  private final int sendKey;
  private final WorkQueue queue;
  private final BounceBuffer bounce;
  private int maxSendBytes;

  /** Set by {@link #plan}: whether the planned send has bytes outside the send Cluster. */
  private boolean planNeedsCopy;

  Transmitter(QueueContext context, WorkQueue queue, int queuePair) {
    this.cluster = context.memory().send();
    this.sendKey = context.registration().send().localKey();
    this.queue = queue;
    this.bounce = new BounceBuffer(context, queue);
    this.stalls = new StallReasons(queue.counters, queuePair);
    this.sender = new RendezvousSender(context, queue, bounce, stalls);
  }

  void onAgreed(ConnectParameters own, ConnectParameters peer) {
    maxSendBytes = Math.min(peer.bufferBytes(), cluster.chunkSize());
    sender.onAgreed(own, peer);
  }

  /** Posts what it can. If pieces remain, {@link #stalls} says why. */
  public void write(Pieces pieces, boolean mayTakeChunks) throws IOException {
    bounce.hasTurn = mayTakeChunks;
    try {
      while (pieces.count() > 0 && !stalls.any()) {
        boolean full = stalls.stopIf(!queue.makeRoom(), Counter.STOPS_RING_FULL);
        boolean hasNoCredit =
            stalls.stopIf(!sender.needsNoCredit() && !queue.hasCredit(), Counter.STOPS_NO_CREDIT);
        if (full || hasNoCredit) {
          break;
        }
        if (pieces.isBulk(0)) {
          sender.step(pieces);
        } else {
          addSend(pieces);
        }
      }
    } finally {
      queue.post();
    }
  }

  /**
   * Clears each reason to stall that no longer holds, except a lack of chunks, for which links take
   * turns. Returns whether none is left.
   */
  public boolean review() {
    int credits = queue.credits.available();
    stalls.clearIf(queue.ring.isAtLowMark(), Counter.STOPS_RING_FULL);
    stalls.clearIf(
        credits >= (queue.ring.awaitsCompletion() ? CREDIT_LOW_MARK : 1), Counter.STOPS_NO_CREDIT);
    stalls.clearIf(!sender.isWaiting(), Counter.STOPS_TRANSFER);
    return !stalls.any();
  }

  private void addSend(Pieces pieces) {
    int bytes = plan(pieces);
    boolean inline = bytes <= queue.maxInlineBytes();
    if (stalls.stopIf(planNeedsCopy && !inline && !bounce.take(), Counter.STOPS_NO_CHUNKS)) {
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
        address = bounce.copy(pieces, 0, length);
      } else if (!inline) {
        holdChunkAt(address);
      }
      batch.addPiece(address, length, sendKey);
      pieces.consume(length);
    }
    queue.finishSend(queue.credits.spendForData(pieces.count() > 0));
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
