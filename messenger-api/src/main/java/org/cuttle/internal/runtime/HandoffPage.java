package org.cuttle.internal.runtime;

import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import org.cuttle.internal.budget.Account;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.session.MessageDescriptor;
import org.jspecify.annotations.Nullable;

/**
 * One block of a {@link HandoffQueue}. Messages lie end to end from the block's start, encoded as
 * in a bundle, so that a send queue can take a whole range of them as it is.
 *
 * <p>A message that has a tracker or a deadline, or whose data lies in a block of its own, also has
 * a <i>note</i> with those things. Notes lie end to end from the block's end.
 *
 * <p>A page starts as zeroes, and a sender writes its message's first byte last. So the worker can
 * tell from that byte whether the message is whole.
 *
 * <p>Each sender writes only to the place that it has claimed, and only the worker reads the
 * messages.
 */
final class HandoffPage {
  static final int NOTE_BYTES = 56;

  /** Stands in place of the kind of a message whose bytes could not be read. */
  private static final byte CANCELLED = 1;

  /**
   * The flag in a message's prefix that says it has a note. The worker clears the flag, since no
   * message in a bundle may have that bit set.
   */
  private static final int HAS_NOTE = Header.ACK_NOW;

  // Where a note's fields lie.
  private static final int DEADLINE = 0;
  private static final int REPLY_TIMEOUT = 8;
  private static final int REPLY_DEADLINE = 16;
  private static final int AGE = 24;
  private static final int DATA_OFFSET = 32;
  private static final int DATA_LENGTH = 36;
  private static final int CHECKSUM = 40;
  private static final int HELD_BYTES = 44;
  private static final int COPIED_BYTES = 48;
  private static final int IS_CHECKSUMMED = 52;
  private static final int IS_WANTED = 53;

  private static final byte[] ZEROES = new byte[2 * Header.MAX_FRONT_BYTES];

  final Block block;
  private final ByteBuffer bytes;

  // The parts of each note that are objects.
  private final @Nullable Object[] trackers;
  private final @Nullable Block[] dataBlocks;
  private final @Nullable QueueAccount[] accounts;

  /** Which of its connection's sessions its messages are for. */
  int epoch;

  /** Its number among its queue's pages. */
  int serial;

  /** Where its last message ends. It is set just before {@link #next}. */
  int end;

  volatile @Nullable HandoffPage next;

  private HandoffPage(Block block) {
    int mostNotes = block.capacity() / (Bundle.PREFIX_BYTES + NOTE_BYTES);
    this.block = block;
    this.bytes = block.bytes();
    this.trackers = new Object[mostNotes];
    this.dataBlocks = new Block[mostNotes];
    this.accounts = new QueueAccount[mostNotes];
  }

  /** Returns an empty page. The object stays with its block, so that reuse makes no garbage. */
  static HandoffPage over(Block block) {
    HandoffPage page = block.attachment instanceof HandoffPage kept ? kept : new HandoffPage(block);
    block.attachment = page;
    page.bytes.put(0, ZEROES, 0, block.capacity());
    page.next = null;
    return page;
  }

  /**
   * Returns whether a message's data is copied into the page. A file's data is not, since the
   * worker cannot pass a claimed place and so would have to wait for the read. Nor is data that the
   * send queue would share without a copy.
   */
  static boolean holdsDataOf(MessageDescriptor message) {
    return message.data.length() <= Bundle.MAX_MESSAGE_BYTES
        && !message.data.isFile()
        && (message.data.block() == null || message.isBundled());
  }

  // For the sender that has claimed the place.

  /** Encodes a message, and shows it to the worker. If this throws, the worker passes over it. */
  void write(int at, MessageDescriptor message, boolean withData, boolean withNote) {
    int frontLength = Header.idBytes(message.kind) + message.front.length();
    int dataLength = withData ? message.data.length() : 0;
    int flags = message.flags() | (withNote ? HAS_NOTE : 0);
    Bundle.writePrefix(bytes, at, 0, flags, frontLength, dataLength, message.type);
    byte first = CANCELLED;
    try {
      message.writeFront(bytes, at + Bundle.PREFIX_BYTES);
      if (withData) {
        message.data.copyTo(bytes, at + Bundle.PREFIX_BYTES + frontLength);
      }
      first = (byte) message.kind;
    } finally {
      VarHandle.releaseFence();
      bytes.put(at, first);
    }
  }

