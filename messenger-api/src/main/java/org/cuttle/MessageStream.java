package org.cuttle;

import java.io.IOException;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * One end of a call that carries many messages, in order, in either direction. The caller's end
 * comes from {@link Connection#openStream}, and the handler's from {@link Message#stream}. Any
 * thread may use it.
 *
 * <p>Each direction has its own flow control, so a stream that is not read holds up no other. A
 * stream goes on if its link breaks and the session resumes on a new one. It ends when the handler
 * finishes it or answers its request, when the caller closes it, when its time-out passes, or when
 * its session ends. No method here waits beyond the end of the stream.
 *
 * <p>Once the call has failed, the methods that receive or wait throw the exception with which a
 * plain {@linkplain Connection#request(Envelope, Duration) request} would have failed. {@link
 * Fate#of} says whether the handler may have seen the call.
 */
public interface MessageStream extends AutoCloseable {
  /**
   * Sends a message at the call's priority, whatever the envelope's priority and deadline. It
   * copies or shares as {@link Connection#send(Envelope)} does. The first message never waits for
   * the other end, whatever its size. Later ones are pushed back until the handler has taken the
   * stream, and while the other end is not reading. The result is {@link SendResult#CLOSED} once
   * the call has ended.
   *
   * @throws IllegalStateException after {@link #finish}
   */
  SendResult send(Envelope message);

  /**
   * As {@link #send}, but waits for room, and throws if the call ends first.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  void sendBlocking(Envelope message) throws IOException, TimeoutException, InterruptedException;

  /**
   * Says that this end has sent its last message. At the handler's end, that also ends the call,
   * with success.
   */
  void finish();

  /**
   * Waits for the next message, which the caller must close. Returns null once the other end has
   * finished. If the handler replies to the request, that reply is the last message. If the handler
   * fails the request, this returns the messages that came before the failure, and then throws.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  @Nullable RetainedMessage receive() throws IOException, TimeoutException, InterruptedException;

  /**
   * As {@link #receive}, but returns null at once if no message is there. {@link #isFinished} then
   * says whether more may come.
   */
  @Nullable RetainedMessage poll() throws IOException, TimeoutException;

  /** Returns whether the other end has finished, and all its messages have been received. */
  boolean isFinished();

  /**
   * Has {@code listener} called soon, and again whenever {@link #poll} or {@link #send} may give
   * something new. Its calls never overlap each other. They run on the dispatch executor if there
   * is one, and otherwise on the worker.
   */
  void onReady(Runnable listener);

  /**
   * Frees the messages that have not been received. If the call has not ended, closing the caller's
   * end cancels the call, and closing the handler's end fails it. The caller must close its end.
   * The handler's end is freed automatically when the call ends.
   */
  @Override
  void close();
}
