package org.cuttle.internal.call;

import org.cuttle.SendResult;
import org.cuttle.internal.session.MessageDescriptor;
import org.jspecify.annotations.Nullable;

/**
 * The sending half of a stream. Any thread may call it. Its lock is held while a message is copied,
 * so the worker takes that only to attach it.
 */
final class StreamWriter {
  private final Runnable onRoom;
  private volatile long limit = StreamCredit.FIRST_LIMIT;
  private volatile boolean stopped;
  private @Nullable StreamRoute route;
  private long position;
  private boolean finished;

  StreamWriter(Runnable onRoom) {
    this.onRoom = onRoom;
  }

  synchronized void attach(StreamRoute route) {
    this.route = route;
    if (finished && !stopped) {
      route.finish();
    }
  }

  synchronized SendResult send(MessageDescriptor message) {
    if (finished) {
      throw new IllegalStateException("This end has finished the stream");
    }
    if (stopped) {
      return SendResult.CLOSED;
    }
    long cost = StreamCredit.costOf(message.payloadBytes());
    SendResult result =
        route != null && StreamCredit.allows(position, cost, limit)
            ? route.send(message, onRoom)
            : SendResult.BACK_PRESSURED;
    position += result == SendResult.ACCEPTED ? cost : 0;
    return result;
  }

  synchronized void finish() {
    if (!finished && !stopped && route != null) {
      route.finish();
    }
    finished = true;
  }

  synchronized boolean isFinished() {
    return finished;
  }

  /** Only the worker may call it. */
  void onCredit(long newLimit) {
    limit = Math.max(limit, newLimit);
  }

  void stop() {
    stopped = true;
  }
}
