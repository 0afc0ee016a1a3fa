package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.buffer.Allocator;
import org.cuttle.buffer.Block;
import org.cuttle.buffer.Span;
import org.cuttle.frame.Bundle;
import org.cuttle.session.Parcel;
import org.cuttle.session.ReceiveWindow;
import org.cuttle.session.Session;
import org.jspecify.annotations.Nullable;

/**
 * A message that outlives its arrival, and everything that it holds: its bytes, and its share of
 * the window, the memory limit, the bulk budget and the throttles. Any thread may release it.
 */
final class Hold {
  /** Up to this size, a copy on the heap costs less than the objects that describe a block. */
  static final int MAX_HEAP_BYTES = Bundle.MAX_MESSAGE_BYTES;

  /** About what this object and the application's handle take on the heap. */
  private static final int OVERHEAD_BYTES = 400;

  private static final int BLOCK_OVERHEAD_BYTES = 200;

  final Connection connection;
  final int epoch;
  final Parcel parcel = new Parcel();

  /**
   * The thread on which it is in {@link Dispatcher#onMessage}, if it is. Only that thread sets it.
   */
  @Nullable Thread dispatchThread;

  /**
   * Whether the last answer through one of its handles was pushed back. The reference count
   * publishes it.
   */
  boolean replyPushedBack;

  private final AtomicInteger references = new AtomicInteger(1);
  private final @Nullable ReceiveWindow window;
  private final int reservedBytes;
  private final int windowBytes;
  private final int memoryBytes;
  private @Nullable Throttles throttles;

  /**
   * Copies or shares a message's bytes, and takes over its bulk reservation.
   *
   * @param window null for a message of this end's own that has come back undelivered
   */
  Hold(
      Connection connection,
      int epoch,
      Parcel landed,
      @Nullable ReceiveWindow window,
      Allocator pool) {
    this.connection = connection;
    this.epoch = epoch;
    parcel.describeAs(landed);
    int bytes =
        OVERHEAD_BYTES
            + keep(landed.front, parcel.front, pool)
            + keep(landed.data, parcel.data, pool);
    reservedBytes = landed.reservedBytes;
    landed.reservedBytes = 0;
    // A reply was asked for, and may be kept until others have come, so it holds no window. One
    // that
    // lies wholly on the heap is the application's own garbage, and is not counted at all.
    boolean isReply = Session.carriesReplies(parcel.stream);
    boolean onHeap = parcel.front.block() == null && parcel.data.block() == null;
    this.window = isReply && onHeap && reservedBytes == 0 ? null : window;
    windowBytes = isReply ? 0 : parcel.streamBytes() - reservedBytes;
    memoryBytes = bytes;
    if (this.window != null && this.window.hold(windowBytes, memoryBytes)) {
      connection.delivery.onWindowHeld();
    }
  }

  /** Returns how many bytes of a message's data keeping it would copy. */
  static int bytesCopied(Parcel landed) {
    return isShared(landed.data) ? 0 : landed.data.length();
  }

  /** Takes over the message's room in the throttles. The caller must have a reference. */
  void adopt(Throttles throttles) {
    this.throttles = throttles;
  }

  int memoryBytes() {
    return memoryBytes;
  }

  /** Says that it starts or stops waiting for dispatch. */
  void setQueued(boolean queued) {
    if (window != null && reservedBytes > 0) {
      window.addQueuedBulk(queued ? reservedBytes : -reservedBytes);
    }
  }

  Hold retain() {
    if (references.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
      throw new IllegalStateException("This message has been closed");
    }
    return this;
  }

  void release() {
    if (references.decrementAndGet() > 0) {
      return;
    }
    if (replyPushedBack) {
      connection.outbox.onAnswered(
          SendResult.BACK_PRESSURED,
          DroppedReplies.NO_RETRY,
          epoch,
          parcel.stream,
          parcel.requestId);
    }
    release(parcel.front);
    release(parcel.data);
    if (throttles != null) {
      throttles.release(parcel);
    }
    if (window != null) {
      window.letGo(windowBytes, memoryBytes, reservedBytes);
    }
  }

  /** Points {@code to} at bytes that last, and returns the memory that they take. */
  private static int keep(Span from, Span to, Allocator pool) {
    int length = from.length();
    if (length == 0) {
      return 0;
    }
    if (isShared(from)) {
      Block shared = requireNonNull(from.block()).retain();
      to.set(from);
      // The rest of a larger buffer, which a placement chose, is the application's affair.
      return BLOCK_OVERHEAD_BYTES + Math.min(shared.capacity(), length + length / 8 + 4096);
    }
    Block block = length > MAX_HEAP_BYTES ? tryTake(pool, length) : null;
    if (block != null) {
      to.set(block, 0, length);
    } else {
      to.set(ByteBuffer.allocate(length).order(LITTLE_ENDIAN), 0, length);
    }
    from.copyTo(to.buffer(), 0);
    to.takeChecksumOf(from);
    return block != null ? BLOCK_OVERHEAD_BYTES + block.capacity() : length;
  }

  /** Returns null if the process is out of off-heap memory. The heap may still have some. */
  static @Nullable Block tryTake(Allocator pool, int bytes) {
    try {
      return pool.take(bytes);
    } catch (OutOfMemoryError e) {
      return null;
    }
  }

  private static boolean isShared(Span bytes) {
    Block block = bytes.block();
    return block != null && !block.isBorrowed();
  }

  private static void release(Span bytes) {
    Block block = bytes.block();
    if (block != null) {
      block.release();
    }
  }
}
