package org.cuttle;

import java.time.Duration;

/**
 * The means to answer one request, from {@link Message#replier}. Any thread may use it. It holds no
 * buffer and needs no closing, so it does not push the sender back as a retained request does.
 */
public interface Replier extends Answerable {
  /**
   * Answers the request. If the answer is pushed back, give it again at {@link
   * Dispatcher#onWritable}. Otherwise the request fails a second or two after that call.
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
