package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.message.KeptBytes;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.jspecify.annotations.Nullable;

/**
 * Received messages that wait to be dispatched or read, oldest first. A {@link HeldMessage} for a
 * small message would take many times the message's own size, so small messages are <i>packed</i>:
 * they are copied end to end into blocks, in the format of a bundle, and are dispatched from there.
 *
 * <p>The queue has no lock of its own. In an {@link Inbox} the inbox's lock guards it, and in a
 * call's stream the lock of the stream's reader does. The queue of {@link Regions} is used only by
 * the worker.
 */
final class MessageQueue {

  /**
   * While memory is short, messages of up to this size are packed too. As a {@link HeldMessage},
   * such a message would take more memory than the ledger granted for its credit.
   */
  private static final int MAX_PACKED_WHEN_SHORT = 4096;

  private static final int MIN_RUN_BYTES = 512;
  private static final int MAX_RUN_BYTES = 32 * 1024;

  /** About what a run and its block take on the heap. */
  private static final int RUN_OVERHEAD_BYTES = 256;

  /**
   * A block of packed messages, all from one session. They lie end to end, and each request is
   * followed by its deadline. The whole block is counted against the memory limit once, from when
   * it is taken until its last message has left.
   */
  private static final class Run {
    Block block;
    @Nullable ReceiveWindow window;
    int epoch;
    int start;
    int end;

    Run(Block block) {
      this.block = block;
    }

    int memoryBytes() {
      return RUN_OVERHEAD_BYTES + block.capacity();
    }
  }

  private final AsyncConnection origin;
  private final Allocator pool;

  /** Each entry is a {@link HeldMessage} or a {@link Run}. */
  private final ArrayDeque<Object> entries = new ArrayDeque<>(0);

  private final MessageDescriptor unpacked = new MessageDescriptor();

  /** The run of the message that is being dispatched, and that message's length. */
  private @Nullable Run checkedOut;

  private int checkedOutBytes;
  private int checkedOutKind;
  private @Nullable Run spare;
  private long added;
  private long removed;
  private long memoryBytes;

  MessageQueue(AsyncConnection origin) {
    this.origin = origin;
    this.pool = origin.status.messenger.allocator();
  }

  /** Returns how many messages have ever been added. */
  long added() {
    return added;
  }

  long removed() {
    return removed;
  }

  boolean isEmpty() {
    return added == removed;
  }

  /** Keeps a message. The window is null if it is one of this end's own. */
  void add(MessageDescriptor message, @Nullable ReceiveWindow window, int epoch) {
    boolean isShort = window != null && window.account().isShort();
    // A call's stream does not pack a message when its queue is empty. Its reader mostly keeps up,
    // and would need the message unpacked into a HeldMessage at once.
    boolean packs =
        message.payloadBytes() <= (isShort ? MAX_PACKED_WHEN_SHORT : Bundle.MAX_MESSAGE_BYTES)
            && message.data.block() == null
            && !(isEmpty() && Circuits.carriesReplies(message.circuit));
    if (!packs || !pack(message, window, epoch)) {
      HeldMessage hold = new HeldMessage(origin, epoch, message, window, pool);

      entries.add(hold);
      memoryBytes += hold.memoryBytes();
    }
    added++;
    if (window != null && !Circuits.carriesReplies(message.circuit)) {
      window.onQueued(message.bundledBytes());
    }
  }

  /** Returns the oldest message. It is valid until the next call on this queue. */
  MessageDescriptor peek() {
    if (entries.element() instanceof Run run) {
      read(run, unpacked);
      return unpacked;
    }
    return ((HeldMessage) entries.element()).descriptor();
  }

  /** Returns which of its connection's sessions the oldest message came on. */
  int peekEpoch() {
    return entries.element() instanceof Run run
        ? run.epoch
        : ((HeldMessage) entries.element()).epoch();
  }

  /** Returns whether the oldest message is packed, and there is no memory for retaining it. */
  boolean isOverdrawn() {
    return entries.element() instanceof Run run
        && run.window != null
        && run.window.isOverdrawn(memoryBytes);
  }

