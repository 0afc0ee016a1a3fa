package org.cuttle;

import java.util.Map;

/**
 * A received message: a type, a small front and bulk data. It points at the bytes where they
 * landed, and is valid only during the callback that it was passed to, on that thread. {@link
 * #retain} keeps it for longer. The object itself is used again for later messages, so never store
 * one that is not retained.
 */
public interface Message extends Answerable {
  /** Returns the connection that it came on. */
  Connection connection();

  /** Returns the number that the sender chose. */
  int type();

  /** Returns the priority that it was sent with. */
  Priority priority();

  /** Returns the front, which may be empty. */
  Payload front();

  /** Returns the data, which may be empty. Data larger than a chunk is page-aligned. */
  Payload data();

  /** Returns whether the sender is waiting for {@link #reply} or {@link #fail}. */
  boolean isRequest();

  /**
   * Answers a request. A request fails at once if its handler returns with no answer, unless it has
   * been retained, or its {@link #replier} or its {@link #stream} has been taken. A retained
   * request fails in the same way when it is closed.
   *
   * <p>An answer from within {@link Dispatcher#onMessage} is never pushed back, since requests wait
   * to be dispatched while there is no room for one. On an executor it waits, for up to the session
   * time-out, if other threads have taken that room meanwhile. A later answer can be
   * BACK_PRESSURED. It is then not sent, and if the message is closed with no other answer, the
   * request fails. {@link Replier#replyBlocking} waits for room.
   */
  @Override
  SendResult reply(Envelope reply);

  /** Returns whether it is a request that opens a {@link #stream}. */
  boolean isStream();

  /**
   * Takes the handler's end of the stream that this request opens. It outlives the message.
   * Finishing it, or answering the request, ends the call.
   *
   * @throws IllegalStateException if the message opens no stream
   */
  MessageStream stream();

  /**
   * As {@link #stream()}, and {@code placement} chooses where the data of the caller's messages
   * lands. It has no effect if the stream has been taken before.
   */
  MessageStream stream(Placement placement);

  /**
   * Returns the values that the sender gave to {@link Envelope#context}. The map outlives the
   * message.
   */
  Map<String, String> context();

  /**
   * Returns the means to answer a request later, or to wait for room, without keeping its bytes.
   */
  Replier replier();

  /**
   * Returns a handle that keeps the message until it is closed, on any thread. A small message is
   * copied and a large one shared. Kept messages count against the memory limit and any throttles,
   * and their peer is pushed back when one of those limits is reached.
   */
  RetainedMessage retain();
}
