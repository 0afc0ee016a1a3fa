package org.cuttle.internal.connection;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.BiConsumer;
import org.cuttle.Connection;
import org.cuttle.Fate;
import org.cuttle.Receipt;
import org.cuttle.SendResult;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.ChunkAllocator;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.metrics.Counter;

/**
 * Sends one message on many connections, with its data held once and checksummed once. Any thread
 * may call it.
 */
public final class FanOut {
  private final Allocator pool;
  private final ChunkAllocator sendChunks;
  private final Counters counters;

  public FanOut(Allocator pool, ChunkAllocator sendChunks, Counters counters) {
    this.pool = pool;
    this.sendChunks = sendChunks;
    this.counters = counters;
  }

  public List<SendResult> send(
      List<AsyncConnection> recipients,
      MessageDescriptor source,
      BiConsumer<Connection, Fate> fates) {
    MessageDescriptor message = new MessageDescriptor().set(source);
    // With a tracker the message has a full header, which must fit the chunk too.
    message.tracker = fates;
    recipients.forEach(each -> each.outbox.checkSize(message));
    Block held = hold(message, recipients.stream().allMatch(each -> each.transport().isPresent()));
    try {
      List<SendResult> results = new ArrayList<>(recipients.size());
      boolean anyHasIt = false;
      for (AsyncConnection recipient : recipients) {
        message.tracker = (Receipt) fate -> fates.accept(recipient, fate);
        results.add(offer(recipient, message, anyHasIt));
        anyHasIt |= results.getLast() == SendResult.ACCEPTED;
      }
      return Collections.unmodifiableList(results);
    } finally {
      held.release();
    }
  }

  /**
   * Once a recipient has the message the caller must get the results, so from then on a process
   * that is out of memory pushes back and does not throw.
   */
  private static SendResult offer(
      AsyncConnection recipient, MessageDescriptor message, boolean anyHasIt) {
    try {
      return recipient.outbox.offerChecked(message);
    } catch (OutOfMemoryError e) {
      if (!anyHasIt) {
        throw e;
      }
      return SendResult.BACK_PRESSURED;
    }
  }

  /**
   * Puts the data in a block if it is not in one, and checksums it. Returns the block, with a
   * reference for the caller.
   */
  private Block hold(MessageDescriptor message, boolean leavingSoon) {
    Span data = message.data;
    Block block = data.block();
    if (block != null) {
      block.retain();
    } else if (data.mayBeShared()) {
      counters.addFromAnyThread(Counter.BYTES_COPIED, data.bytesCopiedUnlessShared());
      block = data.shareOrCopy(pool);
      data.pointAt(block);
    } else {
      int copied = data.bytesCopied();
      block = take(message, leavingSoon);
      try {
        data.moveTo(block);
      } catch (RuntimeException | InternalError sourceIsGone) {
        block.release();
        throw sourceIsGone;
      }
      counters.addFromAnyThread(Counter.BYTES_COPIED, copied);
    }
    if (!data.isChecksummed()) {
      data.setChecksum(Checksum.of(block, data.offset(), data.length()));
    }
    return block;
  }

  /**
   * Prefers a send chunk or a bulk block, since an RDMA device reads those in place for every
   * recipient.
   */
  private Block take(MessageDescriptor message, boolean leavingSoon) {
    boolean fits = message.circuitBytes() <= sendChunks.cluster().chunkSize();
    Block chunk = fits && leavingSoon ? sendChunks.takeUnlessShort() : null;
    return chunk != null
        ? chunk
        : fits ? pool.take(message.data.length()) : pool.takeBulk(message.data.length());
  }
}
