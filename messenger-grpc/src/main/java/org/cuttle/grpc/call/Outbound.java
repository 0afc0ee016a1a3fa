package org.cuttle.grpc.call;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.grpc.Status;
import java.time.Duration;
import java.util.ArrayDeque;
import org.cuttle.MessageStream;
import org.cuttle.Messenger;
import org.cuttle.SendResult;
import org.cuttle.grpc.wire.Frame;
import org.jspecify.annotations.Nullable;

/**
 * The frames of a call that its stream has not yet taken. gRPC never refuses a send, and asks
 * senders to watch {@code isReady}. One that does not is made to wait here, so that the queue has a
 * limit. Any thread may call it.
 */
public final class Outbound {
  /** What a call hears. No lock is held meanwhile. */
  public interface Listener {
    /** {@link #isReady} has become true. */
    void onReady();

    /** The stream has taken all that came before {@link #finish}. */
    void onDrained(MessageStream stream);

    /** A frame cannot be sent, so the call must end. */
    void onFailed(Status status);
  }

  private static final int DEFAULT_READY_BYTES = 32 * 1024;

  /** Above this, a sender waits. */
  private static final long WAIT_BYTES = 16L << 20;

  /** Above this, a sender that cannot wait fails its call. */
  private static final long MAX_BYTES = 64L << 20;

  /** A sender waits this long at most for the stream to take one more frame. */
  private static final Duration MAX_STALL = Duration.ofMinutes(1);

  private final Messenger messenger;
  private final Listener listener;
  private final ArrayDeque<Frame> queue = new ArrayDeque<>(2);
  private @Nullable MessageStream stream;
  private long queuedBytes;
  private long framesSent;
  private int readyBytes = DEFAULT_READY_BYTES;
  private int waiters;
  private boolean finished;
  private boolean drainReported;
  private boolean discarded;
  private boolean lastAttempt;
  private volatile boolean ready;

  public Outbound(Messenger messenger, Listener listener) {
    this.messenger = messenger;
    this.listener = listener;
  }

  public boolean isReady() {
    return ready;
  }

  public void setReadyThreshold(int bytes) {
    synchronized (this) {
      readyBytes = bytes;
    }
    flush();
  }

  /** Sends on this stream from now on. An earlier one must have taken nothing. */
  public void attach(MessageStream stream) {
    synchronized (this) {
      this.stream = stream;
      drainReported = false;
    }
    flush();
  }

  /** The other end has answered, so the call will not be tried again on another stream. */
  public synchronized void commit() {
    lastAttempt = true;
  }

  /** Takes over a frame. */
  public void send(Frame frame) {
    boolean overLimit;
    synchronized (this) {
      if (discarded) {
        frame.close();
        return;
      }
      overLimit = queuedBytes > WAIT_BYTES;
      queue.add(frame);
      queuedBytes += frame.bytes();
    }
    flush();
    if (overLimit && !awaitRoom()) {
      listener.onFailed(
          Status.RESOURCE_EXHAUSTED.withDescription(
              "The other end is not reading, and this call has queued all that it may. Send only while isReady() is true."));
    }
  }

  public void finish() {
    synchronized (this) {
      finished = true;
    }
    flush();
  }

  /** Gives the stream all that it takes. */
  public void flush() {
    MessageStream drained = null;
    boolean becameReady;
    try {
      synchronized (this) {
        if (stream == null || discarded) {
          return;
        }
        if (!drainInto(stream)) {
          discard();
          return;
        }
        becameReady = !ready && queuedBytes < readyBytes;
        ready = queuedBytes < readyBytes;
        if (finished && queue.isEmpty() && !drainReported) {
          drainReported = true;
          drained = stream;
        }
      }
    } catch (RuntimeException e) {
      listener.onFailed(Statuses.ofRefusedSend(e));
      return;
    }
    if (becameReady) {
      listener.onReady();
    }
    if (drained != null) {
      listener.onDrained(drained);
    }
  }

  /** Frees what is queued, and whatever is still sent. */
  public synchronized void discard() {
    discarded = true;
    ready = false;
    queue.forEach(Frame::close);
    queue.clear();
    queuedBytes = 0;
    wakeWaiters();
  }

  /**
   * Returns false if nothing more can ever be sent. Until then a frame that a closed stream refuses
   * stays, for the call's next attempt.
   */
  private boolean drainInto(MessageStream target) {
    for (Frame next; (next = queue.peek()) != null; framesSent++) {
      SendResult result = target.send(next.toEnvelope());
      if (result != SendResult.ACCEPTED) {
        return result == SendResult.BACK_PRESSURED || !lastAttempt;
      }
      lastAttempt = true;
      queuedBytes -= next.bytes();
      queue.remove().close();
      wakeWaiters();
    }
    return true;
  }

  private void wakeWaiters() {
    if (waiters > 0) {
      notifyAll();
    }
  }

  /** Returns false if the call must fail. */
  private synchronized boolean awaitRoom() {
    long deadlineNanos = 0;
    waiters++;
    try {
      for (long seen = -1; queuedBytes > WAIT_BYTES && !messenger.isOnWorker(); ) {
        if (seen != framesSent) {
          seen = framesSent;
          deadlineNanos = System.nanoTime() + MAX_STALL.toNanos();
        }
        long leftNanos = deadlineNanos - System.nanoTime();
        if (leftNanos <= 0) {
          return false;
        }
        NANOSECONDS.timedWait(this, leftNanos);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } finally {
      waiters--;
    }
    return queuedBytes <= MAX_BYTES;
  }
}