  /**
   * Fills a note, before its message is written. It takes over the reference to {@code data}, and
   * the {@code heldBytes} that count against {@code account}.
   */
  void writeNote(
      int note,
      MessageDescriptor message,
      @Nullable Block data,
      @Nullable QueueAccount account,
      int heldBytes) {
    int at = noteAt(note);
    Span source = message.data;
    bytes.putLong(at + DEADLINE, message.deadlineNanos);
    bytes.putLong(at + REPLY_TIMEOUT, message.replyTimeoutNanos);
    bytes.putLong(at + REPLY_DEADLINE, message.replyDeadlineNanos);
    bytes.putLong(at + AGE, message.age);
    bytes.putInt(at + DATA_OFFSET, source.sharedOffset());
    bytes.putInt(at + DATA_LENGTH, source.length());
    bytes.putInt(at + CHECKSUM, source.checksum());
    bytes.putInt(at + HELD_BYTES, heldBytes);
    bytes.putInt(at + COPIED_BYTES, source.bytesCopiedUnlessShared());
    bytes.put(at + IS_CHECKSUMMED, (byte) (source.isChecksummed() ? 1 : 0));
    bytes.put(at + IS_WANTED, (byte) (message.wanted ? 1 : 0));
    trackers[note] = message.tracker;
    dataBlocks[note] = data;
    accounts[note] = account;
  }

  // For the worker, except that a sender which fails also calls letGo.

  /** Returns the first eight bytes of the message at {@code at}, or 0 if it is not whole yet. */
  long wordAt(int at) {
    if (bytes.get(at) == 0) {
      return 0;
    }
    VarHandle.acquireFence();
    return bytes.getLong(at);
  }

  static boolean hasNote(long word) {
    return (Bundle.flagsOf(word) & HAS_NOTE) != 0;
  }

  /** Passes on a message that has no note. {@code message} is scratch space. */
  void passOn(long word, int at, MessageDescriptor message, HandoffQueue.Taker taker) {
    if (Bundle.kindOf(word) != CANCELLED) {
      point(word, at, message);
      message.deadlineNanos = MessageDescriptor.NO_DEADLINE;
      taker.takeOver(message, epoch, message.data.length());
    }
  }

  /** Passes on a message that has a note, and then lets go of all that the note holds. */
  void passOn(long word, int at, int note, MessageDescriptor message, HandoffQueue.Taker taker) {
    int noteAt = noteAt(note);
    int dataLength = bytes.getInt(noteAt + DATA_LENGTH);
    Block data = dataBlocks[note];
    QueueAccount account = accounts[note];
    message.tracker = trackers[note];
    trackers[note] = null;
    dataBlocks[note] = null;
    accounts[note] = null;
    if (account != null) {
      // The send queue is about to count what it keeps of the message. The sender's count is taken
      // off first, so that nothing counts twice meanwhile.
      account.keepFor(bytes.getInt(noteAt + HELD_BYTES));
    }
    try {
      if (Bundle.kindOf(word) != CANCELLED) {
        bytes.put(at + 1, (byte) (Bundle.flagsOf(word) & ~HAS_NOTE));
        point(word, at, message);
        readNote(noteAt, data, message);
        taker.takeOver(message, epoch, bytes.getInt(noteAt + COPIED_BYTES));
      }
    } finally {
      message.tracker = null;
      if (data != null) {
        message.data.clear();
      }
      letGo(data, dataLength, account, 0);
    }
  }

  /** Releases a message's data, and all that {@code account} has counted for the message. */
  static void letGo(
      @Nullable Block data, int dataLength, @Nullable QueueAccount account, int heldBytes) {
    if (account != null && data != null && Account.fills(data, dataLength)) {
      account.keepFor(heldBytes);
      account.releaseData(data, dataLength);
    } else if (account != null) {
      account.release(heldBytes);
    }
    if (data != null) {
      data.release();
    }
  }

  private void point(long word, int at, MessageDescriptor message) {
    message.read(word, bytes, at, Bundle.PREFIX_BYTES);
    message.encodedAt = at;
    if (message.encodedIn != block) {
      message.encodedIn = block; // It seldom changes, and storing it costs a GC barrier.
    }
  }

  private void readNote(int at, @Nullable Block data, MessageDescriptor message) {
    message.deadlineNanos = bytes.getLong(at + DEADLINE);
    message.replyTimeoutNanos = bytes.getLong(at + REPLY_TIMEOUT);
    message.replyDeadlineNanos = bytes.getLong(at + REPLY_DEADLINE);
    message.age = bytes.getLong(at + AGE);
    message.wanted = bytes.get(at + IS_WANTED) != 0;
    if (data != null) {
      message.encodedIn = null;
      message.data.set(data, bytes.getInt(at + DATA_OFFSET), bytes.getInt(at + DATA_LENGTH));
    }
    if (bytes.get(at + IS_CHECKSUMMED) != 0) {
      message.data.setChecksum(bytes.getInt(at + CHECKSUM));
    }
  }

  private int noteAt(int note) {
    return block.capacity() - (note + 1) * NOTE_BYTES;
  }
}
