package org.cuttle;

import java.time.Duration;

/**
 * The ways to answer one request, and to learn whether its sender still waits. A {@link Message}
 * has them for as long as it is valid, and a {@link Replier} for good. On a message that is not a
 * request, each throws {@link IllegalStateException}.
 */
public interface Answerable {
  /**
   * Answers the request, at the request's priority. It copies as {@link Connection#send(Envelope)}
   * does. The result is CLOSED, and nothing is sent, if the request has an answer already, or is
   * known to be {@linkplain #isCancelled cancelled}.
   */
  SendResult reply(Envelope reply);

  /**
   * Fails a request: its sender gets a {@link RequestFailedException} with the first 300 characters
   * of this text. A failure is never pushed back.
   */
  default SendResult fail(String reason) {
    return fail(0, reason);
  }

  /**
   * As {@link #fail(String)}, with a code of the application's for {@link
   * RequestFailedException#code}.
   */
  SendResult fail(int code, String reason);

  /**
   * Returns how much longer a request's sender will wait, to pass on to calls that the handler
   * makes. It is counted from the request's arrival, so the two clocks need not agree. If the
   * sender has set no limit, the result is several months.
   */
  Duration timeLeft();

  /**
   * Returns whether a request's sender stopped waiting before it was answered: it cancelled, its
   * time ran out, or its session ended. Once that is true it stays true.
   */
  boolean isCancelled();

  /**
   * Has {@code listener} called once if the request {@linkplain #isCancelled is cancelled} before
   * it is answered. That happens on the dispatch executor if there is one, even while the handler
   * runs, and otherwise on the worker.
   */
  void onCancel(Runnable listener);
}
