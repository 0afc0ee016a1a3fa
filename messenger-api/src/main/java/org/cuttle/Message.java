package org.cuttle;

import java.util.Map;

/**
 * A received message, which has a type, a small front for the application's header, and data. It
 * points at the bytes where they were received, and is valid only during the callback that it was
 * passed to, on that callback's thread. {@link #retain} keeps a message for longer. Cuttle uses the
 * same object again for later messages, so never store a message that is not retained.
 */
public interface Message extends Answerable {
  /** Returns the connection that the message arrived on. */
  Connection connection();

  /** Returns the type: the number that the sender gave to its {@link Envelope}. */
  int type();

  /** Returns the priority that it was sent with. */
  Priority priority();

  /** Returns the front, which holds the application's own header and may be empty. */
  Payload front();

  /**
   * Returns the data, which may be empty. Data larger than a {@linkplain MessengerBuilder#chunkSize
   * chunk} is page-aligned.
   */
  Payload data();

  /** Returns whether the sender is waiting for {@link #reply} or {@link #fail}. */
  boolean isRequest();

  /**
   * Answers this request. If the handler returns with no answer, the request fails at once. To
   * answer later, first {@link #retain} the request, or take its {@link #replier} or its {@link
   * #stream}. A retained request fails in the same way if it is closed with no answer.
   *
   * <p>An answer from within {@link Dispatcher#onMessage} is never pushed back, because a request
   * is not dispatched until there is room for an answer. If the handler runs on an executor, other
   * threads may have taken that room meanwhile, and this method then waits for up to {@link
   * MessengerBuilder#sessionTimeout}.
   *
   * <p>An answer from outside {@code onMessage} can get {@link SendResult#BACK_PRESSURED}. The
   * answer is then not sent, and the request fails if the message is closed with no other answer.
   * {@link Replier#replyBlocking} waits for room instead.
   */
  @Override
  SendResult reply(Envelope reply);

  /** Returns whether this message is a request that opens a {@link #stream}. */
  boolean isStream();

  /**
   * Takes the handler's end of the stream that this request opens. The stream stays valid after the
   * message has gone. Finishing the stream, or answering the request, ends the call.
   *
   * @throws IllegalStateException if the message opens no stream
   */
  MessageStream stream();

  /**
   * As {@link #stream()}, and {@code placement} chooses where the data of the caller's messages
   * lands. The placement has no effect if the stream has been taken before.
   */
  MessageStream stream(Placement placement);

  /**
   * Returns the values that the sender gave to {@link Envelope#context}. The map outlives the
   * message.
   */
  Map<String, String> context();

  /**
   * Returns an object with which any thread can answer this request later, or wait for room for the
   * answer. Unlike {@link #retain}, it does not keep the request's bytes. If {@link
   * MessengerBuilder#maxPendingRequests} of the connection's calls have a replier or a stream
   * already, the request fails, and the replier {@linkplain Replier#isCancelled is cancelled}.
   */
  Replier replier();

  /**
   * Returns a handle that keeps the message valid, on any thread, until the handle is closed. A
   * small message is copied, and a large one is shared by reference count. Retained messages count
   * against {@link MessengerBuilder#memoryLimit} and any {@linkplain
   * MessengerBuilder#throttle(long, int) throttles}, and their sender is pushed back when one of
   * those limits is reached.
   */
  RetainedMessage retain();
}
