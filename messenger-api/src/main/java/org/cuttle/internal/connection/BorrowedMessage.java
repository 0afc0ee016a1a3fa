package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.util.function.Supplier;
import org.cuttle.Message;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.call.Throttles;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * Points at one message after another, where each landed, for the length of a callback. That is in
 * a wire buffer if the callback is a worker's, and otherwise in its {@link Inbox}.
 */
public final class BorrowedMessage extends ReceivedMessage {
  /** Null in an inbox's. A handler there may block while other threads read the message for it. */
  private final @Nullable Worker worker;

  private @Nullable Thread dispatchThread;
  private final Allocator pool;
  private @Nullable Message handle;
  private @Nullable Replies replies;
  private @Nullable MessageDescriptor descriptor;
  private @Nullable ReceiveWindow window;
  private @Nullable HeldMessage held;

  /** It serves one request after another, until one of them keeps it. */
  private ServedCall call = new ServedCall();

  private boolean open;
  private int epoch;
  private long serial;

  private BorrowedMessage(@Nullable Worker worker, Allocator pool) {
    this.worker = worker;
    this.pool = pool;
  }

  /**
   * Returns a worker's supply, or an inbox's. Two objects take turns, so that an application which
   * stores messages without retaining them gets an exception when it reads the previous one.
   */
  static Supplier<BorrowedMessage> supply(
      @Nullable Worker worker, Allocator pool, MessageHandles handles) {
    BorrowedMessage[] both = {new BorrowedMessage(worker, pool), new BorrowedMessage(worker, pool)};
    for (BorrowedMessage each : both) {
      each.handle = handles.borrowed().apply(each);
    }
    return () -> both[(int) (both[0].serial + both[1].serial) & 1];
  }

  @Override
  public MessageDescriptor descriptor() {
    if (!open || (worker != null && !worker.isCurrent())) {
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
  public synchronized HeldMessage retain() {
    if (held == null) {
      if (worker != null) {
        replies().status().counters().onCopied(HeldMessage.bytesCopied(descriptor()));
      }
      ServedCall kept = descriptor().kind == Header.REQUEST ? call : null;
      held = new HeldMessage(replies(), epoch, descriptor(), window, pool, kept);
      if (kept != null) {
        replies().share(kept);
      }
    }
    return held.retain();
  }

  @Override
  public long serial() {
    return serial;
  }

  @Override
  public boolean isInCallback() {
    return worker != null || dispatchThread == Thread.currentThread();
  }

  @Override
  public ServedCall call() {
    return call;
  }

  /** Points at a message. It has no window if it is this end's own, coming back undelivered. */
  Message open(Replies replies, MessageDescriptor descriptor, @Nullable ReceiveWindow window) {
    return open(replies, descriptor, window, replies.status().epoch());
  }

  /** As the other, for a message that has waited, and so may be of an earlier session. */
  Message open(
      Replies replies, MessageDescriptor descriptor, @Nullable ReceiveWindow window, int epoch) {
    if (worker == null) {
      dispatchThread = Thread.currentThread();
    }
    // These seldom change from one message to the next, and storing one costs a GC barrier.
    if (this.replies != replies || this.descriptor != descriptor || this.window != window) {
      this.replies = replies;
      this.descriptor = descriptor;
      this.window = window;
    }
    if (descriptor.kind == Header.REQUEST) {
      if (!call.isReusable()) {
        call = new ServedCall();
      }
      call.of(descriptor, epoch);
    }
    open = true;
    this.epoch = epoch;
    serial++;
    return requireNonNull(handle);
  }

  /** Ends the callback. */
  void close() {
    close(null);
  }

  /**
   * Ends the callback of a message that has taken room in {@code throttles}. A retained one keeps
   * that room. Returns whether it was retained.
   */
  boolean close(@Nullable Throttles throttles) {
    HeldMessage taken = held;
    open = false;
    if (taken != null) {
      held = null;
      taken.adopt(throttles);
      taken.release();
      return true;
    }
    MessageDescriptor contents = requireNonNull(descriptor);
    if (contents.kind == Header.REQUEST) {
      replies().onReleased(call);
    }
    if (throttles != null) {
      throttles.release(contents.payloadBytes());
    }
    return false;
  }
}
