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
 * A received message that is valid only for the length of one callback, because it reads the bytes
 * in place and does not copy them. If the message is dispatched on arrival, the bytes lie in the
 * buffer that the link read them into. Otherwise they lie in the connection's {@link Inbox}.
 *
 * <p>A message that is dispatched on arrival may be read only by the worker. One that is dispatched
 * from the inbox may be read by any thread, until the callback returns.
 */
public final class CallbackMessage extends ReceivedMessage {
  /**
   * Shows the application one message after another, without allocating an object for each. Each
   * worker has a cursor, and so does each queue of an inbox. One thread at a time may move it.
   *
   * <p>The cursor has two {@link CallbackMessage} objects, and uses them in turn. So an application
   * that stores a message without retaining it, and reads it during the next callback, gets an
   * exception and not the next message's bytes.
   */
  public static final class Cursor {
    /**
     * The worker, which is the only thread that may read the messages. It is null in the cursor of
     * an inbox, because a handler there may block while other threads read the message for it.
     */
    private final @Nullable Worker worker;

    private final Allocator pool;
    private final CallbackMessage first = new CallbackMessage(this, 1);
    private final CallbackMessage second = new CallbackMessage(this, 3);

    /**
     * Counts each open and each close. Its remainder by 4 says which of the two objects is valid,
     * if either is.
     */
    private long steps;

    private @Nullable Thread dispatchThread;
    private @Nullable AsyncConnection origin;
    private @Nullable MessageDescriptor descriptor;
    private @Nullable ReceiveWindow window;
    private int epoch;
    private @Nullable HeldMessage held;

    /**
     * The state of the current request. The object is reused for each request, until one of them
     * needs it after its callback has returned.
     */
    private ServedCall call = new ServedCall();

    public Cursor(@Nullable Worker worker, Allocator pool) {
      this.worker = worker;
      this.pool = pool;
    }

    /**
     * Says where the next messages come from, and which of the connection's sessions they came on.
     * The window is null for messages that this end sent, and that are being reported as
     * undelivered.
     */
    Cursor over(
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
      this.epoch = epoch;
      return this;
    }

    /** Returns the message that the descriptor points at now. It is valid until {@link #close}. */
    CallbackMessage open() {
      MessageDescriptor contents = requireNonNull(descriptor);
      if (contents.kind == Header.REQUEST) {
        if (!call.isReusable()) {
          call = new ServedCall();
        }
        call.of(contents, epoch);
      }
      // An odd count means open. The count is odd already if a failure of the engine kept the last
      // message from being closed.
      steps = (steps + 1) | 1;
      return (steps & 2) == 0 ? first : second;
    }

    /**
     * Ends the callback. A message that was retained keeps the room that it has taken in {@code
     * throttles}, and any other gives it back. Returns whether a message or a request was retained.
     */
    boolean close(@Nullable Throttles throttles) {
      HeldMessage taken = held;
      steps++;
      if (taken != null) {
        held = null;
        taken.adopt(throttles);
        taken.release();
        return true;
      }
      MessageDescriptor contents = requireNonNull(descriptor);
      if (contents.kind == Header.REQUEST && !call.isAnswered()) {
        requireNonNull(origin).replies.onReleased(call);
      }
      if (throttles != null) {
        throttles.release(contents.payloadBytes());
      }
      return false;
    }
  }

  private final Cursor cursor;

  /** The cursor's steps, modulo 4, while this object is valid. */
  private final int turn;

  private CallbackMessage(Cursor cursor, int turn) {
    this.cursor = cursor;
    this.turn = turn;
  }

  @Override
  public MessageDescriptor descriptor() {
    if ((cursor.steps & 3) != turn || (cursor.worker != null && !cursor.worker.isCurrent())) {
      throw new IllegalStateException(
          "A message is valid only during its callback. Call retain() to keep it.");
    }
    return requireNonNull(cursor.descriptor);
  }

  @Override
  public Connection connection() {
    var _ = descriptor();
    return origin();
  }

  @Override
  AsyncConnection origin() {
    return requireNonNull(cursor.origin);
  }

  @Override
  ServedCall call() {
    return cursor.call;
  }

  @Override
  protected long serial() {
    return cursor.steps;
  }

  @Override
  boolean isInCallback() {
    return cursor.worker != null || cursor.dispatchThread == Thread.currentThread();
  }

  /**
   * Returns a copy that outlives the callback. The cursor keeps a reference to that copy, so that
   * {@link Cursor#close} can give it the room in the throttles and the duty to answer. A reply is
   * the exception, since it takes no room in a throttle and needs no answer.
   */
  @Override
  HeldMessage hold() {
    return descriptor().kind == Header.REPLY ? copy() : retainCopy();
  }

  /** Adds the message to those that a stream has yet to read. */
  void addTo(StreamEnd stream) {
    origin().calls.addTo(stream, descriptor(), requireNonNull(cursor.window));
  }

  /** Returns the one copy that all the message's handles refer to, with a new reference. */
  private synchronized HeldMessage retainCopy() {
    if (cursor.held == null) {
      cursor.held = copy();
      if (isRequest()) {
        origin().replies.served.makeCrossThread(call());
      }
    }
    return requireNonNull(cursor.held).retain();
  }

  private HeldMessage copy() {
    if (cursor.worker != null) {
      origin().status.counters().onCopied(HeldMessage.bytesCopied(descriptor()));
    }
    return new HeldMessage(
        origin(),
        cursor.epoch,
        descriptor(),
        cursor.window,
        cursor.pool,
        isRequest() ? call() : null);
  }
}
