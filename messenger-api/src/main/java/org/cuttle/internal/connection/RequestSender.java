package org.cuttle.internal.connection;

import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.cuttle.BackPressureException;
import org.cuttle.DataBuffer;
import org.cuttle.FailureKind;
import org.cuttle.MessageStream;
import org.cuttle.Placement;
import org.cuttle.ReplyHandler;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;
import org.cuttle.internal.buffer.Destination;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.message.NeverSent;
import org.cuttle.internal.message.OutgoingMessage;
import org.cuttle.internal.message.SharedBuffer;
import org.cuttle.internal.request.BlockingCall;
import org.cuttle.internal.request.FutureCall;
import org.cuttle.internal.request.PendingCall;
import org.cuttle.internal.send.Outbox;
import org.cuttle.internal.send.PushedBack;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.status.ConnectionPart;
import org.jspecify.annotations.Nullable;

/** Starts a connection's calls, on the caller's thread. Any thread may call it. */
public final class RequestSender extends ConnectionPart {
  private final AsyncConnection connection;

  RequestSender(AsyncConnection connection) {
    super(connection.status);
    this.connection = connection;
  }

  SendResult call(OutgoingMessage request, long timeoutNanos, ReplyHandler handler) {
    MessageDescriptor sealed = request.sealRequest(request.requestCircuit(messenger), 0, handler);
    if (sealed.circuit == Circuits.TOO_DEEP) {
      throw new IllegalStateException(tooDeep());
    }
    if (!connection.requests.admit(sealed, timeoutNanos)) {
      return SendResult.BACK_PRESSURED;
    }
    sealed.mayWait = false;

    return connection.path.sendRequest(sealed);
  }

  /** The reply's data lands in {@code destination}, if there is one. */
  CompletableFuture<RetainedMessage> request(
      OutgoingMessage request, long timeoutNanos, @Nullable DataBuffer destination) {
    FutureCall call =
        new FutureCall(
            messenger.workers(),
            destination == null
                ? null
                : new Destination(SharedBuffer.destinationOf(destination), destination.length()));
    try {
      int circuit = request.requestCircuit(messenger);
      SendResult result = offerOnce(call, request, circuit, timeoutNanos);
      if (result == SendResult.BACK_PRESSURED) {
        return new PushedBack(noRoomIn(circuit), connection.outbox, circuit, call.failsFast);
      }
      checkAccepted(result, circuit);
      return call.future;
    } catch (IOException refusal) {
      return CompletableFuture.failedFuture(refusal);
    }
  }

  RetainedMessage requestBlocking(OutgoingMessage request, long timeoutNanos)
      throws IOException, TimeoutException, InterruptedException {
    BlockingCall call = new BlockingCall(timeoutNanos);
    offerWithin(call, request, request.requestCircuit(messenger), timeoutNanos);
    return call.await(messenger);
  }

  MessageStream openStream(
      OutgoingMessage request, long timeoutNanos, @Nullable Placement placement) {
    int circuit = request.requestCircuit(messenger);
    StreamCall call = new StreamCall(connection, circuit, placement);
    try {
      checkAccepted(offerOnce(call, request, circuit, timeoutNanos), circuit);
    } catch (IOException refusal) {
      call.onFailure(refusal);
    }
    return call.handle();
  }

  MessageStream openStreamBlocking(
      OutgoingMessage request, long timeoutNanos, @Nullable Placement placement)
      throws InterruptedException {
    int circuit = request.requestCircuit(messenger);
    StreamCall call = new StreamCall(connection, circuit, placement);
    try {
      offerWithin(call, request, circuit, timeoutNanos);
    } catch (IOException refusal) {
      call.onFailure(refusal);
    }
    return call.handle();
  }

  /** Tries once to queue a request. Throws if the request is not admitted. */
  private SendResult offerOnce(
      PendingCall call, OutgoingMessage request, int circuit, long timeoutNanos)
      throws IOException {
    SendResult result = SendResult.CLOSED;
    try {
      admit(call, request, circuit, timeoutNanos);
      result = offer(call, request, circuit, false);
    } finally {
      undoUnless(result, call);
    }
    return result;
  }

  /** Queues a request, waiting for room within the call's time-out, or throws why it cannot. */
  private void offerWithin(
      PendingCall call, OutgoingMessage request, int circuit, long timeoutNanos)
      throws IOException, InterruptedException {
    SendResult result = SendResult.CLOSED;
    try {
      admit(call, request, circuit, timeoutNanos);
      result =
          connection.outbox.offerWithin(
              circuit,
              call.failsFast ? Outbox.FAILS_FAST : Outbox.NO_CALL,
              timeoutNanos,
              () ->
                  call.failsFast && status.isAway()
                      ? SendResult.CLOSED
                      : offer(call, request, circuit, true));
      if (result == SendResult.CLOSED && call.failsFast && status.isOpen()) {
        throw NeverSent.mark(connection.requests.absence());
      }
    } finally {
      undoUnless(result, call);
    }
    checkAccepted(result, circuit);
  }

  private void admit(PendingCall call, OutgoingMessage request, int circuit, long timeoutNanos)
      throws IOException {
    if (circuit == Circuits.TOO_DEEP) {
      throw NeverSent.mark(KindMark.mark(new IOException(tooDeep()), FailureKind.INVALID));
    }
    call.failsFast = request.failsFast();
    connection.requests.admit(call, timeoutNanos);
  }

  private SendResult offer(
      PendingCall call, OutgoingMessage request, int circuit, boolean mayWait) {
    MessageDescriptor sealed =
        request.sealRequest(circuit, call.stream() == null ? 0 : CallId.OPENS_STREAM, null);
    sealed.mayWait = mayWait;
    sealed.tracker = call;
    try {
      return connection.path.sendRequest(sealed);
    } finally {
      sealed.tracker = null; // An envelope that is kept must not keep the reply reachable.
    }
  }

  private void checkAccepted(SendResult result, int circuit) throws IOException {
    if (result == SendResult.CLOSED) {
      throw NeverSent.mark(
          status.explainClosed("Cannot send a request to " + status + ": it is closed"));
    }
    if (result == SendResult.BACK_PRESSURED) {
      throw noRoomIn(circuit);
    }
  }

  private BackPressureException noRoomIn(int circuit) {
    return status.explain(
        "Cannot send a request to " + status + ": " + connection.outbox.describeRefusal(circuit),
        BackPressureException::new);
  }

  private static void undoUnless(SendResult result, PendingCall call) {
    if (result != SendResult.ACCEPTED) {
      call.uncount();
      call.dropDestination();
    }
  }

  private String tooDeep() {
    return "Cannot send a request to %s: its chain of calls is too deep. A chain may have a depth of %d. If this request is not made on behalf of another, use Envelope.onBehalfOf(null)."
        .formatted(status, Circuits.MAX_DEPTH);
  }
}
