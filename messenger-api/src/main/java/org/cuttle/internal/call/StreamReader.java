package org.cuttle.internal.call;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.concurrent.TimeoutException;
import org.cuttle.RetainedMessage;
import org.jspecify.annotations.Nullable;

/**
 * The receiving half of a stream: the messages that have not been read, and the credit for more.
 * Its window grows while the reader keeps running dry, as far as the messenger's allowance for all
 * streams goes. Any thread may call it.
 */
final class StreamReader {
  private static final long FIRST_WINDOW_BYTES = 2 * StreamCredit.FIRST_LIMIT;

  private record Unread(RetainedMessage message, long cost) {}

  private final StreamHost host;
  private final ArrayDeque<Unread> unread = new ArrayDeque<>(0);
  private @Nullable StreamRoute route;
  private long limit = StreamCredit.FIRST_LIMIT;
  private long windowBytes = FIRST_WINDOW_BYTES;
  private long arrived;
  private long read;
  private long readAtGrowth;
  private boolean hasReader;

  /** Whether nothing more will arrive. */
  private boolean ended;

  private @Nullable Exception failure;

  StreamReader(StreamHost host) {
    this.host = host;
  }

  synchronized void attach(StreamRoute route) {
    this.route = route;
    grant();
  }

  /**
   * Returns whether the peer may send a message of this size. One that crosses the end of the call
   * is no fault.
   */
  synchronized boolean allows(int payloadBytes) {
    return ended || StreamCredit.allows(arrived, StreamCredit.costOf(payloadBytes), limit);
  }

  /** Takes over a message. */
  synchronized void add(RetainedMessage message, int payloadBytes) {
    if (ended) {
      message.close();
      return;
    }
    Unread added = new Unread(message, StreamCredit.costOf(payloadBytes));
    unread.add(added);
    arrived += added.cost();
  }

  synchronized @Nullable RetainedMessage poll() throws IOException, TimeoutException {
    hasReader = true;
    Unread next = unread.poll();
    if (next != null) {
      read += next.cost();
    } else if (ended) {
      throwIfFailed();
    } else if (read - readAtGrowth >= windowBytes / 2) {
      long wanted =
          Math.min(host.maxWindowBytes().getAsLong(), 4 * (read - readAtGrowth)) - windowBytes;
      windowBytes += wanted > 0 ? host.memory().takeForStream(wanted) : 0;
      readAtGrowth = read;
    }
    grant();
    return next == null ? null : next.message();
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
   * Takes no more. What has arrived can still be read, and after that comes {@code cause}, if there
   * is one.
   */
  synchronized void end(@Nullable Exception cause) {
    if (!ended) {
      ended = true;
      failure = cause;
      if (windowBytes > FIRST_WINDOW_BYTES) {
        host.memory().giveBackFromStream(windowBytes - FIRST_WINDOW_BYTES);
      }
    }
  }

  /** Ends it, even if it had ended well, and frees what was not read. */
  synchronized void discard(Exception cause) {
    end(cause);
    failure = failure == null ? cause : failure;
    while (!unread.isEmpty()) {
      unread.remove().message().close();
    }
  }

  private void grant() {
    if (hasReader && !ended && route != null && read + windowBytes - limit >= windowBytes / 4) {
      limit = read + windowBytes;
      route.grant(limit);
    }
  }
}
