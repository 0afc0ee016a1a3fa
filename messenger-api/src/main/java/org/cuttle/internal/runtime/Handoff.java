package org.cuttle.internal.runtime;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import org.cuttle.internal.budget.Account;
import org.cuttle.internal.budget.QueueAccount;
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

  private static final int OBJECTS = 5;

  /**
   * What {@link #moveTo} takes beside the bytes that are in the slot, and what it takes at most.
   */
  static final int PACKED_BYTES = 68 + OBJECTS * Long.BYTES;

  static final int MAX_PACKED_BYTES = PACKED_BYTES + INLINE_BYTES;

  /** The worker's one descriptor for all slots. */
  private final MessageDescriptor arrived;

  private final ByteBuffer inline = ByteBuffer.allocate(INLINE_BYTES).order(LITTLE_ENDIAN);
  private @Nullable Taker taker;

  /** The message's tracker, or with no taker a task. */
  private @Nullable Object attachment;

  private @Nullable Block front;
  private @Nullable Block data;

  /** What {@link #heldBytes} count against, until the worker has the message. */
  private @Nullable QueueAccount account;

  private int heldBytes;
  private boolean wanted;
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
      @Nullable QueueAccount account,
      int heldBytes,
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
    wanted = source.wanted;
    if (heldBytes > 0) {
      this.account = account;
      this.heldBytes =
          fillsBlock(data)
              ? requireNonNull(account).convert(heldBytes, requireNonNull(data), dataLength)
              : heldBytes;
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
        handOverMessage(taker);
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

  /** Moves its contents to the end of an overflow queue's bytes and objects. */
  void moveTo(ByteBuffer bytes, ArrayDeque<Object> objects) {
    int present = 0;
    for (int i = 0; i < OBJECTS; i++) {
      Object object =
          i == 0 ? taker : i == 1 ? attachment : i == 2 ? front : i == 3 ? data : account;
      if (object != null) {
        objects.add(object);
        present |= 1 << i;
      }
    }
    int flags = (hasContext ? 1 : 0) | (copied ? 2 : 0) | (checksummed ? 4 : 0) | (wanted ? 8 : 0);
    bytes.put((byte) present).put((byte) flags).put(kind).put(stream);
    bytes.putInt(type).putInt(epoch).putInt(checksum).putInt(heldBytes);
    bytes.putInt(frontOffset).putInt(frontLength).putInt(dataOffset).putInt(dataLength);
    bytes
        .putLong(requestId)
        .putLong(deadlineNanos)
        .putLong(replyTimeoutNanos)
        .putLong(replyDeadlineNanos);
    bytes.put(inline.array(), 0, inlineBytes());
    taker = null;
    attachment = null;
    front = null;
    data = null;
    account = null;
  }

  /** Undoes {@link #moveTo}, from the start of such a queue. */
  void moveFrom(ByteBuffer bytes, ArrayDeque<Object> objects) {
    int present = bytes.get();
    taker = (present & 1) == 0 ? null : (Taker) objects.remove();
    attachment = (present & 2) == 0 ? null : objects.remove();
    front = (present & 4) == 0 ? null : (Block) objects.remove();
    data = (present & 8) == 0 ? null : (Block) objects.remove();
    account = (present & 16) == 0 ? null : (QueueAccount) objects.remove();
    int flags = bytes.get();
    hasContext = (flags & 1) != 0;
    copied = (flags & 2) != 0;
    checksummed = (flags & 4) != 0;
    wanted = (flags & 8) != 0;
    kind = bytes.get();
    stream = bytes.get();
    type = bytes.getInt();
    epoch = bytes.getInt();
    checksum = bytes.getInt();
    heldBytes = bytes.getInt();
    frontOffset = bytes.getInt();
    frontLength = bytes.getInt();
    dataOffset = bytes.getInt();
    dataLength = bytes.getInt();
    requestId = bytes.getLong();
    deadlineNanos = bytes.getLong();
    replyTimeoutNanos = bytes.getLong();
    replyDeadlineNanos = bytes.getLong();
    bytes.get(inline.array(), 0, inlineBytes());
  }

  private boolean fillsBlock(@Nullable Block block) {
    return block != null && Account.fills(block, dataLength);
  }

  private int inlineBytes() {
    return taker == null ? 0 : (front == null ? frontLength : 0) + (data == null ? dataLength : 0);
  }

  /** The send queue counts what it keeps, and nothing must count twice meanwhile. */
  private void handOverMessage(Taker to) {
    QueueAccount counted = account;
    if (counted == null) {
      to.takeOver(describe(), epoch, copied ? dataLength : 0);
      return;
    }
    account = null;
    Block filled = fillsBlock(data) ? data : null;
    counted.keepFor(heldBytes);
    try {
      to.takeOver(describe(), epoch, copied ? dataLength : 0);
    } finally {
      if (filled != null) {
        counted.releaseData(filled, dataLength);
      } else {
        counted.release(0);
      }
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
    message.wanted = wanted;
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

    release(front);
    release(data);
    arrived.clear();
    front = null;
    data = null;
  }
}
