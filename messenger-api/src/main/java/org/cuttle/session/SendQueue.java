package org.cuttle.session;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import org.cuttle.buffer.Block;
import org.cuttle.buffer.Span;
import org.cuttle.frame.Checksum;
import org.cuttle.frame.Header;
import org.jspecify.annotations.Nullable;

/**
 * The unacknowledged messages of one stream, already encoded, oldest first. It decides where their
 * bytes live; {@link SendStream} decides when they go. Owned by its worker.
 */
final class SendQueue {
  private final Workspace workspace;
  private @Nullable Entry head;
  private @Nullable Entry tail;

  /** The block being filled. It is kept alive by the tail, and is valid only while that uses it. */
  private @Nullable Block filling;

  private int filled;

  SendQueue(Workspace workspace) {
    this.workspace = workspace;
  }

  @Nullable Entry head() {
    return head;
  }

  /**
   * Encodes a message at the end. If reading the caller's bytes throws, nothing has changed.
   *
   * @param alone whether it needs an entry of its own, so that it can be dropped
   * @param leavingSoon whether it deserves a send chunk
   */
  void append(Parcel message, boolean alone, boolean leavingSoon) {
    Block source = message.data.block();
    boolean fits = message.streamBytes() <= workspace.chunkSize || message.data.length() == 0;
    boolean inline = fits && (source == null || !source.isBorrowed());
    int bytes = inline ? message.streamBytes() : message.headBytes();
    Entry last = tail;
    boolean continues =
        last != null && last.frames == filling && filled + bytes <= last.frames().capacity();
    boolean run = inline && !alone;
    if (run && continues && requireNonNull(last).run && last.end == filled) {
      encode(message, last.frames(), filled, true, false);
      filled += bytes;
      last.end = filled;
      return;
    }
    Entry entry = workspace.takeEntry();
    entry.frames =
        continues ? requireNonNull(filling).retain() : workspace.takeFrameBlock(bytes, leavingSoon);
    entry.start = continues ? filled : 0;
    entry.end = entry.start + bytes;
    entry.run = run;
    entry.fragmented = !fits;
    entry.tracker = message.tracker;
    entry.deadlineNanos = message.deadlineNanos;
    entry.messageDataBytes = run ? 0 : message.data.length();
    try {
      encode(message, entry.frames(), entry.start, inline, !fits);
      if (!inline) {
        attachData(entry, message.data);
      }
    } catch (RuntimeException | Error e) {
      workspace.recycle(entry);
      throw e;
    }
    link(entry);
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
      filling = null;
    }
    removed.next = null;
    return removed;
  }

  /** Moves every frame out of the send chunks, which must not wait for an absent peer. */
  void leaveChunks() {
    Block spill = null;
    int at = 0;
    for (Entry entry = head; entry != null; entry = entry.next) {
      Block chunk = entry.frames();
      if (workspace.isSendChunk(chunk)) {
        int bytes = entry.frameBytes();
        if (spill == null || at + bytes > spill.capacity()) {
          spill = workspace.takeFrameBlock(bytes, false);
          at = 0;
        } else {
          spill.retain();
        }
        spill.bytes().put(at, chunk.bytes(), entry.start, bytes);
        entry.frames = spill;
        entry.start = at;
        at += bytes;
        entry.end = at;
        chunk.release();
        filling = null;
      }
    }
  }

  private void link(Entry entry) {
    if (tail == null) {
      head = entry;
    } else {
      tail.next = entry;
    }
    tail = entry;
    filling = entry.frames;
    filled = entry.end;
  }

  private void attachData(Entry entry, Span data) {
    entry.data = data.shareOrCopy(workspace.pool);
    entry.dataOffset = data.sharedOffset();
    entry.running.reset();
    entry.checksum = data.checksum();
    entry.checksummedBytes = data.isChecksummed() ? data.length() : 0;
  }

  /** Checksums the copy, not the original, which its owner could be changing. */
  private void encode(Parcel message, Block block, int at, boolean inline, boolean fragmented) {
    ByteBuffer view = workspace.view(block);
    Checksum checksum = workspace.checksum;
    Span data = message.data;
    int frontAt = at + Header.BYTES;
    int id = Header.idBytes(message.kind);
    int dataAt = frontAt + id + message.front.length();
    if (id > 0) {
      view.putLong(frontAt, message.requestId);
    }
    message.front.copyTo(view, frontAt + id);
    if (inline) {
      data.copyTo(view, dataAt);
    }
    // A request's acknowledgement rides on its reply.
    boolean awaited = message.tracker != null && message.kind != Header.REQUEST;
    int flags = (fragmented ? Header.FRAGMENTED : 0) | (awaited ? Header.ACK_NOW : 0);
    Header header = workspace.header.reset(message.kind, message.stream | flags, message.type);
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
