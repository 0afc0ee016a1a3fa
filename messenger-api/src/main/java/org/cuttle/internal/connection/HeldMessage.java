package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.util.function.Consumer;
import org.cuttle.Dispatcher;
import org.cuttle.Fate;
import org.cuttle.internal.answer.ServedCall;
import org.cuttle.internal.budget.Account;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.RefCount;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.message.KeptBytes;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.stream.Throttles;
import org.jspecify.annotations.Nullable;

/**
 * A received message that is kept after its arrival, because the application has retained it or
 * because it waits in a queue. It owns the message's bytes, the memory that is counted for them
 * against the memory limit, and the message's room in the throttles. It is reference-counted, and
 * the last release gives all three back. Any thread may retain or release it.
 */
public final class HeldMessage {
  /** About what this object and the application's handle take on the heap. */
  private static final int OVERHEAD_BYTES = 400;

  final AsyncConnection origin;
  private final int epoch;
  private final MessageDescriptor descriptor = new MessageDescriptor();
  private final RefCount references = new RefCount(1);
  private final @Nullable ReceiveWindow window;

  /**
   * The account that a pulled message counts against. Null if the message counts against its
   * window, or against nothing.
   */
  private final @Nullable Account pulledFor;

  /**
   * If the data fills a large block, the account that has counted that whole block. The ledger
   * counts such a block only once, so forwarding the data takes no more memory.
   */
  private final @Nullable Account countsBlock;

  private final int memoryBytes;
  private @Nullable Throttles throttles;

  /**
   * The thread that is running {@link Dispatcher#onMessage} for this message, if any. Only that
   * thread sets it.
   */
  private @Nullable Thread dispatchThread;

  /** Null unless it is a request. */
  private final @Nullable ServedCall call;

  /**
   * Copies or shares a message's bytes.
   *
   * @param window null for a message of this end's own that has come back undelivered
   */
  HeldMessage(
      AsyncConnection origin,
      int epoch,
      MessageDescriptor landed,
      @Nullable ReceiveWindow window,
      Allocator pool) {
    this(
        origin,
        epoch,
        landed,
        window,
        pool,
        landed.kind == Header.REQUEST ? new ServedCall().of(landed, epoch) : null);
  }

  /** As the other constructor, but for a request that may have been dispatched already. */
  HeldMessage(
      AsyncConnection origin,
      int epoch,
      MessageDescriptor landed,
      @Nullable ReceiveWindow window,
      Allocator pool,
      @Nullable ServedCall call) {
    this.call = call;
    this.origin = origin;
    this.epoch = epoch;
    descriptor.describeAs(landed);
    int frontBytes = KeptBytes.keep(landed.front, descriptor.front, pool);
    int dataBytes = KeptBytes.keep(landed.data, descriptor.data, pool);
    memoryBytes =
        OVERHEAD_BYTES + frontBytes + (landed.placed ? KeptBytes.BLOCK_OVERHEAD_BYTES : dataBytes);
    // A reply that lies wholly on the heap is like any other object of the application's, so it is
    // not counted. A stream's messages always are, since they can pile up unread.
    boolean onHeap = descriptor.front.block() == null && descriptor.data.block() == null;
    this.window = descriptor.kind == Header.REPLY && onHeap ? null : window;
    this.pulledFor = this.window == null ? null : landed.pulledFor;
    if (pulledFor != null) {
      pulledFor.charge(memoryBytes);
    } else if (this.window != null) {
      this.window.hold(memoryBytes);
    }
    Block data = descriptor.data.block();
    boolean fills = data != null && !landed.placed && Account.fills(data, descriptor.data.length());
    this.countsBlock =
        fills && this.window != null ? requireNonNullElse(pulledFor, this.window.account()) : null;
    if (countsBlock != null) {
      countsBlock.onKept(requireNonNull(data));
    }
  }

  MessageDescriptor descriptor() {
    return descriptor;
  }

  boolean isInCallback() {
    return dispatchThread == Thread.currentThread();
  }

  ServedCall call() {
    return requireNonNull(call);
  }

  /** Returns which of its connection's sessions it came on. */
  int epoch() {
    return epoch;
  }

  /** Returns the window that it counts against, if any. */
  @Nullable ReceiveWindow window() {
    return window;
  }

  /** Gives it to the dispatcher, and releases it. */
  void dispatch() {
    dispatchThread = Thread.currentThread();
    try {
      showAndRelease(message -> message.dispatchIfWanted(true));
    } finally {
      dispatchThread = null;
    }
  }

  /** Reports a message of this end's own as undelivered, and releases it. */
  void reportUndelivered(Fate fate) {
    showAndRelease(message -> message.reportUndelivered(fate));
  }

  private void showAndRelease(Consumer<ReceivedMessage> callback) {
    try (RetainedHandle message = RetainedHandle.of(this)) {
      callback.accept(message);
    } catch (IllegalStateException closedByTheCallback) {
      origin.logCallbackFailure(closedByTheCallback);
    }
  }

  /** Returns how many bytes of a message's data keeping it would copy. */
  static int bytesCopied(MessageDescriptor landed) {
    return KeptBytes.isShared(landed.data) ? 0 : landed.data.length();
  }

  /** Takes over the message's room in the throttles. The caller must have a reference. */
  void adopt(@Nullable Throttles throttles) {
    this.throttles = throttles;
  }

  int memoryBytes() {
    return memoryBytes;
  }

  HeldMessage retain() {
    if (!references.tryRetain()) {
      throw new IllegalStateException("This message has been closed");
    }
    return this;
  }

  void release() {
    if (!references.release()) {
      return;
    }
    if (call != null) {
      origin.replies.onReleased(call);
    }
    if (countsBlock != null) {
      countsBlock.onDropped(requireNonNull(descriptor.data.block()));
    }
    KeptBytes.release(descriptor.front);
    KeptBytes.release(descriptor.data);
    if (throttles != null) {
      throttles.release(descriptor.payloadBytes());
    }
    if (pulledFor != null) {
      pulledFor.charge(-memoryBytes);
    } else if (window != null) {
      window.letGo(memoryBytes);
    }
  }
}
