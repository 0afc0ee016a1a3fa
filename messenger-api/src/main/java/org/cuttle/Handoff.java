package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import java.util.function.Supplier;
import org.cuttle.budget.SendShare;
import org.cuttle.buffer.Allocator;
import org.cuttle.buffer.Block;
import org.cuttle.buffer.Span;
import org.cuttle.frame.Bundle;
import org.cuttle.session.Parcel;
import org.jspecify.annotations.Nullable;

/** A slot of a worker's ring: a message or a task from another thread. */
final class Handoff implements Runnable {
  /** Where a message goes once it has reached the worker. */
  interface Taker {
    void takeOver(Parcel message, int epoch, int copiedBytes);
  }

  /** A message of up to this size travels in the slot itself, and a larger one in blocks. */
  private static final int INLINE_BYTES = 256;

  private final ByteBuffer inline = ByteBuffer.allocate(INLINE_BYTES).order(LITTLE_ENDIAN);
  private final Parcel opened;

  // A message is laid flat, since each cache line of a slot must cross between two processors.
  private @Nullable Taker taker;
  private @Nullable Object tracker;
  private @Nullable Block front;
  private @Nullable Block data;
  private @Nullable SendShare share;
  private long requestId;
  private long deadlineNanos;
  private int kind;
  private int stream;
  private int type;
  private int frontAt;
  private int frontLength;
  private int dataAt;
  private int dataLength;
  private int checksum;
  private boolean checksummed;
  private int bytesCopied;
  private int epoch;
  private @Nullable Runnable task;

  private Handoff(Parcel opened) {
    this.opened = opened;
  }

  /** Returns a maker of slots for one worker. They all open their messages into one parcel. */
  static Supplier<Handoff> slots() {
    Parcel opened = new Parcel();
    return () -> new Handoff(opened);
  }

  /** Returns whether a message's front can travel in the slot itself. */
  static boolean fitsFront(Parcel message) {
    return message.front.length() <= INLINE_BYTES;
  }

  /** Returns whether its data can too. Data that could be shared is never copied. */
  static boolean fitsData(Parcel message) {
    return message.data.length() <= Math.max(0, INLINE_BYTES - message.front.length())
        && message.data.block() == null
        && !message.data.isFile();
  }

  void setTask(Runnable task) {
    this.task = task;
  }

  @Override
  public void run() {
    try {
      if (taker != null) {
        taker.takeOver(open(), epoch, bytesCopied);
      } else if (task != null) {
        task.run();
      }
    } finally {
      if (share != null && data != null) {
        share.onDequeued(data);
        share = null;
      }
      release(front, data);
      opened.clear();
      front = null;
      data = null;
      taker = null;
      tracker = null;
      task = null;
    }
  }

  /**
   * Takes over the blocks, which hold whatever does not fit. If it throws, the slot stays empty.
   */
  void fill(
      Taker taker,
      Parcel message,
      int epoch,
      @Nullable SendShare share,
      @Nullable Block front,
      @Nullable Block data) {
    frontLength = message.front.length();
    dataLength = message.data.length();
    frontAt = place(message.front, front, 0);
    dataAt = place(message.data, data, front == null ? frontLength : 0);
    checksum = message.data.checksum();
    checksummed = message.data.isChecksummed();
    bytesCopied = message.data.block() == null ? message.data.bytesCopied() : 0;
    kind = message.kind;
    stream = message.stream;
    type = message.type;
    requestId = message.requestId;
    deadlineNanos = message.deadlineNanos;
    tracker = message.tracker;
    // Counted from now, so that senders who check for room before the worker has it see this one.
    if (share != null && data != null && dataLength >= Allocator.BULK_BYTES) {
      this.share = share;
      share.onQueued(data);
    }
    this.front = front;
    this.data = data;
    this.epoch = epoch;
    this.taker = taker;
  }

  private Parcel open() {
    point(opened.front, front, frontAt, frontLength);
    if (data != null && bytesCopied > 0 && dataLength <= Bundle.MAX_MESSAGE_BYTES) {
      // A queue of small messages takes far less if they are copied end to end than with a block
      // each.
      opened.data.set(data.bytes(), dataAt, dataLength);
    } else {
      point(opened.data, data, dataAt, dataLength);
    }
    if (checksummed) {
      opened.data.setChecksum(checksum);
    }
    opened.kind = kind;
    opened.stream = stream;
    opened.type = type;
    opened.requestId = requestId;
    opened.deadlineNanos = deadlineNanos;
    opened.tracker = tracker;
    return opened;
  }

  /** Returns where the bytes start: in their block, or else in this slot. */
  private int place(Span bytes, @Nullable Block block, int inlineAt) {
    if (block != null) {
      return bytes.sharedOffset();
    }
    bytes.copyTo(inline, inlineAt);
    return inlineAt;
  }

  private void point(Span span, @Nullable Block block, int at, int length) {
    if (block == null) {
      span.set(inline, at, length);
    } else {
      span.set(block, at, length);
    }
  }

  static void release(@Nullable Block front, @Nullable Block data) {
    if (front != null) {
      front.release();
    }
    if (data != null) {
      data.release();
    }
  }
}
