package org.cuttle.internal.stream;

import org.cuttle.SendResult;
import org.cuttle.internal.session.MessageDescriptor;

/**
 * The sending half of one end of a stream. It passes messages to the stream's route while the other
 * end has given credit for them. Any thread may call it.
 *
 * <p>A sender holds this object's lock while its message is copied, which can take long. So that
 * the worker is not held up meanwhile, the engine takes the lock on the worker only when the stream
 * opens. New credit and the end of the call are recorded in volatile fields instead.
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
