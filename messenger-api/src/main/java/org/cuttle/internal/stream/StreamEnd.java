package org.cuttle.internal.stream;

import java.io.IOException;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import java.util.function.Supplier;
import org.cuttle.Placement;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.jspecify.annotations.Nullable;

/**
 * One end of a call's stream, either the caller's or the handler's. It joins a {@link StreamWriter}
 * and a {@link StreamReader}. The application uses it through a {@link StreamHandle}, and the
 * connection gives it what arrives from the other end. Any thread may call it, except where a
 * method says otherwise.
 */
public final class StreamEnd {
  private final StreamHost host;
  private final Readiness readiness;
  private final StreamWriter writer;
  private final StreamReader reader;
  private final StreamRoute route;
  private final Unread unread;

  /** Chooses where the data of the messages that arrive lands, if the application has given one. */
  public final @Nullable Placement placement;

  private boolean open;

  /**
   * Makes an end that is not open yet.
   *
   * @param depth the depth of the calls that the stream's listener makes
   * @param routes makes the stream's route. It is given a task, which the route must run when a
   *     send that was pushed back is worth another try
   */
  public StreamEnd(
      StreamHost host,
      int depth,
      Function<Runnable, StreamRoute> routes,
      Unread unread,
      @Nullable Placement placement) {
    this.host = host;
    this.placement = placement;
    this.readiness = new Readiness(host, depth);
    this.route = routes.apply(readiness);
    this.unread = unread;
    this.writer = new StreamWriter(route);
    this.reader = new StreamReader(host, route, unread);
  }

  public StreamRoute route() {
    return route;
  }

  public Unread unread() {
    return unread;
  }

  // For the application.

  public SendResult send(MessageDescriptor message) {
    return writer.send(message);
  }

  /** Sends a message, waiting for room. The supplier is asked for the message again at each try. */
  public void sendBlocking(Supplier<MessageDescriptor> message)
      throws IOException, TimeoutException, InterruptedException {
    host.workers().checkMayBlock();
    while (true) {
      long seen = readiness.changes();
      SendResult result = writer.send(message.get());
      if (result == SendResult.ACCEPTED) {
        return;
      }
      if (result == SendResult.CLOSED) {
        reader.throwIfFailed();
        throw new IOException("Cannot send on a stream whose call has ended");
      }
      readiness.awaitChange(seen);
    }
  }

  public void finish() {
    writer.finish();
  }

  public boolean hasFinishedSending() {
    return writer.isFinished();
  }

  public @Nullable RetainedMessage poll() throws IOException, TimeoutException {
    return reader.poll(this);
  }

  public @Nullable RetainedMessage receive()
      throws IOException, TimeoutException, InterruptedException {
    host.workers().checkMayBlock();
    while (true) {
      long seen = readiness.changes();
      RetainedMessage next = reader.poll(Thread.currentThread());
      if (next != null || reader.isFinished()) {
        return next;
      }
      readiness.awaitChange(seen);
    }
  }

  public boolean isFinished() {
    return reader.isFinished();
  }

  public void setListener(Runnable listener) {
    readiness.setListener(listener);
  }

  // For the connection.

  /**
   * Lets the handler's end send, and tells the caller's end that it may send too. It is called
   * once.
   */
  public void accept(Function<Runnable, @Nullable Throttles> throttles) {
    route.grant(StreamCredit.FIRST_LIMIT);
    open(throttles);
  }

  /**
   * Returns whether this end has been opened. Only the worker may ask, and only of the caller's
   * end.
   */
  public boolean isOpen() {
    return open;
  }

  /** Opens this end for reading and sending, once the other end is known to have the stream. */
  public void open(Function<Runnable, @Nullable Throttles> throttles) {
    open = true;
    // A throttle calls its waker under its own lock, where no listener may run. So the wake-up is
    // passed to the worker.
    reader.open(throttles.apply(() -> host.later().execute(readiness)));
    writer.open();
  }

  public Expected nextMessage() {
    return reader;
  }

  /** Returns what it waits for, or null if that is nothing. */
  public @Nullable String describeWait() {
    String reading = reader.describeWait();
    String sending = writer.hasCredit() ? null : "its sender waits for the peer to read";
    return reading == null ? sending : sending == null ? reading : reading + ", and " + sending;
  }

  public boolean allowsMore() {
    return reader.allowsMore();
  }

  /** Keeps a message that has just arrived. */
  public void onMessage(MessageDescriptor message, ReceiveWindow window) {
    reader.add(message, window);
    readiness.run();
  }

  public void onCredit(long limit) {
    writer.onCredit(limit);
    readiness.run();
  }

  /** The caller has sent its last message, and the handler may go on. */
  public void onCallerFinished() {
    reader.end(null);
    readiness.run();
  }

  /**
   * The call has ended, with an {@link IOException}, a {@link TimeoutException} or neither. What
   * has arrived can still be read.
   */
  public void end(@Nullable Exception cause) {
    reader.end(cause);
    writer.stop();
    readiness.run();
  }

  /** As {@link #end}, but what has not been read is freed. */
  public void discard(Exception cause) {
    reader.discard(cause);
    writer.stop();
    readiness.run();
  }
}