  boolean isOldestPacked() {
    return entries.element() instanceof Run;
  }

  /**
   * Removes the oldest message, which must be packed, and returns a view of it that is valid until
   * {@link #checkIn}.
   */
  CallbackMessage checkOut(CallbackMessage.Cursor cursor, MessageDescriptor descriptor) {
    Run run = (Run) entries.element();
    checkedOutBytes = read(run, descriptor);
    checkedOutKind = descriptor.kind;
    checkedOut = run;
    onRemoved(descriptor, run.window);
    return cursor.over(origin, descriptor, run.window, run.epoch).open();
  }

  void checkIn() {
    dropFirst(requireNonNull(checkedOut), checkedOutKind, checkedOutBytes);
    checkedOut = null;
  }

  /** Removes the oldest message, and returns it with one reference. */
  HeldMessage remove() {
    HeldMessage hold;
    if (entries.element() instanceof Run run) {
      hold = new HeldMessage(origin, run.epoch, peek(), run.window, pool);
      dropFirst(run, unpacked.kind, unpacked.bundledBytes());
    } else {
      hold = (HeldMessage) entries.remove();

      memoryBytes -= hold.memoryBytes();
    }
    onRemoved(hold.descriptor(), hold.window());
    return hold;
  }

  /** A message stops counting against its window when it is dispatched. */
  private void onRemoved(MessageDescriptor message, @Nullable ReceiveWindow window) {
    removed++;
    if (window != null && !Circuits.carriesReplies(message.circuit)) {
      window.onDispatched(message.bundledBytes());
    }
  }

  private int read(Run run, MessageDescriptor into) {
    assert checkedOut == null : "the oldest message is still being dispatched";
    int length = into.readBundled(run.block.bytes(), run.start);
    if (into.kind == Header.REQUEST) {
      into.replyDeadlineNanos = run.block.bytes().getLong(run.start + length);
    }
    return length;
  }

  private static int trailerBytes(int kind) {
    return kind == Header.REQUEST ? Long.BYTES : 0;
  }

  private boolean pack(MessageDescriptor message, @Nullable ReceiveWindow window, int epoch) {
    int bytes = message.bundledBytes();
    int packedBytes = bytes + trailerBytes(message.kind);
    Run run =
        entries.peekLast() instanceof Run last
                && last.epoch == epoch
                && last.end + packedBytes <= last.block.capacity()
            ? last
            : null;
    int newMemory = 0;
    if (run == null) {
      // A new run is up to twice as large as the full one before it. After a message that was too
      // large to pack, runs start small again.
      long wanted = entries.peekLast() instanceof Run full ? 2L * full.block.capacity() : 0;
      Block block =
          KeptBytes.tryTake(
              pool,
              Math.clamp(
                  Math.min(wanted, memoryBytes),
                  Math.max(packedBytes, MIN_RUN_BYTES),
                  MAX_RUN_BYTES));
      if (block == null) {
        return false;
      }
      run = spare == null ? new Run(block) : spare;
      spare = null;
      run.block = block;
      run.window = window;
      run.epoch = epoch;
      run.start = 0;
      run.end = 0;
      entries.add(run);
      newMemory = run.memoryBytes();
      memoryBytes += newMemory;
    }
    message.writeBundled(run.block.bytes(), run.end);
    if (message.kind == Header.REQUEST) {
      run.block.bytes().putLong(run.end + bytes, message.replyDeadlineNanos);
    }
    run.end += packedBytes;
    if (window != null && newMemory > 0) {
      window.hold(newMemory);
    }
    return true;
  }

  private void dropFirst(Run run, int kind, int bytes) {
    run.start += bytes + trailerBytes(kind);
    int freed = run.start == run.end ? run.memoryBytes() : 0;
    if (freed > 0) {
      entries.remove();
      run.block.release();
      memoryBytes -= freed;
      spare = run;
    }
    if (run.window != null && freed > 0) {
      run.window.letGo(freed);
    }
  }
}
