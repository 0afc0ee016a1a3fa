package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.lang.ref.Reference;
import java.time.Duration;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Fate;
import org.cuttle.Message;
import org.cuttle.MessageStream;
import org.cuttle.Placement;
import org.cuttle.Replier;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;
import org.cuttle.internal.answer.ServedCall;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.message.MessageView;
import org.cuttle.internal.message.OutgoingMessage;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.stream.StreamEnd;
import org.cuttle.internal.stream.StreamHandle;
import org.cuttle.internal.worker.Handling;
import org.jspecify.annotations.Nullable;

/**
 * The methods of a {@link Message} that answer it and retain it, and the code that gives it to the
 * dispatcher. {@link MessageView} has the methods that read it. Each subclass says which threads
 * may call it.
 */
public abstract sealed class ReceivedMessage extends MessageView
    permits CallbackMessage, RetainedHandle {
  /** Returns the connection that it came on. */
  abstract AsyncConnection origin();

  /** Returns the call that a request began. */
  abstract ServedCall call();

  /** Returns the message in a form that outlives the callback, with a reference for the caller. */
  abstract HeldMessage hold();

  /**
   * Returns whether the caller is inside the {@link Dispatcher#onMessage} that was given this
   * message.
   */
  abstract boolean isInCallback();

  /** Calls the dispatcher on this thread. Nothing that the dispatcher throws gets past this. */
  final void dispatch(AsyncConnection connection, MessageDescriptor contents, Handling handling) {
    boolean isRequest = contents.kind == Header.REQUEST;
    int before =
        isRequest ? handling.enter(Circuits.depthOf(contents.circuit), call()) : handling.enter(1);
    try {
      connection.dispatcher.onMessage(connection, this);
    } catch (Throwable e) {
      if (isRequest) {
        failBecauseOf(e);
      }
      connection.logCallbackFailure(e);
    } finally {
      handling.leave(before);
    }
    Callbacks.clearInterrupt();
  }

  /** As {@link #dispatch}, unless it is a request that has waited and is no longer wanted. */
  final void dispatchIfWanted(boolean hasWaited) {
    ConnectionStatus status = origin().status;
    if (!isRequest() || origin().replies.served.begin(call(), hasWaited)) {
      dispatch(
          origin(),
          descriptor(),
          status.messenger.executor() == null
              ? status.context.worker().handling()
              : Handling.current());
    }
  }

  /**
   * Tells the dispatcher that this message, which is this end's own, will never be acknowledged.
   */
  final void reportUndelivered(Fate fate) {
    origin().raise((dispatcher, connection) -> dispatcher.onUndelivered(connection, this, fate));
  }

  @Override
  public final SendResult reply(Envelope reply) {
    ServedCall call = request();
    OutgoingMessage contents = OutgoingMessage.of(reply);
    MessageDescriptor sealed = contents.seal(Header.REPLY, null);
    return origin().path.tryToReply(call, sealed)
        ? SendResult.ACCEPTED
        : origin().replies.replyTo(call, contents, sealed, isInCallback());
  }

  @Override
  public final SendResult fail(int code, String reason) {
    ServedCall call = request();
    return origin().replies.fail(call, code, reason);
  }

  @Override
  public final Duration timeLeft() {
    ServedCall call = request();
    return Duration.ofNanos(origin().replies.served.nanosLeft(call));
  }

  @Override
  public final boolean isCancelled() {
    ServedCall call = request();
    return origin().replies.served.isCancelled(call);
  }

  @Override
  public final void onCancel(Runnable listener) {
    ServedCall call = request();
    origin().replies.served.onCancel(call, requireNonNull(listener));
  }

  @Override
  public final Replier replier() {
    ServedCall call = request();
    return origin().replies.replierOf(call);
  }

  @Override
  public final MessageStream stream() {
    return takeStream(null);
  }

  @Override
  public final MessageStream stream(Placement placement) {
    return takeStream(requireNonNull(placement));
  }

  private MessageStream takeStream(@Nullable Placement placement) {
    if (!isStream()) {
      throw new IllegalStateException("This message opens no stream");
    }
    StreamEnd end =
        origin()
            .replies
            .acceptStream(call(), new UnreadMessages().bind(origin(), call().epoch), placement);
    Replier replier = replier();
    return new StreamHandle(
        end,
        () -> {
          if (!end.hasFinishedSending()) {
            replier.fail("its handler closed the stream");
          }
        });
  }

  @Override
  public final RetainedMessage retain() {
    try {
      var _ = descriptor();
      return RetainedHandle.of(hold());
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  @Override
  protected final boolean isAnswered() {
    return call().isAnswered();
  }

  private ServedCall request() {
    if (!isRequest()) {
      throw new IllegalStateException("Only a request can be answered");
    }
    return call();
  }

  /**
   * Fails the request that a handler threw on. If not even the failure can be sent, the end of the
   * connection tells the caller.
   */
  private void failBecauseOf(Throwable thrown) {
    try {
      var _ = origin().replies.fail(call(), 0, thrown.toString());
    } catch (Throwable e) {
      origin().status.supervisor.onFailureElsewhere(e);
    }
  }
}
