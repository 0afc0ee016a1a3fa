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

/** A reusable slot of a {@link HandoffQueue}, which holds one message or one task. */
public final class Handoff implements Runnable {
  /** Takes a message once it has reached the worker. */
  public interface Taker {
    void takeOver(MessageDescriptor message, int epoch, int copiedBytes);
  }

  /** A message of up to this size travels in the slot itself, and a larger one in blocks. */
  private static final int INLINE_BYTES = 256;

  private final MessageDescriptor message = new MessageDescriptor();
  private final ByteBuffer inline = ByteBuffer.allocate(INLINE_BYTES).order(LITTLE_ENDIAN);
  private @Nullable Taker taker;
  private @Nullable Runnable task;
  private @Nullable Block front;
  private @Nullable Block data;
  private @Nullable SendShare share;
  private int bytesCopied;
  private int epoch;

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
    this.task = task;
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
    assert this.taker == null && task == null : "the slot is in use";
    int length = source.data.length();
    place(source.front, message.front, front, 0);
    place(source.data, message.data, data, front == null ? source.front.length() : 0);
    bytesCopied = source.data.block() == null ? source.data.bytesCopied() : 0;
    if (data != null && bytesCopied > 0 && length <= Bundle.MAX_MESSAGE_BYTES) {
      // Hiding the block makes the send queue pack these bytes, which takes far less memory.
      message.data.set(data.bytes(), 0, length);
    }
    message.data.takeChecksumOf(source.data);
    message.describeAs(source);
    // Large data is counted from now on, so that other senders see it before the worker has it.
    if (share != null && data != null && length >= Allocator.BULK_BYTES) {
      this.share = share;
      share.onQueued(data);
    }
    this.front = front;
    this.data = data;
    this.epoch = epoch;
    this.taker = taker;
  }

  @Override
  public void run() {
    try {
      if (taker != null) {
        taker.takeOver(message, epoch, bytesCopied);
      } else if (task != null) {
        task.run();
      }
    } finally {
      if (front != null || data != null) {
        releaseBlocks();
      }
      message.tracker = null;
      taker = null;
      task = null;
    }
  }

  private void place(Span from, Span to, @Nullable Block block, int inlineAt) {
    if (block == null) {
      from.copyTo(inline, inlineAt);
      to.set(inline, inlineAt, from.length());
    } else {
      to.set(block, from.sharedOffset(), from.length());
    }
  }

  private void releaseBlocks() {
    if (share != null && data != null) {
      share.onDequeued(data);
    }
    release(front);
    release(data);
    message.clear();
    share = null;
    front = null;
    data = null;
  }
}
