package org.cuttle;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.BiConsumer;
import org.cuttle.buffer.Block;
import org.cuttle.buffer.Span;
import org.cuttle.frame.Checksum;
import org.cuttle.frame.Header;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Parcel;

/**
 * Sends one message on many connections, with its data held once and checksummed once. Any thread.
 */
final class FanOut {
  private FanOut() {}

  static List<SendResult> send(
      Engine engine,
      List<Connection> recipients,
      Envelope envelope,
      BiConsumer<Connection, Fate> fates) {
    Parcel message = envelope.seal(Header.MESSAGE, envelope.priority().stream(false), fates);
    for (Connection recipient : recipients) {
      if (recipient.station.engine != engine) {
        throw new IllegalArgumentException(recipient + " is another messenger's connection");
      }
      recipient.outbox.checkSize(message);
    }
    Block held =
        hold(engine, message, recipients.stream().allMatch(each -> each.transport().isPresent()));
    try {
      long timeoutNanos = message.deadlineNanos;
      List<SendResult> results = new ArrayList<>(recipients.size());
      for (Connection recipient : recipients) {
        message.tracker = (Receipt) fate -> fates.accept(recipient, fate);
        message.deadlineNanos = timeoutNanos;
        results.add(recipient.outbox.offerChecked(message));
      }
      return Collections.unmodifiableList(results);
    } finally {
      held.release();
    }
  }

  /** Puts the data in a block if it is not in one, and returns that with a reference. */
  private static Block hold(Engine engine, Parcel message, boolean leavingSoon) {
    Span data = message.data;
    Block block = data.block();
    if (block != null) {
      block.retain();
    } else {
      int copied = data.bytesCopied();
      block = take(engine, message, leavingSoon);
      try {
        data.moveTo(block);
      } catch (RuntimeException | InternalError sourceIsGone) {
        block.release();
        throw sourceIsGone;
      }
      engine.sharedCounters.addShared(Counter.BYTES_COPIED, copied);
    }
    if (!data.isChecksummed()) {
      data.setChecksum(new Checksum().of(block.bytes().duplicate(), data.offset(), data.length()));
    }
    return block;
  }

  /** Either kind is memory that an RDMA device reads in place, for every recipient. */
  private static Block take(Engine engine, Parcel message, boolean leavingSoon) {
    boolean fits = message.streamBytes() <= engine.settings.chunkSize;
    Block chunk = fits && leavingSoon ? engine.sendChunks.takeUnlessShort() : null;
    return chunk != null
        ? chunk
        : fits
            ? engine.allocator.take(message.data.length())
            : engine.allocator.takeBulk(message.data.length());
  }
}
