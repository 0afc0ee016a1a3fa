package org.cuttle.internal.session;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.Header;
import org.jspecify.annotations.Nullable;

/**
 * The unacknowledged messages of one stream, already encoded, oldest first. It decides where their
 * bytes live; {@link SendStream} decides when they go. Only its worker may use it.
 */
final class SendQueue {
  /** Small enough that a peer can start on one bundle while the next is being written. */
  private static final int MAX_BUNDLE_BYTES = 8 * 1024;

  private final Workspace workspace;
  private final QueueAccount account;
  private final int maxRunBytes;
  private @Nullable Entry head;
  private @Nullable Entry tail;

  /** Whether the rest of the tail's block is unused. */
  private boolean tailIsOpen;

  SendQueue(Workspace workspace, QueueAccount account) {
    this.account = account;
    this.workspace = workspace;
    this.maxRunBytes = Math.min(MAX_BUNDLE_BYTES, workspace.chunkSize) - Header.BYTES;
  }

  @Nullable Entry head() {
    return head;
  }

  /**
   * Encodes a small message at the end. If reading the caller's bytes throws, nothing is queued.
   *
   * @param leavingSoon whether the window lets it go now. Only then may it take a send chunk, which
   *     is scarce
   */
  void appendToRun(MessageDescriptor message, int bytes, boolean leavingSoon) {
    Entry last = tail;
    if (last != null
        && last.run
        && fitsBehindTail(bytes, leavingSoon)
        && last.frameBytes() + bytes <= maxRunBytes) {
      message.writeBundled(last.frames().bytes(), last.end);
      last.end += bytes;
      last.runHasData |= message.data.length() > 0;
      return;
    }
    Entry entry = newEntry(message, bytes, leavingSoon);
    entry.run = true;
    entry.runHasData = message.data.length() > 0;
    try {
      message.writeBundled(entry.frames().bytes(), entry.start);
    } catch (RuntimeException | Error e) {
      workspace.recycle(entry);
      throw e;
    }
    link(entry);
  }

  /**
   * As {@link #appendToRun}, for a message with a frame of its own. Returns the data bytes copied.
   */
  int appendFrame(MessageDescriptor message, QueueAccount dataAccount, boolean leavingSoon) {
    Block source = message.data.block();
    boolean fits = message.streamBytes() <= workspace.chunkSize || message.data.length() == 0;
    // A fan-out shares one send chunk. A recipient that must wait copies the data, so that the
    // chunk can be freed.
    boolean inline =
        fits
            && (source == null
                || message.data.length() == 0
                || (!leavingSoon && workspace.isSendChunk(source)));
    Entry entry =
        newEntry(message, inline ? message.streamBytes() : message.headBytes(), leavingSoon);
    entry.fragmented = !fits;
    entry.hasOwnData = !inline;
    entry.dataAccount = dataAccount;
    entry.messageFrontBytes = message.front.length();
    entry.messageDataBytes = message.data.length();
    entry.isRequest = message.kind == Header.REQUEST;
    entry.requestId = message.requestId;
    entry.replyDeadlineNanos = message.replyDeadlineNanos;
    entry.deadlineNanos = message.expiryNanos();
    try {
      encodeFrame(message, entry.frames(), entry.start, inline, !fits);
      if (!inline) {
        attachData(entry, message.data);
      }
    } catch (RuntimeException | Error e) {
      workspace.recycle(entry);
      throw e;
    }
    link(entry);
    return inline || source == null ? message.data.bytesCopied() : 0;
  }

  /** Gives a request that is not on a link another id. */
  void rewriteId(Entry request, long id) {
    ByteBuffer view = workspace.view(request.frames());
    Header header = workspace.header;
    header.read(view, request.start);
    request.requestId = id;
    int frontAt = request.start + Header.BYTES;
    view.putLong(frontAt, id);
    header.frontChecksum = workspace.checksum.of(view, frontAt, header.frontLength);
    header.write(view, request.start, workspace.checksum);
  }

  /** Links an entry in after {@code previous}, or at the head. */
  void insertAfter(@Nullable Entry previous, Entry entry) {
    entry.next = previous == null ? head : previous.next;
    if (previous == null) {
      head = entry;
    } else {
      previous.next = entry;
    }
    if (entry.next == null) {
      tail = entry;
      tailIsOpen = false;
    }
  }

  void append(Entry entry) {
    insertAfter(tail, entry);
  }

  /** Cuts a run in two, after {@code bytes} of whole messages. The two parts share their block. */
  void split(Entry run, int bytes) {
    Entry rest = workspace.takeEntry();
    rest.account = account;
    rest.setFrames(run.frames().retain());
    rest.start = run.start + bytes;
    rest.end = run.end;
    rest.run = true;
    rest.runHasData = run.runHasData;
    rest.fragmented = false;
    rest.isRequest = false;
    rest.deadlineNanos = MessageDescriptor.NO_DEADLINE;
    run.end = rest.start;
    insertAfter(run, rest);
  }

