package org.cuttle.internal.runtime;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import org.cuttle.internal.budget.SendShare;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.session.MessageDescriptor;
import org.jspecify.annotations.Nullable;

/**
 * A reusable slot of a {@link HandoffQueue}, which holds one message or one task. Each of its cache
 * lines must cross between two processors, so it has flat fields and no descriptor of its own.
 */
public final class Handoff implements Runnable {
  /** Takes a message once it has reached the worker. */
  public interface Taker {
    void takeOver(MessageDescriptor message, int epoch, int copiedBytes);
  }

  /** A message of up to this size travels in the slot itself, and a larger one in blocks. */
  private static final int INLINE_BYTES = 256;

  /** The worker's one descriptor for all slots. */
  private final MessageDescriptor arrived;

  private final ByteBuffer inline = ByteBuffer.allocate(INLINE_BYTES).order(LITTLE_ENDIAN);
  private @Nullable Taker taker;

  /** The message's tracker, or with no taker a task. */
  private @Nullable Object attachment;

  private @Nullable Block front;
  private @Nullable Block data;
  private @Nullable SendShare share;
  private byte kind;
  private byte stream;
  private boolean hasContext;
  private boolean copied;
  private boolean checksummed;
  private int type;
  private int epoch;
  private int checksum;
  private int frontOffset;
  private int frontLength;
  private int dataOffset;
  private int dataLength;
  private long requestId;
  private long deadlineNanos;
  private long replyTimeoutNanos;
  private long replyDeadlineNanos;

  Handoff(MessageDescriptor arrived) {
    this.arrived = arrived;
  }

  /** Returns whether a message's front can travel in the slot itself. */
  static boolean fitsFront(MessageDescriptor message) {
    return message.front.length() <= INLINE_BYTES;
  }

  /** Returns whether its data can too. Data that could be shared is never copied. */
  static boolean fitsData(MessageDescriptor message) {
    return message.data.length() <= Math.max(0, INLINE_BYTES - message.front.length())
        && message.data.block() == null
        && !message.data.isFile();
  }

  static void release(@Nullable Block block) {
    if (block != null) {
      block.release();
    }
  }

  void setTask(Runnable task) {
    attachment = task;
  }

  /**
   * Takes over the references to {@code front} and {@code data}, which hold whatever does not fit
   * the slot. If it throws, the slot stays empty.
   */
  void fill(
      Taker taker,
      MessageDescriptor source,
      int epoch,
      @Nullable SendShare share,
      @Nullable Block front,
      @Nullable Block data) {
    assert this.taker == null && attachment == null : "the slot is in use";
    frontLength = source.front.length();
    dataLength = source.data.length();
    frontOffset = place(source.front, front, 0);
    dataOffset = place(source.data, data, front == null ? frontLength : 0);
    copied = source.data.block() == null && source.data.bytesCopied() > 0;
    checksummed = source.data.isChecksummed();
    checksum = source.data.checksum();
    kind = (byte) source.kind;
    stream = (byte) source.stream;
    hasContext = source.hasContext;
    type = source.type;
    requestId = source.requestId;
    deadlineNanos = source.deadlineNanos;
    replyTimeoutNanos = source.replyTimeoutNanos;
    replyDeadlineNanos = source.replyDeadlineNanos;
    // Large data is counted from now on, so that other senders see it before the worker has it.
    if (share != null && data != null && dataLength >= Allocator.DEFAULT_BULK_BYTES) {
      this.share = share;
      share.onQueued(data);
    }
    this.front = front;
    this.data = data;
    this.epoch = epoch;
    this.attachment = source.tracker;
    this.taker = taker;
  }

  @Override
  public void run() {
    try {
      if (taker != null) {
        taker.takeOver(describe(), epoch, copied ? dataLength : 0);
      } else if (attachment != null) {
        ((Runnable) attachment).run();
      }
    } finally {
      if (front != null || data != null) {
        releaseBlocks();
      }
      arrived.tracker = null;
      taker = null;
      attachment = null;
    }
  }

  /** Copies bytes into the slot unless they are in a block, and returns where they start. */
  private int place(Span bytes, @Nullable Block block, int inlineAt) {
    if (block != null) {
      return bytes.sharedOffset();
    }
    bytes.copyTo(inline, inlineAt);
    return inlineAt;
  }

  private MessageDescriptor describe() {
    MessageDescriptor message = arrived;
    message.kind = kind & 0xFF;
    message.stream = stream;
    message.hasContext = hasContext;
    message.type = type;
    message.requestId = requestId;
    message.deadlineNanos = deadlineNanos;
    message.replyTimeoutNanos = replyTimeoutNanos;
    message.replyDeadlineNanos = replyDeadlineNanos;
    message.tracker = attachment;
    message.front.set(front == null ? inline : front.bytes(), frontOffset, frontLength);
    // Hiding a small copy's block makes the send queue pack its bytes, which takes far less memory.
    if (data == null || (copied && dataLength <= Bundle.MAX_MESSAGE_BYTES)) {
      message.data.set(data == null ? inline : data.bytes(), dataOffset, dataLength);
    } else {
      message.data.set(data, dataOffset, dataLength);
    }
    if (checksummed) {
      message.data.setChecksum(checksum);
    }
    return message;
  }

  private void releaseBlocks() {
    if (share != null && data != null) {
      share.onDequeued(data);
    }
    release(front);
    release(data);
    arrived.clear();
    share = null;
    front = null;
    data = null;
  }
}
