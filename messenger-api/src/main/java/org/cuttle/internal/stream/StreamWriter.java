package org.cuttle.internal.stream;

import org.cuttle.SendResult;
import org.cuttle.internal.session.MessageDescriptor;

/**
 * The sending half of a stream. Any thread may call it. Its lock is held while a message is copied,
 * so the worker takes the lock only when the stream opens.
 */
final class StreamWriter {
  private final StreamRoute route;
  private volatile long limit = StreamCredit.FIRST_LIMIT;
  private volatile boolean stopped;
  private boolean open;
  private volatile long position;
  private boolean finished;

  StreamWriter(StreamRoute route) {
    this.route = route;
  }

  synchronized void open() {
    open = true;
    route.open();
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
    // Until the handler has taken the stream, the route can keep one message.
    boolean hasCredit = open ? hasCredit() : position == 0;
    SendResult result = hasCredit ? route.send(message) : SendResult.BACK_PRESSURED;
    if (result == SendResult.ACCEPTED) {
      long end = position + StreamCredit.costOf(message.payloadBytes());
      position = end;
    }
    return result;
  }

  synchronized void finish() {
    if (!finished && !stopped && open) {
      route.finish();
    }
    finished = true;
  }

  synchronized boolean isFinished() {
    return finished;
  }

  boolean hasCredit() {
    return position < limit;
  }

  /** Only the worker may call it. */
  void onCredit(long newLimit) {
    limit = Math.max(limit, newLimit);
  }

  void stop() {
    stopped = true;
    route.close();
  }
}