  /** Keeps later messages out of the entries that are here. */
  void closeTail() {
    tailIsOpen = false;
  }

  /** Unlinks the entry after {@code previous}, or the head. The caller recycles it. */
  Entry removeAfter(@Nullable Entry previous) {
    Entry removed = requireNonNull(previous == null ? head : previous.next);
    if (previous == null) {
      head = removed.next;
    } else {
      previous.next = removed.next;
    }
    if (removed == tail) {
      tail = previous;
      tailIsOpen = false;
    }
    removed.next = null;
    return removed;
  }

  /**
   * Moves every frame out of the send chunks, which must not wait for an absent peer. Returns the
   * bytes copied.
   */
  int leaveChunks() {
    int copied = 0;
    Block spill = null;
    int at = 0;
    for (Entry entry = head; entry != null; entry = entry.next) {
      Block chunk = entry.frames();
      if (workspace.isSendChunk(chunk)) {
        int bytes = entry.frameBytes();
        if (spill == null || at + bytes > spill.capacity()) {
          spill = workspace.takeFrameBlock(bytes, false, entry.next != null);
          at = 0;
        } else {
          spill.retain();
        }
        spill.bytes().put(at, chunk.bytes(), entry.start, bytes);
        entry.setFrames(spill);
        entry.start = at;
        at += bytes;
        entry.end = at;

        tailIsOpen = false;
        copied += entry.hasDataInFrames() ? bytes : 0;
      }
      Block shared = entry.data;
      if (shared != null && workspace.isSendChunk(shared)) {
        Block copy = workspace.pool.take(entry.messageDataBytes);
        copy.bytes().put(0, shared.bytes(), entry.dataOffset, entry.messageDataBytes);
        entry.setData(copy);
        entry.dataOffset = 0;
        copied += entry.messageDataBytes;
      }
    }
    return copied;
  }

  private void link(Entry entry) {
    if (tail == null) {
      head = entry;
    } else {
      tail.next = entry;
    }
    tail = entry;
    tailIsOpen = true;
  }

  private boolean fitsBehindTail(int bytes, boolean leavingSoon) {
    return tailIsOpen
        && tail != null
        && tail.end + bytes <= tail.frames().capacity()
        && (leavingSoon || !workspace.isSendChunk(tail.frames()));
  }

  private Entry newEntry(MessageDescriptor message, int bytes, boolean leavingSoon) {
    Entry last = fitsBehindTail(bytes, leavingSoon) ? tail : null;
    Entry entry = workspace.takeEntry();
    if (entry.account != account) {
      entry.account = account; // It seldom changes, and storing it costs a GC barrier.
    }
    entry.setFrames(
        last == null
            ? workspace.takeFrameBlock(bytes, leavingSoon, head != tail)
            : last.frames().retain());
    entry.start = last == null ? 0 : last.end;
    entry.end = entry.start + bytes;
    entry.run = false;
    entry.fragmented = false;
    entry.messageDataBytes = 0;
    entry.tracker = message.tracker;
    entry.deadlineNanos = MessageDescriptor.NO_DEADLINE;

    entry.isRequest = false;
    return entry;
  }

  private void attachData(Entry entry, Span data) {
    entry.setData(data.shareOrCopy(workspace.pool));
    entry.dataOffset = data.sharedOffset();
    entry.running.reset();
    entry.checksum = data.checksum();
    entry.checksummedBytes = data.isChecksummed() ? data.length() : 0;
  }

  /** Checksums the copy, not the original, which its owner could be changing. */
  private void encodeFrame(
      MessageDescriptor message, Block block, int at, boolean inline, boolean fragmented) {
    ByteBuffer view = workspace.view(block);
    Checksum checksum = workspace.checksum;
    Span data = message.data;
    int frontAt = at + Header.BYTES;
    int dataAt = frontAt + message.writeFront(view, frontAt);
    if (inline) {
      data.copyTo(view, dataAt);
    }
    // A request need not ask for an acknowledgement, since one will come with its reply.
    boolean awaited = message.tracker != null && message.kind != Header.REQUEST;
    int flags = (fragmented ? Header.FRAGMENTED : 0) | (awaited ? Header.ACK_NOW : 0);
    Header header = workspace.header.reset(message.kind, message.flags() | flags, message.type);
    header.frontLength = dataAt - frontAt;
    header.frontChecksum = checksum.of(view, frontAt, header.frontLength);
    header.dataLength = data.length();
    if (fragmented) {
      header.dataChecksum = 0;
    } else if (data.isChecksummed()) {
      header.dataChecksum = data.checksum();
    } else if (inline) {
      header.dataChecksum = checksum.of(view, dataAt, data.length());
    } else {
      ByteBuffer lent = workspace.view(requireNonNull(data.block()));
      header.dataChecksum = checksum.of(lent, data.offset(), data.length());
    }
    header.write(view, at, checksum);
  }
}
