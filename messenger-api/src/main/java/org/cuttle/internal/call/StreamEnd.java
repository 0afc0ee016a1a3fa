package org.cuttle.internal.call;

import java.io.IOException;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;
import org.cuttle.internal.session.MessageDescriptor;
import org.jspecify.annotations.Nullable;

/**
 * What stands behind a {@link MessageStream}, at either end of its call. Any thread may call it,
 * except where a method says otherwise.
 */
public final class StreamEnd {
  private final StreamHost host;
  private final Readiness readiness;
  private final StreamWriter writer;
  private final StreamReader reader;
  private boolean attached;

  public StreamEnd(StreamHost host) {
    this.host = host;
    this.readiness = new Readiness(host);
    this.writer = new StreamWriter(readiness);
    this.reader = new StreamReader(host);
  }

  // For the application.

  public SendResult send(MessageDescriptor message) {
    return writer.send(message);
  }

  /** Sends a message, waiting for room. It is asked for anew at each try. */
  public void sendBlocking(Supplier<MessageDescriptor> message)
      throws IOException, TimeoutException, InterruptedException {
    host.checkMayBlock().run();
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
    return reader.poll();
  }

  public @Nullable RetainedMessage receive()
      throws IOException, TimeoutException, InterruptedException {
    host.checkMayBlock().run();
    while (true) {
      long seen = readiness.changes();
      RetainedMessage next = reader.poll();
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
   * Lets the handler's end send, and tells the caller's that it may. Called once, before the
   * application has it.
   */
  public void accept(StreamRoute route) {
    route.grant(StreamCredit.FIRST_LIMIT);
    attach(route);
  }

  /** Only the worker may ask it, and only of the caller's end. */
  public boolean isAttached() {
    return attached;
  }

  /** The other end is known to have the stream. */
  public void attach(StreamRoute route) {
    attached = true;
    writer.attach(route);
    reader.attach(route);
  }

  public boolean allows(int payloadBytes) {
    return reader.allows(payloadBytes);
  }

  /** Takes over a message. */
  public void onMessage(RetainedMessage message, int payloadBytes) {
    reader.add(message, payloadBytes);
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
