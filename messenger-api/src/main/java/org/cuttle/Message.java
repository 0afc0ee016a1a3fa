package org.cuttle;

import org.cuttle.frame.Header;
import org.cuttle.session.Parcel;

/**
 * A received message: a type, a small front and bulk data. It points at the bytes where they
 * landed, and is valid only during the callback that it was passed to, on that thread. {@link
 * #retain} keeps it for longer. The object itself is used again for later messages, so never store
 * one that is not retained.
 */
public abstract sealed class Message permits LandedMessage, RetainedMessage {

  private final Payload front;
  private final Payload data;

  @SuppressWarnings("this-escape") // The payloads only store the reference.
  Message() {
    front = new Payload(this, true);
    data = new Payload(this, false);
  }

  /** Returns the connection that it came on. */
  public abstract Connection connection();

  /** Returns the number that the sender chose. */
  public final int type() {
    return parcel().type;
  }

  /** Returns the priority that it was sent with. */
  public final Priority priority() {
    return Priority.ofStream(parcel().stream);
  }

  /** Returns the front, which may be empty. */
  public final Payload front() {
    return front;
  }

  /** Returns the data, which may be empty. Data larger than a chunk is page-aligned. */
  public final Payload data() {
    return data;
  }

  /** Returns whether the sender is waiting for {@link #reply} or {@link #fail}. */
  public final boolean isRequest() {
    return parcel().kind == Header.REQUEST;
  }

  /**
   * Answers a request, at the request's priority. It copies as {@link Connection#send(Envelope)}
   * does. The result is CLOSED if the session that asked has ended. Only the first answer that is
   * accepted counts.
   *
   * <p>An answer from within {@link Dispatcher#onMessage} is never pushed back, since requests wait
   * to be dispatched while there is no room for one. On an executor it waits, for up to the session
   * time-out, if other threads have taken that room meanwhile. A later answer can be
   * BACK_PRESSURED. It is then not sent, and if the message is closed with no other answer, the
   * request fails. {@link Replier#replyBlocking} waits for room.
   *
   * @throws IllegalStateException if it is not a request
   */
  public final SendResult reply(Envelope reply) {
    Parcel request = request();
    return onAnswered(
        Replier.answer(
            connection(), epoch(), request.stream, request.requestId, reply, isInCallback()));
  }

  /**
   * Fails a request: its sender gets a {@link RequestFailedException} with the first 300 characters
   * of this text. That is never pushed back.
   */
  public final SendResult fail(String reason) {
    return onAnswered(replier().fail(reason));
  }

  /**
   * Returns the means to answer a request later, or to wait for room, without keeping its bytes.
   */
  public final Replier replier() {
    return new Replier(connection(), epoch(), request());
  }

  /**
   * Returns a handle that keeps the message until it is closed, on any thread. A small message is
   * copied and a large one shared. Kept messages count against the window, so a peer is pushed back
   * when too many of its messages are kept.
   */
  public abstract RetainedMessage retain();

  /** Returns the contents, or throws if the message is no longer valid. */
  abstract Parcel parcel();

  /** Returns which of its connection's sessions it came on. */
  abstract int epoch();

  /** Returns a number that differs for each message that this object stands for. */
  abstract long serial();

  /**
   * Returns whether the caller is inside the {@link Dispatcher#onMessage} that it was passed to.
   */
  abstract boolean isInCallback();

  /** Notes how an answer fared, and returns that. */
  SendResult onAnswered(SendResult result) {
    return result;
  }

  /** Fails it with what its handler threw, even if the handler closed it first. */
  abstract void failIfRequest(Throwable thrown);

  static void fail(Connection connection, int epoch, Parcel message, Throwable thrown) {
    if (message.kind == Header.REQUEST) {
      new Replier(connection, epoch, message).fail(thrown.toString());
    }
  }

  private Parcel request() {
    if (!isRequest()) {
      throw new IllegalStateException("Only a request can be answered");
    }
    return parcel();
  }
}
