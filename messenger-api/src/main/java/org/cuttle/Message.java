package org.cuttle;

import org.cuttle.internal.connection.ReceivedMessage;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.session.MessageDescriptor;
import org.jspecify.annotations.Nullable;

/**
 * A received message: a type, a small front and bulk data. It points at the bytes where they
 * landed, and is valid only during the callback that it was passed to, on that thread. {@link
 * #retain} keeps it for longer. The object itself is used again for later messages, so never store
 * one that is not retained.
 */
public sealed class Message permits RetainedMessage {
  private final ReceivedMessage source;
  private @Nullable Payload front;
  private @Nullable Payload data;

  Message(ReceivedMessage source) {
    this.source = source;
  }

  /** Returns the connection that it came on. */
  public Connection connection() {
    return source().connection();
  }

  /** Returns the number that the sender chose. */
  public final int type() {
    return descriptor().type;
  }

  /** Returns the priority that it was sent with. */
  public final Priority priority() {
    return Priority.ofStream(descriptor().stream);
  }

  /** Returns the front, which may be empty. */
  public final Payload front() {
    Payload made = front;
    if (made == null) {
      made = new Payload(this, true);
      front = made;
    }
    return made;
  }

  /** Returns the data, which may be empty. Data larger than a chunk is page-aligned. */
  public final Payload data() {
    Payload made = data;
    if (made == null) {
      made = new Payload(this, false);
      data = made;
    }
    return made;
  }

  /** Returns whether the sender is waiting for {@link #reply} or {@link #fail}. */
  public final boolean isRequest() {
    return descriptor().kind == Header.REQUEST;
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
    SendResult result = request().reply(reply.seal(Header.REPLY, null));
    return result == SendResult.BACK_PRESSURED && source.isInCallback()
        ? source.replyInTurn(() -> reply.seal(Header.REPLY, null))
        : result;
  }

  /**
   * Fails a request: its sender gets a {@link RequestFailedException} with the first 300 characters
   * of this text. That is never pushed back.
   */
  public final SendResult fail(String reason) {
    return request().fail(reason);
  }

  /**
   * Returns the means to answer a request later, or to wait for room, without keeping its bytes.
   */
  public final Replier replier() {
    return new Replier(request().replies(), source.replyAddress(), type());
  }

  /**
   * Returns a handle that keeps the message until it is closed, on any thread. A small message is
   * copied and a large one shared. Kept messages count against the window, so a peer is pushed back
   * when too many of its messages are kept.
   */
  public RetainedMessage retain() {
    return RetainedMessage.of(source().retain(), connection().messenger().engine.context().leaks());
  }

  /** Returns the contents, or throws if the message is no longer valid. */
  MessageDescriptor descriptor() {
    return source.descriptor();
  }

  /** Returns what stands behind it, or throws if the message is no longer valid. */
  final ReceivedMessage source() {
    descriptor();
    return source;
  }

  private ReceivedMessage request() {
    if (!isRequest()) {
      throw new IllegalStateException("Only a request can be answered");
    }
    return source;
  }
}
