package org.cuttle.internal.stream;

import java.io.IOException;
import java.util.concurrent.TimeoutException;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.jspecify.annotations.Nullable;

/**
 * The receiving half of one end of a stream. It keeps the messages that have not been read, and
 * gives the other end credit for more as the application reads them. The stream's window, which is
 * how far that credit reaches beyond what has been read, grows when the application keeps finding
 * no message to read. Any thread may call it.
 */
final class StreamReader extends Expected {
  private static final long FIRST_WINDOW_BYTES = 2 * StreamCredit.FIRST_LIMIT;

  private final StreamHost host;
  private final StreamRoute route;
  private final Unread unread;
  private @Nullable Throttles throttles;
  private long limit = StreamCredit.FIRST_LIMIT;
  private long windowBytes = FIRST_WINDOW_BYTES;
  private long arrived;
  private long read;
  private long readAtGrowth;
  private boolean open;
  private boolean hasReader;

  /** Whether nothing more will arrive. */
  private boolean ended;

  private @Nullable Exception failure;

  StreamReader(StreamHost host, StreamRoute route, Unread unread) {
    this.host = host;
    this.route = route;
    this.unread = unread;
  }

  synchronized void open(@Nullable Throttles throttles) {
    this.throttles = throttles;
    open = true;
    grant();
  }

  /**
   * Returns whether the peer may send a message. After the end of the call any message is allowed,
   * since the peer may have sent it before it learnt of the end.
   */
  synchronized boolean allowsMore() {
    return ended || arrived < limit;
  }

  synchronized void add(MessageDescriptor message, ReceiveWindow window) {
    countArrival();
    if (!ended) {
      unread.add(message, window);
      arrived += StreamCredit.costOf(message.payloadBytes());
      awaitBy(null);
    }
  }

  /**
   * Returns the next message, or null if there is none to give. If none has arrived, it records
   * that {@code reader} is waiting for one.
   */
  synchronized @Nullable RetainedMessage poll(Object reader) throws IOException, TimeoutException {
    hasReader = true;
    RetainedMessage next = null;
    if (!unread.isEmpty()) {
      next = take();
    } else if (ended) {
      throwIfFailed();
    } else {
      awaitBy(reader);
      if (read - readAtGrowth >= windowBytes / 2) {
        windowBytes =
            Math.max(
                windowBytes,
                Math.min(host.maxWindowBytes().getAsLong(), 4 * (read - readAtGrowth)));
        readAtGrowth = read;
      }
    }
    grant();
    return next;
  }

  synchronized boolean isFinished() {
    return ended && failure == null && unread.isEmpty();
  }

  synchronized void throwIfFailed() throws IOException, TimeoutException {
    if (failure instanceof TimeoutException late) {
      throw late;
    }
    if (failure != null) {
      throw (IOException) failure;
    }
  }

  /**
   * Takes no more. What has arrived can still be read, and after that comes {@code cause}, if any.
   */
  synchronized void end(@Nullable Exception cause) {
    if (!ended) {
      ended = true;
      failure = cause;
      if (cause != null && throttles != null) {
        // A throttle must not keep the reader from learning that its call has failed.
        throttles.cancel();
        throttles = null;
      }
      tellOffer();
    }
  }

  /** Ends it, even if it had ended well, and frees what was not read. */
  synchronized void discard(Exception cause) {
    end(cause);
    failure = failure == null ? cause : failure;
    if (throttles != null) {
      throttles.cancel();
    }
    unread.clear();
  }

  /** Returns what its reader waits for, or null if that is nothing. */
  synchronized @Nullable String describeWait() {
    Offer offered = offer();
    if (throttles != null && throttles.isWaiting()) {
      return "its next message waits for a throttle";
    }
    if (!unread.isEmpty()) {
      return "its messages wait to be read";
    }
    return offered != null
        ? offered.describeWait()
        : reader() != null && !ended ? "its reader waits for the peer to send" : null;
  }

  private @Nullable RetainedMessage take() {
    int bytes = unread.peek().payloadBytes();
    Throttles applied = unread.peek().kind == Header.STREAM ? throttles : null;
    if (applied != null && !applied.acquire(bytes)) {
      return null;
    }
    read += StreamCredit.costOf(bytes);
    return unread.take(applied);
  }

  private void grant() {
    if (hasReader && !ended && open && read + windowBytes - limit >= windowBytes / 4) {
      limit = read + windowBytes;
      route.grant(limit);
    }
  }
}
