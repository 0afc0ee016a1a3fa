package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import org.cuttle.internal.connection.Replies;
import org.cuttle.internal.connection.ReplyAddress;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.settings.Settings;

/**
 * The means to answer one request, from {@link Message#replier}. Any thread may use it. It holds no
 * buffer and needs no closing, so it does not push the sender back as a retained request does.
 */
public final class Replier {
  private final Replies replies;
  private final ReplyAddress to;
  private final int type;

  Replier(Replies replies, ReplyAddress to, int type) {
    this.replies = replies;
    this.to = to;
    this.type = type;
  }

  /**
   * As {@link Message#reply}, for an answer that comes later. If it is pushed back, give it again
   * at {@link Dispatcher#onWritable}, or the request fails a second or two after that.
   */
  public SendResult reply(Envelope reply) {
    return replies.reply(to, reply.seal(Header.REPLY, null));
  }

  /**
   * As {@link #reply}, waiting up to {@code timeout} for room.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  public SendResult replyBlocking(Envelope reply, Duration timeout) throws InterruptedException {
    return replies.replyWithin(to, () -> reply.seal(Header.REPLY, null), Settings.nanos(timeout));
  }

  /** As {@link Message#fail(String)}. */
  public SendResult fail(String reason) {
    return fail(0, reason);
  }

  /** As {@link Message#fail(int, String)}. */
  public SendResult fail(int code, String reason) {
    return replies.fail(to, type, code, reason);
  }

  /** As {@link Message#timeLeft}. */
  public Duration timeLeft() {
    return Duration.ofNanos(replies.nanosLeft(to));
  }

  /** As {@link Message#isCancelled}. */
  public boolean isCancelled() {
    return replies.isCancelled(to);
  }

  /** As {@link Message#onCancel}. */
  public void onCancel(Runnable listener) {
    replies.onCancel(to, requireNonNull(listener));
  }
}
