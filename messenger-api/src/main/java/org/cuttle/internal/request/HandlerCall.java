package org.cuttle.internal.request;

import static java.util.Objects.requireNonNull;

import org.cuttle.Message;
import org.cuttle.ReplyHandler;
import org.jspecify.annotations.Nullable;

/**
 * A call whose outcome goes to a {@link ReplyHandler}. The worker makes these objects and reuses
 * them, so they make no garbage. No other thread sees them.
 */
final class HandlerCall extends PendingCall {
  @Nullable ReplyHandler handler;

  HandlerCall() {
    super(false);
  }

  @Override
  public void onReply(Message reply) {
    Requests requests = owner();
    ReplyHandler told = requireNonNull(handler);
    int before = requests.enterCallback(this);
    forget();
    try {
      told.onReply(requests.connection(), reply);
    } catch (Throwable e) {
      requests.logHandlerFailure(e);
    } finally {
      requests.leaveCallback(before);
    }
  }

  @Override
  protected void onFailure(Exception cause) {
    Requests requests = owner();
    countFailure(cause);
    int before = requests.enterCallback(this);
    try {
      requireNonNull(handler).onFailure(requests.connection(), cause);
    } catch (Throwable e) {
      requests.logHandlerFailure(e);
    } finally {
      requests.leaveCallback(before);
    }
  }

  @Override
  void onUnused() {
    if (handler != null) {
      handler = null;
      owner().ofWorker.recycle(this);
    }
  }
}
