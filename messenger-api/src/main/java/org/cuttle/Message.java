package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.lang.ref.Reference;
import java.time.Duration;
import java.util.Map;
import org.cuttle.internal.call.StreamEnd;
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
   * does. The result is CLOSED, and nothing is sent, if the request has an answer already, or is
   * known to be {@linkplain #isCancelled cancelled}. A request fails at once if its handler returns
   * with no answer, unless it has been retained, or its {@link #replier} or its {@link #stream} has
   * been taken. A retained request fails likewise when it is closed.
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
    return fail(0, reason);
  }

  /**
   * As {@link #fail(String)}, with a code of the application's for {@link
   * RequestFailedException#code}.
   */
  public final SendResult fail(int code, String reason) {
    return request().fail(code, reason);
  }

  /** Returns whether it is a request that opens a {@link #stream}. */
  public final boolean isStream() {
    return descriptor().opensStream();
  }

  /**
   * Takes the handler's end of the stream that this request opens. It outlives the message.
   * Finishing it, or answering the request, ends the call.
   *
   * @throws IllegalStateException if the message opens no stream
   */
  public final MessageStream stream() {
    if (!isStream()) {
      throw new IllegalStateException("This message opens no stream");
    }
    StreamEnd end = source.acceptStream();
    Replier replier = replier();
    return new MessageStream(
        end,
        () -> {
          if (!end.hasFinishedSending()) {
            replier.fail("its handler closed the stream");
          }
        });
  }

  /**
   * Returns the values that the sender gave to {@link Envelope#context}. The map outlives the
   * message.
   */
  public final Map<String, String> context() {
    try {
      return descriptor().context();
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Returns how much longer a request's sender will wait, to pass on to calls that the handler
   * makes. It is counted from the request's arrival, so the two clocks need not agree. It is months
   * if the sender has set no limit.
   */
  public final Duration timeLeft() {
    return Duration.ofNanos(request().replies().nanosLeft(source.call()));
  }

  /**
   * Returns whether a request's sender stopped waiting before it was answered: it cancelled, its
   * time ran out, or its session ended. Once that is true it stays true.
   */
  public final boolean isCancelled() {
    return request().replies().isCancelled(source.call());
  }

  /**
   * Has {@code listener} called once if the request {@linkplain #isCancelled is cancelled} before
   * it is answered. That happens on the dispatch executor if there is one, even while the handler
   * runs, and otherwise on the worker.
   */
  public final void onCancel(Runnable listener) {
    request().replies().onCancel(source.call(), requireNonNull(listener));
  }

  /**
   * Returns the means to answer a request later, or to wait for room, without keeping its bytes.
   */
  public final Replier replier() {
    request().replies().detach(source.call());
    return new Replier(source.replies(), source.call());
  }

  /**
   * Returns a handle that keeps the message until it is closed, on any thread. A small message is
   * copied and a large one shared. Kept messages count against the memory limit and any throttles,
   * and their peer is pushed back at those.
   */
  public RetainedMessage retain() {
    try {
      return RetainedMessage.of(
          source().retain(), connection().messenger().engine.context().leaks());
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Says that its bytes may from now on be read by code that has no reference to this object. */
  void keepUntilClosed() {}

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
