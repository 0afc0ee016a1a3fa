package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import org.cuttle.internal.connection.Replies;
import org.cuttle.internal.connection.ServedCall;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.settings.Settings;

/**
 * The means to answer one request, from {@link Message#replier}. Any thread may use it. It holds no
 * buffer and needs no closing, so it does not push the sender back as a retained request does.
 */
public final class Replier {
  private final Replies replies;
  private final ServedCall call;

  Replier(Replies replies, ServedCall call) {
    this.replies = replies;
    this.call = call;
  }

  /**
   * As {@link Message#reply}, for an answer that comes later. If it is pushed back, give it again
   * at {@link Dispatcher#onWritable}, or the request fails a second or two after that.
   */
  public SendResult reply(Envelope reply) {
    return replies.reply(call, reply.seal(Header.REPLY, null));
  }

  /**
   * As {@link #reply}, waiting up to {@code timeout} for room.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  public SendResult replyBlocking(Envelope reply, Duration timeout) throws InterruptedException {
    return replies.replyWithin(call, () -> reply.seal(Header.REPLY, null), Settings.nanos(timeout));
  }

  /** As {@link Message#fail(String)}. */
  public SendResult fail(String reason) {
    return fail(0, reason);
  }

  /** As {@link Message#fail(int, String)}. */
  public SendResult fail(int code, String reason) {
    return replies.fail(call, code, reason);
  }

  /** As {@link Message#timeLeft}. */
  public Duration timeLeft() {
    return Duration.ofNanos(replies.nanosLeft(call));
  }

  /** As {@link Message#isCancelled}. */
  public boolean isCancelled() {
    return replies.isCancelled(call);
  }

  /** As {@link Message#onCancel}. */
  public void onCancel(Runnable listener) {
    replies.onCancel(call, requireNonNull(listener));
  }
}
