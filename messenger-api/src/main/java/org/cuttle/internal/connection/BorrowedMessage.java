package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import org.cuttle.Connection;
import org.cuttle.internal.answer.ServedCall;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.stream.StreamEnd;
import org.cuttle.internal.stream.Throttles;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * Points at one message after another, where each landed, for the length of a callback. That is in
 * a wire buffer if the callback is a worker's, and otherwise in its connection's {@link Inbox}.
 */
public final class BorrowedMessage extends ReceivedMessage {
  /**
   * The two objects of a worker, or of one queue of an inbox. They take turns, so that an
   * application which stores messages without retaining them gets an exception when it reads the
   * previous one.
   */
  public static final class Pair {
    private final BorrowedMessage even;
    private final BorrowedMessage odd;
    private long opened;

    /** With no {@code worker}, any thread may read the messages during their callbacks. */
    public Pair(@Nullable Worker worker, Allocator pool) {
      this.even = new BorrowedMessage(worker, pool);
      this.odd = new BorrowedMessage(worker, pool);
    }

    /** Points at a message. It has no window if it is this end's own, coming back undelivered. */
    BorrowedMessage open(
        AsyncConnection origin, MessageDescriptor descriptor, @Nullable ReceiveWindow window) {
      return open(origin, descriptor, window, origin.status.epoch());
    }

    /** As the other, for a message that has waited, and so may be of an earlier session. */
    BorrowedMessage open(
        AsyncConnection origin,
        MessageDescriptor descriptor,
        @Nullable ReceiveWindow window,
        int epoch) {
      return ((opened++ & 1) == 0 ? even : odd).open(origin, descriptor, window, epoch);
    }
  }

  /** Null in an inbox's. A handler there may block while other threads read the message for it. */
  private final @Nullable Worker worker;

  private final Allocator pool;
  private @Nullable Thread dispatchThread;
  private @Nullable AsyncConnection origin;
  private @Nullable MessageDescriptor descriptor;
  private @Nullable ReceiveWindow window;
  private @Nullable HeldMessage held;

  /** It serves one request after another, until one of them keeps it. */
  private ServedCall call = new ServedCall();

  private boolean isOpen;
  private int epoch;
  private long serial;

  private BorrowedMessage(@Nullable Worker worker, Allocator pool) {
    this.worker = worker;
    this.pool = pool;
  }

  @Override
  public MessageDescriptor descriptor() {
    if (!isOpen || (worker != null && !worker.isCurrent())) {
      throw new IllegalStateException(
          "A message is valid only during its callback. Call retain() to keep it.");
    }
    return requireNonNull(descriptor);
  }

  @Override
  public Connection connection() {
    var _ = descriptor();
    return origin();
  }

  @Override
  AsyncConnection origin() {
    return requireNonNull(origin);
  }

  @Override
  ServedCall call() {
    return call;
  }

  @Override
  protected long serial() {
    return serial;
  }

  @Override
  boolean isInCallback() {
    return worker != null || dispatchThread == Thread.currentThread();
  }

  /**
   * A reply takes no room in a throttle and needs no answer, so nothing else must find its copy.
   */
  @Override
  HeldMessage hold() {
    return descriptor().kind == Header.REPLY ? copy() : share();
  }

  /** Adds the message to those that a stream has yet to read. */
  void addTo(StreamEnd stream) {
    origin().calls.addTo(stream, descriptor(), requireNonNull(window));
  }

  /**
   * Ends the callback. A message that was retained keeps the room that it has taken in {@code
   * throttles}, and any other gives it back. Returns whether a message or a request was retained.
   */
  boolean close(@Nullable Throttles throttles) {
    HeldMessage taken = held;
    isOpen = false;
    if (taken != null) {
      held = null;
      taken.adopt(throttles);
      taken.release();
      return true;
    }
    MessageDescriptor contents = requireNonNull(descriptor);
    if (contents.kind == Header.REQUEST && !call.isAnswered()) {
      origin().replies.onReleased(call);
    }
    if (throttles != null) {
      throttles.release(contents.payloadBytes());
    }
    return false;
  }

  private BorrowedMessage open(
      AsyncConnection origin,
      MessageDescriptor descriptor,
      @Nullable ReceiveWindow window,
      int epoch) {
    if (worker == null) {
      dispatchThread = Thread.currentThread();
    }
    // These seldom change from one message to the next, and storing one costs a GC barrier.
    if (this.origin != origin || this.descriptor != descriptor || this.window != window) {
      this.origin = origin;
      this.descriptor = descriptor;
      this.window = window;
    }
    if (descriptor.kind == Header.REQUEST) {
      if (!call.isReusable()) {
        call = new ServedCall();
      }
      call.of(descriptor, epoch);
    }
    this.epoch = epoch;
    isOpen = true;
    serial++;
    return this;
  }

  /** Returns the one copy that all the message's handles share, with a new reference. */
  private synchronized HeldMessage share() {
    if (held == null) {
      held = copy();
      if (isRequest()) {
        origin().replies.served.share(call);
      }
    }
    return held.retain();
  }

  private HeldMessage copy() {
    if (worker != null) {
      origin().status.counters().onCopied(HeldMessage.bytesCopied(descriptor()));
    }
    return new HeldMessage(origin(), epoch, descriptor(), window, pool, isRequest() ? call : null);
  }
}
