package org.cuttle.internal.answer;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import org.cuttle.Envelope;
import org.cuttle.Replier;
import org.cuttle.SendResult;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.message.OutgoingMessage;
import org.cuttle.internal.settings.Settings;

/**
 * The implementation of {@link Replier}, which answers a call without needing the request's
 * message. Any thread may use it.
 */
final class DetachedReplier implements Replier {
  private final Replies replies;
  private final ServedCall call;

  DetachedReplier(Replies replies, ServedCall call) {
    this.replies = replies;
    this.call = call;
  }

  @Override
  public SendResult reply(Envelope reply) {
    return replies.reply(call, OutgoingMessage.of(reply).seal(Header.REPLY, null));
  }

  @Override
  public SendResult replyBlocking(Envelope reply, Duration timeout) throws InterruptedException {
    return replies.replyWithin(
        call, () -> OutgoingMessage.of(reply).seal(Header.REPLY, null), Settings.nanos(timeout));
  }

  @Override
  public SendResult fail(int code, String reason) {
    return replies.fail(call, code, reason);
  }

  @Override
  public Duration timeLeft() {
    return Duration.ofNanos(replies.served.nanosLeft(call));
  }

  @Override
  public boolean isCancelled() {
    return replies.served.isCancelled(call);
  }

  @Override
  public void onCancel(Runnable listener) {
    replies.served.onCancel(call, requireNonNull(listener));
  }
}
