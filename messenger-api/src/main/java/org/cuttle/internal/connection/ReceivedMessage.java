package org.cuttle.internal.connection;

import java.util.function.Supplier;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Message;
import org.cuttle.SendResult;
import org.cuttle.internal.call.StreamEnd;
import org.cuttle.internal.session.MessageDescriptor;

/** What stands behind the application's {@link Message}. */
public abstract sealed class ReceivedMessage permits BorrowedMessage, HeldMessage {
  /** Returns the contents, or throws if they are no longer valid. */
  public abstract MessageDescriptor descriptor();

  /** Returns the means to answer on the connection that it came on. */
  public abstract Replies replies();

  /** Returns contents that outlive the callback, with a reference for the caller. */
  public abstract HeldMessage retain();

  /** Returns a number that differs for each message that this object stands for. */
  public long serial() {
    return 0;
  }

  public final Connection connection() {
    return replies().status().handle();
  }

  /** Returns the call that a request began. */
  public abstract ServedCall call();

  /** Answers a request. If that is pushed back {@link #isInCallback}, call {@link #replyInTurn}. */
  public final SendResult reply(MessageDescriptor reply) {
    return onAnswered(replies().replyTo(call(), reply, isInCallback()));
  }

  public final SendResult replyInTurn(Supplier<MessageDescriptor> reply) {
    return onAnswered(replies().replyInTurn(call(), reply));
  }

  public final SendResult fail(int code, String reason) {
    return replies().fail(call(), code, reason);
  }

  public final StreamEnd acceptStream() {
    return replies().acceptStream(call());
  }

  /**
   * Returns whether the caller is inside the {@link Dispatcher#onMessage} that it was passed to.
   */
  public abstract boolean isInCallback();

  private SendResult onAnswered(SendResult result) {
    call().pushedBack = result == SendResult.BACK_PRESSURED;
    return result;
  }
}
