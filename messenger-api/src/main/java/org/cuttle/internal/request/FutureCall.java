package org.cuttle.internal.request;

import org.cuttle.Message;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.runtime.Workers;

/** A call whose outcome completes a future. */
public final class FutureCall extends PendingCall {
  public final ReplyFuture future;

  public FutureCall(Workers workers) {
    super(true);
    this.future = new ReplyFuture(this, workers);
  }

  @Override
  public void onReply(Message reply) {
    RetainedMessage kept = reply.retain();
    forget();
    owner().complete(this, () -> future.succeed(kept));
  }

  @Override
  protected void onFailure(Exception cause) {
    owner().complete(this, () -> future.fail(cause));
  }
}
