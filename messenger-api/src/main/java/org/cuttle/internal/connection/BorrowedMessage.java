package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.util.function.Supplier;
import org.cuttle.Message;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * Points at one message after another, where each landed, for the length of a callback. Only its
 * worker may use it.
 */
public final class BorrowedMessage extends ReceivedMessage {
  private final Worker worker;
  private final Allocator pool;
  private @Nullable Message handle;
  private @Nullable Replies replies;
  private @Nullable MessageDescriptor descriptor;
  private @Nullable ReceiveWindow window;
  private @Nullable HeldMessage held;
  private boolean open;
  private int epoch;
  private long serial;

  private BorrowedMessage(Worker worker, Allocator pool) {
    this.worker = worker;
    this.pool = pool;
  }

  /**
   * Returns a worker's supply. Two objects take turns, so that an application which stores messages
   * without retaining them gets an exception when it reads the previous one.
   */
  static Supplier<BorrowedMessage> supply(Worker worker, Allocator pool, MessageHandles handles) {
    BorrowedMessage[] both = {new BorrowedMessage(worker, pool), new BorrowedMessage(worker, pool)};
    for (BorrowedMessage each : both) {
      each.handle = handles.borrowed().apply(each);
    }
    return () -> both[(int) (both[0].serial + both[1].serial) & 1];
  }

  @Override
  public MessageDescriptor descriptor() {
    if (!open || !worker.isCurrent()) {
      throw new IllegalStateException(
          "A message is valid only during its callback. Call retain() to keep it.");
    }
    return requireNonNull(descriptor);
  }

  @Override
  public Replies replies() {
    return requireNonNull(replies);
  }

  @Override
  public HeldMessage retain() {
    if (held == null) {
      replies().status().counters().onCopied(HeldMessage.bytesCopied(descriptor()));
      held = new HeldMessage(replies(), epoch, descriptor(), window, pool);
    }
    return held.retain();
  }

  @Override
  public long serial() {
    return serial;
  }

  @Override
  public boolean isInCallback() {
    return true;
  }

  @Override
  int epoch() {
    return epoch;
  }

  /** Points at a message. It has no window if it is this end's own, coming back undelivered. */
  Message open(Replies replies, MessageDescriptor descriptor, @Nullable ReceiveWindow window) {
    // These seldom change from one message to the next, and storing one costs a GC barrier.
    if (this.replies != replies || this.descriptor != descriptor || this.window != window) {
      this.replies = replies;
      this.descriptor = descriptor;
      this.window = window;
    }
    open = true;
    epoch = replies.status().epoch();
    serial++;
    return requireNonNull(handle);
  }

  /** Ends the callback. */
  void close() {
    HeldMessage taken = finish();
    if (taken != null) {
      taken.release();
    }
  }

  /**
   * As {@link #close}, but if the message was retained, returns that with a reference for the
   * caller.
   */
  @Nullable HeldMessage finish() {
    HeldMessage taken = held;
    if (taken != null) {
      held = null;
    }
    open = false;
    return taken;
  }
}
