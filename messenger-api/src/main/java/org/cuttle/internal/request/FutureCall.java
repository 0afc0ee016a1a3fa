package org.cuttle.internal.request;

import java.util.concurrent.CompletableFuture;
import org.cuttle.Message;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.buffer.Destination;
import org.cuttle.internal.runtime.Workers;
import org.jspecify.annotations.Nullable;

/**
 * A call whose outcome completes a {@link ReplyFuture}. Any thread may use the future, and the
 * rules of {@link PendingCall} apply to the rest.
 */
public final class FutureCall extends PendingCall {
  public final ReplyFuture future;

  /** Stays set after the call has been forgotten, because the future may still wait for it. */
  final @Nullable Destination destination;

  public FutureCall(Workers workers, @Nullable Destination destination) {
    super(true);
    this.destination = destination;
    this.future = new ReplyFuture(this, workers);
    setDestination(destination);
  }

  @Override
  public void onReply(Message reply) {
    RetainedMessage kept = reply.retain();
    forget();
    complete(() -> future.succeed(kept));
  }

  @Override
  protected void onFailure(Exception cause) {
    complete(() -> future.fail(cause));
  }

  private void complete(Runnable completion) {
    CompletableFuture<?> quiet = destination == null ? null : destination.shut();
    if (quiet == null || quiet.isDone()) {
      owner().complete(this, completion);
    } else {
      owner().completeAfter(quiet, this, completion);
    }
  }
}
