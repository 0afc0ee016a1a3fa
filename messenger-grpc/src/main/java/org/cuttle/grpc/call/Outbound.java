package org.cuttle.grpc.call;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.grpc.Status;
import java.time.Duration;
import java.util.ArrayDeque;
import org.cuttle.Connection;
import org.cuttle.MessageStream;
import org.cuttle.SendResult;
import org.cuttle.grpc.wire.Frame;
import org.cuttle.grpc.wire.Part.End;
import org.cuttle.grpc.wire.Part.Headers;
import org.cuttle.grpc.wire.Serialized;
import org.jspecify.annotations.Nullable;

/**
 * Holds the frames that one end of a call has written and that Cuttle has not yet accepted. One of
 * the frames is the call's request or reply, and the others go on the call's stream, if the call
 * has one.
 *
 * <p>gRPC's API cannot refuse a send, so a frame that Cuttle pushes back waits here and counts
 * against the memory limit. The sending thread blocks only once that limit is reached. Any thread
 * may call this class, and it holds no lock while it calls back into its {@link CallStream}.
 */
public final class Outbound {
  private static final int DEFAULT_READY_BYTES = 32 * 1024;

  /** At the memory limit, a sender waits this long for one more of its frames to leave. */
  private static final Duration MAX_STALL = Duration.ofMinutes(1);

  /** A frame, and the memory that is reserved for it. The outbound's lock guards it. */
  private static final class Pending {
    final Frame frame;
    final int bytes;
    boolean reserved;
    boolean gone;

    Pending(Frame frame) {
      this.frame = frame;
      this.bytes = frame.bytes();
    }
  }

  private final CallStream call;
  private final CallTransport transport;
  private final Connection connection;

  /** Null if the call has no stream in this direction, so that all must go in one frame. */
  private final @Nullable ArrayDeque<Pending> queue;

  private @Nullable MessageStream stream;

  /** What has been written since the last flush. */
  private @Nullable Frame draft;

  /** The frame that ends this direction, until the stream has taken all that came before it. */
  private @Nullable Pending last;

  /** The request or the reply, while it waits in the transport's {@link Line}. */
  private @Nullable Pending inLine;

  private long queuedBytes;
  private long framesGone;
  private int readyBytes = DEFAULT_READY_BYTES;
  private int waiters;
  private boolean finished;
  private boolean streamEnded;
  private boolean discarded;
  private volatile boolean ready;

  Outbound(CallStream call, CallTransport transport, boolean streams) {
    this.call = call;
    this.transport = transport;
    this.connection = transport.connection();
    this.queue = streams ? new ArrayDeque<>(2) : null;
    this.ready = !streams;
  }

  boolean isReady() {
    return ready;
  }

  /** Returns whether the request or the reply is waiting for room on the connection. */
  public synchronized boolean isInLine() {
    return inLine != null;
  }

  public void setReadyThreshold(int bytes) {
    synchronized (this) {
      readyBytes = bytes;
    }
    drain();
  }

  /** Sends on this stream from now on. */
  public void attach(MessageStream attached) {
    synchronized (this) {
      stream = attached;
    }
    drain();
  }

  /** Sends headers as the request that opens a stream. */
  public void open(Headers headers) {
    Pending opening = new Pending(new Frame().with(headers));
    post(opening);
    holdMemoryFor(opening);
  }

  public synchronized void write(Headers headers) {
    draft = takeDraft().with(headers);
  }

  /** Takes over a message. Returns false if the call has no stream, and has a message already. */
  boolean write(Serialized message) {
    if (queue != null && hasDraftedMessage()) {
      flush();
    }
    synchronized (this) {
      if (discarded || finished || hasDraftedMessage()) {
        message.free();
        return discarded || finished;
      }
      draft = takeDraft().with(message);
      return true;
    }
  }

  /** Sends what has been written, unless it must wait to go with the end. */
  void flush() {
    if (queue == null) {
      return;
    }
    Pending added;
    synchronized (this) {
      if (draft == null || discarded) {
        return;
      }
      added = new Pending(takeDraft());
      queue.add(added);
      queuedBytes += added.bytes;
    }
    drain();
    holdMemoryFor(added);
  }

  /**
   * Ends this direction after all that has been written. With an end, the last frame is the request
   * or the reply. With none, the stream is finished.
   */
  public void finish(@Nullable End end) {
    if (end == null) {
      flush();
    }
    Pending ending;
    boolean hasMessage;
    synchronized (this) {
      if (finished || discarded) {
        return;
      }
      finished = true;
      hasMessage = hasDraftedMessage();
      ending = end == null ? null : new Pending(takeDraft().with(end));
      last = ending;
    }
    drain();
    if (ending != null && hasMessage) {
      holdMemoryFor(ending);
    }
  }

