package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.cuttle.FailureKind;
import org.cuttle.Message;
import org.cuttle.MessageStream;
import org.cuttle.Placement;
import org.cuttle.internal.answer.CallOutput;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.request.PendingCall;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.stream.StreamEnd;
import org.cuttle.internal.stream.StreamHandle;
import org.cuttle.internal.stream.Throttles;
import org.jspecify.annotations.Nullable;

/**
 * The caller's side of a call whose request opens a stream. When the call succeeds or fails, this
 * object ends the caller's end of the stream. It is made even if the request is refused, so that
 * the application gets a stream that reports the refusal. Only the connection's worker may use it,
 * except where a method says otherwise.
 */
final class StreamCall extends PendingCall {
  private final UnreadMessages unread = new UnreadMessages();
  private final AtomicBoolean isOver = new AtomicBoolean();
  private final StreamEnd end;
  private CallOutput.@Nullable Route route;

  StreamCall(AsyncConnection connection, int requestCircuit, @Nullable Placement placement) {
    super(true);
    // A request that is too deep has no circuit, and its requestCircuit is -1.
    int circuit = Math.max(0, requestCircuit);
    this.end =
        new StreamEnd(
            connection.replies.served.host,
            Circuits.depthOf(circuit),
            wake -> route = connection.replies.output.routeOf(circuit, wake),
            unread,
            placement);
  }

  /** Returns the application's object for the stream. Any thread may call it. */
  MessageStream handle() {
    return new StreamHandle(end, this::cancel);
  }

  @Override
  public StreamEnd stream() {
    return end;
  }

  /**
   * Something has come from the handler, which shows that it has accepted the stream. Returns the
   * stream, or null if it has failed because its first message is too large for the peer.
   *
   * @param connection the one that has the call, which for an alias is the original
   */
  @Nullable StreamEnd onAccepted(AsyncConnection connection) {
    if (!end.isOpen()) {
      int epoch = connection.status.epoch();
      requireNonNull(route).bind(connection.replies.output, epoch, id() | CallId.FROM_CALLER);
      String tooLarge = route.objection();
      if (tooLarge != null) {
        end.end(KindMark.mark(new IOException(tooLarge), FailureKind.INVALID));
        cancel();
        return null;
      }
      unread.bind(connection, epoch);
      end.open(wake -> Throttles.forStream(connection.replies.throttles(), circuit, false, wake));
    }
    return end;
  }

  /** The reply is the stream's last message. */
  @Override
  public void onReply(Message reply) {
    CallbackMessage landed = (CallbackMessage) reply;
    if (onAccepted(landed.origin()) != null) {
      landed.addTo(end);
      onFinished();
    }
  }

  /** The handler has ended the call with success. */
  void onFinished() {
    forget();
    uncount();
    if (!isOver.getAndSet(true)) {
      end.end(null);
    }
  }

  @Override
  protected void onFailure(Exception cause) {
    uncount();
    if (!isOver.getAndSet(true)) {
      countFailure(cause);
      end.end(cause);
    }
  }

  /**
   * Gives the call up, unless it is over. Any thread may call it, once this end of the stream has
   * been ended.
   */
  private void cancel() {
    if (!isOver.getAndSet(true)) {
      var _ = tryWithdraw();
      abandon();
    }
  }
}
