package org.cuttle.internal.session;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.Header;
import org.jspecify.annotations.Nullable;

/**
 * The unacknowledged messages of one circuit, already encoded, oldest first. This class decides in
 * which memory their bytes lie, and {@link SendCircuit} decides when they are sent. Only the
 * session's worker may use it.
 *
 * <p>The queue is a list of {@link Entry} objects. Consecutive small messages are encoded end to
 * end in one entry, which is called a <i>run</i>. Any other message has an entry of its own.
 */
final class SendQueue {

  private final Workspace workspace;
  private final QueueAccount account;
  private final int maxRunBytes;
  private @Nullable Entry head;
  private @Nullable Entry tail;

  private int size;

  /** The entry that this queue encoded last, while the rest of that entry's block is unused. */
  private @Nullable Entry lastEncoded;

  /** Whether {@link #closeTail} has been called since the last entry was added. */
  private boolean tailIsClosed;

  SendQueue(Workspace workspace, QueueAccount account) {
    this.account = account;
    this.workspace = workspace;
    this.maxRunBytes = Math.min(Bundle.MAX_BODY_BYTES, workspace.chunkSize - Bundle.HEADER_BYTES);
  }

  int size() {
    return size;
  }

  @Nullable Entry head() {
    return head;
  }

  /** Returns the run at the end of the queue, if messages can be encoded behind it. */
  @Nullable Entry growingRun() {
    Entry last = tail;
    return last != null && last == lastEncoded && last.run && !tailIsClosed ? last : null;
  }

  /** Returns by how many bytes the {@link #growingRun} can grow. */
  int roomIn(Entry run) {
    return Math.min(run.frames().capacity() - run.end, maxRunBytes - run.frameBytes());
  }

  /**
   * Encodes a small message at the end. If reading the caller's bytes throws, nothing is queued.
   *
   * @param leavingSoon whether the window lets it go now. Only then may the message take a send
   *     chunk, because send chunks are scarce
   */
  void appendToRun(MessageDescriptor message, int bytes, boolean leavingSoon) {
    Entry run = growingRun();
    if (run != null && bytes <= roomIn(run) && mayUse(run.frames(), leavingSoon)) {
      run.add(message, bytes);
      return;
    }
    Entry entry = newEntry(message, bytes, leavingSoon);
    entry.run = true;
    entry.end = entry.start;
    try {
      entry.add(message, bytes);
    } catch (RuntimeException | Error e) {
      workspace.recycle(entry);
      throw e;
    }
    append(entry);
    lastEncoded = entry;
  }

  /**
   * Adds a small message that another thread has encoded in a hand-off page. The message is not
   * copied: it is sent from that page.
   */
  void adopt(MessageDescriptor message, int bytes) {
    Block block = requireNonNull(message.encodedIn);
    if (message.kind == Header.REQUEST) {
      block.bytes().putLong(message.encodedAt + Bundle.PREFIX_BYTES, message.requestId);
    }
    Entry run = tail;
    if (run == null
        || tailIsClosed
        || run.frames != block
        || run.end != message.encodedAt
        || run.frameBytes() + bytes > maxRunBytes) {
      run = initialise(workspace.takeEntry(), block.retain(), message.encodedAt, 0);
      run.run = true;
      append(run);
    }
    run.end += bytes;
    run.runHasData |= message.data.length() > 0;
  }

  /**
   * As {@link #appendToRun}, for a message with a frame of its own. Returns the data bytes copied.
   */
  int appendFrame(MessageDescriptor message, QueueAccount dataAccount, boolean leavingSoon) {
    Block source = message.data.block();
    boolean fits = message.circuitBytes() <= workspace.chunkSize || message.data.length() == 0;
    // A fan-out shares one send chunk. A recipient that must wait copies the data, so that the
    // chunk can be freed.
    boolean inline =
        fits
            && (source == null
                || source.list() != null
                || message.data.length() == 0
                || (!leavingSoon && workspace.isSendChunk(source)));
    Entry entry =
        newEntry(message, inline ? message.circuitBytes() : message.headBytes(), leavingSoon);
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
    append(entry);
    lastEncoded = entry;
    return inline ? message.data.bytesCopied() : message.data.bytesCopiedUnlessShared();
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
      tailIsClosed = false;
    }
    size++;
  }

  void append(Entry entry) {
    insertAfter(tail, entry);
  }

  /** Cuts a run in two, after {@code bytes} of whole messages. The two parts share their block. */
  void split(Entry run, int bytes) {
    Entry rest =
        initialise(
            workspace.takeEntry(),
            run.frames().retain(),
            run.start + bytes,
            run.frameBytes() - bytes);
    rest.run = true;
    rest.runHasData = run.runHasData;
    run.end = rest.start;
    lastEncoded = null;
    insertAfter(run, rest);
  }

  /** Keeps later messages out of the entries that are here. */
  void closeTail() {
    tailIsClosed = true;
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
    }
    if (removed == lastEncoded) {
      lastEncoded = null;
    }
    size--;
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
        lastEncoded = null;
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

  private boolean mayUse(Block block, boolean leavingSoon) {
    return leavingSoon || !workspace.isSendChunk(block);
  }

  /**
   * Returns a new entry with room for {@code bytes}. That room directly follows the entry that was
   * encoded last, if its block has enough left.
   */
  private Entry newEntry(MessageDescriptor message, int bytes, boolean leavingSoon) {
    Entry last = lastEncoded;
    Entry entry = workspace.takeEntry();
    if (last != null
        && last.end + bytes <= last.frames().capacity()
        && mayUse(last.frames(), leavingSoon)) {
      initialise(entry, last.frames().retain(), last.end, bytes);
    } else {
      initialise(entry, workspace.takeFrameBlock(bytes, leavingSoon, head != tail), 0, bytes);
    }
    entry.tracker = message.tracker;
    return entry;
  }

  /** Takes over a reference to {@code frames}. */
  private Entry initialise(Entry entry, Block frames, int start, int bytes) {
    if (entry.account != account) {
      entry.account = account; // It seldom changes, and storing it costs a GC barrier.
    }
    entry.setFrames(frames);
    entry.start = start;
    entry.end = start + bytes;
    entry.run = false;
    entry.runHasData = false;
    entry.fragmented = false;
    entry.messageDataBytes = 0;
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

  /**
   * Writes a message's first frame into a block. Bytes that are copied are checksummed in the copy,
   * since their owner could be changing the original.
   */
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
      ByteBuffer bytes = workspace.view(requireNonNull(data.block()));
      header.dataChecksum = checksum.of(bytes, data.offset(), data.length());
    }
    header.write(view, at, checksum);
  }
}