  /** Gives the stream all that it takes. */
  void drain() {
    Pending ending = null;
    MessageStream finishing = null;
    boolean becameReady = false;
    try {
      synchronized (this) {
        if (discarded) {
          return;
        }
        if (queue != null && stream != null) {
          drainInto(stream, queue);
          boolean wasReady = ready;
          ready = !streamEnded && queuedBytes < readyBytes;
          becameReady = ready && !wasReady;
        }
        if (finished && (queue == null || queue.isEmpty())) {
          ending = last;
          finishing = last == null ? stream : null;
          last = null;
          stream = null;
        }
      }
    } catch (RuntimeException e) {
      call.abort(Statuses.ofRefusedSend(e));
      return;
    }
    if (ending != null) {
      post(ending);
    } else if (finishing != null) {
      finishing.finish();
    } else if (becameReady) {
      call.onReady();
    }
  }

  /** Frees what is queued, and whatever is still written. */
  void discard() {
    Pending waiting;
    synchronized (this) {
      if (discarded) {
        return;
      }
      discarded = true;
      ready = false;
      if (draft != null) {
        takeDraft().close();
      }
      while (queue != null && !queue.isEmpty()) {
        free(queue.remove());
      }
      waiting = inLine;
      free(last);
      free(inLine);
      last = null;
      inLine = null;
      wakeWaiters();
    }
    if (waiting != null) {
      transport.line.remove(this);
    }
  }

  /** Offers the request or the reply to Cuttle. Returns false if it must be offered again. */
  boolean offer() {
    Pending offered;
    synchronized (this) {
      offered = inLine;
      inLine = null;
    }
    return offered == null || offer(offered);
  }

  synchronized void wakeWaiters() {
    if (waiters > 0) {
      notifyAll();
    }
  }

  private void post(Pending pending) {
    boolean tried = transport.line.isEmpty();
    if (tried ? !offer(pending) : keepInLine(pending)) {
      transport.line.add(this, tried);
    }
  }

  private boolean offer(Pending pending) {
    try {
      if (!call.offer(pending.frame)) {
        return !keepInLine(pending);
      }
    } catch (RuntimeException e) {
      call.abort(Statuses.ofRefusedSend(e));
    }
    synchronized (this) {
      free(pending);
    }
    return true;
  }

  /** Returns false if the call has ended, and then frees the frame. */
  private synchronized boolean keepInLine(Pending pending) {
    if (discarded) {
      free(pending);
    } else {
      inLine = pending;
    }
    return !discarded;
  }

  /** A stream that has ended drops its frames. The call hears why from its other direction. */
  private void drainInto(MessageStream target, ArrayDeque<Pending> frames) {
    for (Pending next; (next = frames.peek()) != null; ) {
      SendResult result = streamEnded ? SendResult.CLOSED : target.send(next.frame.toEnvelope());
      if (result == SendResult.BACK_PRESSURED) {
        return;
      }
      streamEnded = result != SendResult.ACCEPTED;
      queuedBytes -= next.bytes;
      free(frames.remove());
    }
  }

  private synchronized boolean hasDraftedMessage() {
    return draft != null && draft.hasMessage();
  }

  private Frame takeDraft() {
    Frame taken = draft == null ? new Frame() : draft;
    draft = null;
    return taken;
  }

  private void free(@Nullable Pending pending) {
    if (pending != null) {
      pending.gone = true;
      pending.frame.close();
      if (pending.reserved) {
        connection.unreserve(pending.bytes);
      }
      framesGone++;
      wakeWaiters();
    }
  }

  /** Counts a frame against the memory limit unless it has left, or else ends the call. */
  private void holdMemoryFor(Pending pending) {
    Status failure;
    synchronized (this) {
      failure = tryReserve(pending) ? null : awaitMemory(pending);
    }
    if (failure != null) {
      call.abort(failure);
    }
  }

  private boolean tryReserve(Pending pending) {
    if (pending.gone || discarded) {
      return true;
    }
    pending.reserved = connection.tryReserve(pending.bytes);
    return pending.reserved;
  }

  /** Returns why the call must end, or null once the frame has memory or has left. */
  private @Nullable Status awaitMemory(Pending pending) {
    if (connection.messenger().isOnWorker()) {
      return exhausted("a direct executor cannot wait");
    }
    waiters++;
    transport.awaitingMemory.add(this);
    try {
      for (long seen = -1, deadlineNanos = 0; !tryReserve(pending); ) {
        if (seen != framesGone) {
          seen = framesGone;
          deadlineNanos = System.nanoTime() + MAX_STALL.toNanos();
        }
        long leftNanos = deadlineNanos - System.nanoTime();
        if (leftNanos <= 0) {
          return exhausted("it has taken none of this call's messages for a minute");
        }
        NANOSECONDS.timedWait(this, leftNanos);
      }
      return null;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return exhausted("the sender was interrupted");
    } finally {
      if (--waiters == 0) {
        transport.awaitingMemory.remove(this);
      }
    }
  }

  private Status exhausted(String why) {
    return Status.RESOURCE_EXHAUSTED.withDescription(
        ("The messages that wait for %s have reached memoryLimit, and %s. Raise the limit, or"
                + " send less at once: on fewer calls, and only while isReady() is true.")
            .formatted(connection, why));
  }
}
