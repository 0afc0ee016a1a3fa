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
import org.cuttle.transport.Pieces;

/**
 * Turns the pieces that are written to a link into work requests. A small send goes inline, in the
 * work request itself. Larger sends are read in place by the device if their bytes lie in the send
 * Cluster. Bulk data goes by a one-sided transfer. Any other bytes are first copied into a send
 * chunk. Only its worker may use it.
 */
final class Transmitter {
  /** A queue that ran out of credits waits for this many, as long as it has work in flight. */
  private static final int CREDIT_LOW_MARK = 16;

  final StallReasons stalls;

  private final RendezvousSender sender;

  private final Cluster cluster;
  private final int sendKey;
  private final WorkQueue queue;
  private final BounceBuffer bounce;
  private int maxSendBytes;

  /** Set by {@link #plan}: whether the planned send has bytes outside the send Cluster. */
  private boolean planNeedsCopy;

  Transmitter(
      QueueContext context,
      WorkQueue queue,
      BounceBuffer bounce,
      RendezvousSender sender,
      int queuePair) {
    this.cluster = context.memory().send();
    this.sendKey = context.registration().send.localKey();
    this.queue = queue;
    this.bounce = bounce;
    this.sender = sender;
    this.stalls = new StallReasons(queue.counters, queuePair);
  }

  void setMaxSendBytes(int bytes) {
    maxSendBytes = bytes;
  }

  /** Posts what it can. If pieces remain, {@link #stalls} says why. */
  void write(Pieces pieces) throws IOException {
    try {
      while (pieces.count() > 0 && !stalls.any()) {
        boolean awaitsTransfer = sender.isFull() && pieces.isBulk(0);
        if (stalls.stopIf(awaitsTransfer, Counter.STOPS_TRANSFER)) {
          break;
        }
        boolean full = stalls.stopIf(!queue.makeRoom(), Counter.STOPS_RING_FULL);
        if (stalls.stopIf(!queue.hasCredit(), Counter.STOPS_NO_CREDIT) || full) {
          break;
        }
        if (pieces.isBulk(0)) {
          sender.begin(pieces);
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
   *
   * @param contested whether one-sided transfers are competing for slots and credits. If so, it
   *     goes on as soon as there is one of each, since the transfers would take any that it let
   *     pile up
   */
  boolean review(boolean contested) {
    stalls.clearIf(
        contested ? queue.ring.isBelowHighMark() : queue.ring.isAtLowMark(),
        Counter.STOPS_RING_FULL);
    stalls.clearIf(
        queue.credits.available()
            >= (!contested && queue.ring.awaitsCompletion() ? CREDIT_LOW_MARK : 1),
        Counter.STOPS_NO_CREDIT);
    stalls.clearIf(!sender.isFull(), Counter.STOPS_TRANSFER);
    return !stalls.any();
  }

  private void addSend(Pieces pieces) {
    int first = pieces.length(0);
    if (pieces.count() == 1 && first <= queue.maxInlineBytes() && !pieces.isData(0)) {
      // These are the messenger's own bytes in one piece, so the provider can copy them itself.
      SendBatch batch = queue.begin(Operation.SEND);
      batch.addFlag(Abi.IBV_SEND_INLINE);
      batch.addPiece(pieces.address(0), first, 0);
      pieces.consume(first);
      queue.finishSend(queue.credits.spendForData(false));
      return;
    }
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
      if (inline) {
        // The bytes are copied into one piece, because older irdma providers send only the first
        // piece of an inline request. Java's copy also fails cleanly if the bytes have been freed,
        // where the provider's would crash.
        batch.spare().put(batch.addSparePiece(length), pieces.select(0), pieces.offset(0), length);
      } else if (cluster.owns(address)) {
        holdChunkAt(address);
        batch.addPiece(address, length, sendKey);
      } else {
        batch.addPiece(bounce.copy(pieces.buffer(0), pieces.offset(0), length), length, sendKey);
        queue.counters.count(Counter.BYTES_COPIED, pieces.isData(0) ? length : 0);
      }
      pieces.consume(length);
    }
    queue.finishSend(queue.credits.spendForData(pieces.count() > 0));
  }

  /**
   * Keeps the chunk at an address until the send completes. Lent bytes may lie in a chunk that
   * their owner has wrongly released, and such a chunk is not held. That harms only those bytes.
   */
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
