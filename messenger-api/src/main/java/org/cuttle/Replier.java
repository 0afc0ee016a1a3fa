package org.cuttle;

import java.time.Duration;

/**
 * The means to answer one request, from {@link Message#replier}. Any thread may use it. It holds no
 * buffer and needs no closing, so it does not push the sender back as a retained request does.
 */
public interface Replier extends Answerable {
  /**
   * Answers the request. If the result is {@link SendResult#BACK_PRESSURED}, the answer has not
   * been sent, so give it again when {@link Dispatcher#onWritable} is called. If you do not, the
   * request fails a second or two after that callback.
   */
  @Override
  SendResult reply(Envelope reply);

  /**
   * As {@link #reply}, waiting up to {@code timeout} for room.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  SendResult replyBlocking(Envelope reply, Duration timeout) throws InterruptedException;
}
