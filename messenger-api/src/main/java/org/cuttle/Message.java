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
   * <p>Requests wait to be dispatched while the queue for their replies is full, as far as their
   * window allows. An answer that comes later, as from an executor, can still be BACK_PRESSURED,
   * and so can one to a request of over half a window. It is then not sent: {@link
   * Replier#replyBlocking} waits for room.
   *
   * @throws IllegalStateException if it is not a request
   */
  public final SendResult reply(Envelope reply) {
    Parcel request = request();
    SendResult result =
        Replier.answer(
            connection(), epoch(), request.stream, request.requestId, Header.REPLY, reply);
    if (result == SendResult.BACK_PRESSURED) {
      connection().delivery.onReplyPushedBack();
    }
    return result;
  }

  /**
   * Fails a request: its sender gets a {@link RequestFailedException} with the first 300 characters
   * of this text.
   */
  public final SendResult fail(String reason) {
    return replier().fail(reason);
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

  private Parcel request() {
    if (!isRequest()) {
      throw new IllegalStateException("Only a request can be answered");
    }
    return parcel();
  }
}
