package org.cuttle.internal.session;

import static java.util.Objects.requireNonNull;

import java.util.zip.CRC32C;
import org.agrona.collections.MutableInteger;
import org.cuttle.internal.budget.SendShare;
import org.cuttle.internal.buffer.Block;
import org.cuttle.transport.Loan;
import org.jspecify.annotations.Nullable;

/**
 * A place in a send queue: a run of small messages, which leave in bundles, or one message with a
 * frame of its own.
 */
final class Entry implements Loan {
  @Nullable Entry next;

  /** What its blocks count against. */
  @Nullable SendShare share;

  @Nullable Block frames;
  int start;
  int end;

  boolean run;
  boolean runHasData;

  @Nullable Object tracker;
  long deadlineNanos;

  /** Whether it is a request with a frame of its own. If so, the next two are set. */
  boolean isRequest;

  long requestId;
  long replyDeadlineNanos;

  /** The message's data length, wherever the data lies. 0 in a run. */
  int messageDataBytes;

  int messageFrontBytes;
  @Nullable Block data;
  int dataOffset;
  boolean fragmented;

  /** Its first frame has left, but CANCEL follows in place of its data. */
  boolean cancelled;

  /** The data is checksummed as its fragments leave, while they are in cache. */
  final CRC32C running = new CRC32C();

  int checksummedBytes;
  int checksum;

  /** How many of its fragments a link is still reading. It is not retired until that is 0. */
  int loans;

  /** The count of all its stream's loans. */
  @Nullable MutableInteger streamLoans;

  @Override
  public void retain() {
    loans++;
    requireNonNull(streamLoans).increment();
  }

  @Override
  public void release() {
    assert loans > 0;
    loans--;
    requireNonNull(streamLoans).decrement();
  }

  Block frames() {
    return requireNonNull(frames);
  }

  int frameBytes() {
    return end - start;
  }

  boolean hasDataInFrames() {
    return run ? runHasData : (data == null && !cancelled && messageDataBytes > 0);
  }

  int streamBytes() {
    return frameBytes() + (cancelled ? Session.CANCEL_BYTES : data == null ? 0 : messageDataBytes);
  }

  /** Takes over a reference to the block for its frames, and releases the one that it had. */
  void setFrames(@Nullable Block block) {
    frames = replace(frames, block);
  }

  void setData(@Nullable Block block) {
    data = replace(data, block);
  }

  void clear() {
    assert loans == 0 : "a device may still be reading it";
    streamLoans = null;
    setFrames(null);
    setData(null);
    cancelled = false;
    next = null;
    tracker = null;
  }

  private @Nullable Block replace(@Nullable Block old, @Nullable Block block) {
    if (block != null) {
      requireNonNull(share).onQueued(block);
    }
    if (old != null) {
      requireNonNull(share).onDequeued(old);
      old.release();
    }
    return block;
  }
}
