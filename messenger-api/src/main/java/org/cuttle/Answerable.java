package org.cuttle;

import java.time.Duration;

/**
 * The ways to answer one request, and to learn whether its sender still waits. You can call these
 * methods on a {@link Message} for as long as the message is valid, and on a {@link Replier} at any
 * time. On a message that is not a request, each method throws {@link IllegalStateException}.
 */
public interface Answerable {
  /**
   * Answers the request, at the request's priority. The reply's bytes are copied or shared as by
   * {@link Connection#send(Envelope)}. The result is CLOSED, and nothing is sent, if the request
   * has an answer already, or is known to be {@linkplain #isCancelled cancelled}.
   */
  SendResult reply(Envelope reply);

  /**
   * Fails a request: its sender gets a {@link RequestFailedException} with the first 300 characters
   * of this text. The result is never {@link SendResult#BACK_PRESSURED}.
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
   * makes. It is counted from the request's arrival, so the clocks of the two hosts need not agree.
   * If the sender has set no limit, the result is several months.
   */
  Duration timeLeft();

  /**
   * Returns whether a request's sender stopped waiting before it was answered: it cancelled, its
   * time ran out, or its session ended. Once that is true it stays true.
   */
  boolean isCancelled();

  /**
   * Has {@code listener} called once if the request {@linkplain #isCancelled is cancelled} before
   * it is answered. The listener runs on the {@linkplain MessengerBuilder#dispatchOn dispatch
   * executor} if there is one, even while the handler is running, and otherwise on the worker.
   */
  void onCancel(Runnable listener);
}
