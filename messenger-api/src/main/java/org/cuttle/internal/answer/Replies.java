package org.cuttle.internal.answer;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.cuttle.FailureKind;
import org.cuttle.Placement;
import org.cuttle.Replier;
import org.cuttle.SendResult;
import org.cuttle.internal.budget.Throttle;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.message.OutgoingMessage;
import org.cuttle.internal.request.FailureBody;
import org.cuttle.internal.send.BackPressure;
import org.cuttle.internal.send.Outbox;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.stream.StreamEnd;
import org.cuttle.internal.stream.Throttles;
import org.cuttle.internal.stream.Unread;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * Sends the answers to the requests that one connection's peer has made. If the application can no
 * longer answer a request, for example because its handler has returned without replying, this
 * class sends the caller a failure. Any thread may call it, except where a method says otherwise.
 */
public final class Replies extends ConnectionPart {
  private static final String NOT_GIVEN_AGAIN =
      "its reply was pushed back, and was not given again";

  private final Outbox outbox;
  private final BackPressure backPressure;
  public final ServedCalls served;
  public final CallOutput output;

  /** Made when a reply is first pushed back. */
  private volatile @Nullable PushedBackReplies pushedBack;

  private long forcedRefusals;

  public Replies(ConnectionStatus status, Outbox outbox) {
    super(status);
    this.outbox = outbox;
    this.backPressure = outbox.backPressure;
    this.served = new ServedCalls(status);
    this.output = new CallOutput(status, outbox);
  }

  /** Sends a reply that the application may give again if it is pushed back. */
  public SendResult reply(ServedCall call, MessageDescriptor reply) {
    long roomCount = backPressure.roomCount();
    return onAnswered(call, answer(call, reply, false), roomCount);
  }

  /** Sends a reply, and waits for room if need be. The reply is sealed again for each try. */
  public SendResult replyWithin(
      ServedCall call, Supplier<MessageDescriptor> reply, long timeoutNanos)
      throws InterruptedException {
    SendResult result = SendResult.BACK_PRESSURED;
    try {
      result = answerWithin(call, reply, timeoutNanos);
      return result;
    } finally {
      onAnswered(call, result, PushedBackReplies.NO_RETRY);
    }
  }

  /** Sends a reply from the worker, for a request that {@link #canAnswer} has just let through. */
  public void replyAtOnce(ServedCall call, MessageDescriptor reply) {
    var _ = answer(call, reply, true);
  }

  /** Sends a failure, which is never pushed back. */
  public SendResult fail(ServedCall call, int code, String reason) {
    return onAnswered(
        call,
        answer(call, FailureBody.encode(call.type, code, reason, false), true),
        PushedBackReplies.NO_RETRY);
  }

  /** Returns the means to answer a call without its message. */
  public Replier replierOf(ServedCall call) {
    detach(call);
    return new DetachedReplier(this, call);
  }

  /**
   * Lets a call be answered without its message, which is to <i>detach</i> it. If more than
   * maxPendingRequests calls are then detached, the caller gets a failure. The handler then sees
   * the call as cancelled, so that it does no work for a caller who has stopped waiting.
   */
  private void detach(ServedCall call) {
    if (served.detach(call) || !served.claim(call)) {
      return;
    }
    messenger.counters().addFromAnyThread(Counter.REQUESTS_REFUSED, 1);
    String reason =
        "maxPendingRequests is reached, at "
            + messenger.settings().maxPendingRequests
            + " open calls";
    try {
      var _ = output.answer(call, FailureBody.encode(call.type, 0, reason, false), true);
    } finally {
      served.settleAsCancelled(call, KindMark.mark(new IOException(reason), FailureKind.CANCELLED));
    }
  }

  /**
   * Returns the handler's end of a call's stream. A new one keeps its messages in {@code unread}.
   */
  public StreamEnd acceptStream(ServedCall call, Unread unread, @Nullable Placement placement) {
    detach(call);
    Executor finishing =
        finish -> {
          if (served.claim(call)) {
            finish.run();
            served.settle(call, true);
          }
        };
    return served.accept(
        call,
        backPressure.streamsOf(call.requestCircuit),
        () ->
            new StreamEnd(
                served.host,
                Circuits.depthOf(call.requestCircuit) + 1,
                wake -> output.routeOf(call, wake, finishing),
                unread,
                placement),
        wake -> Throttles.forStream(throttles(), call.requestCircuit, true, wake));
  }

  /** Returns the throttles that apply to the peer. */
  public List<Throttle> throttles() {
    String type = status.peerType();
    return type == null ? List.of() : messenger.throttles().of(type);
  }

  /** Returns whether a request may be dispatched. One that will be dropped needs no room. */
  public boolean canAnswer(MessageDescriptor request, int epoch, boolean hasWaited) {
    return output.hasRoomToAnswer(request, epoch)
        || (hasWaited && served.isWithdrawn(request, epoch));
  }

  /**
   * Turns away a request that has just arrived. Only the worker may call it. A refusal cannot wait
   * for room, so it is forced into a full queue, but only maxPendingRequests times. After that, a
   * request that finds the queue full gets no answer.
   */
  public void refuse(MessageDescriptor request, String reason) {
    if (!backPressure.isFull(Circuits.repliesTo(request.circuit))
        || forcedRefusals++ < messenger.settings().maxPendingRequests) {
      var _ =
          answer(
              new ServedCall().of(request, status.epoch()),
              FailureBody.encode(request.type, 0, reason, true),
              true);
    }
  }

  /**
   * Sends the reply to a message. A request is dispatched only when its reply has room, so a reply
   * from a callback on a worker is queued with no further check.
   *
   * @param sealed {@code reply}, as it has just been sealed
   */
  public SendResult replyTo(
      ServedCall call, OutgoingMessage reply, MessageDescriptor sealed, boolean inCallback) {
    SendResult result =
        answer(call, sealed, inCallback && (worker.isCurrent() || messenger.workers().isCurrent()));
    if (result == SendResult.BACK_PRESSURED && inCallback) {
      result = replyInTurn(call, () -> reply.seal(Header.REPLY, null));
    }
    call.pushedBack = result == SendResult.BACK_PRESSURED;
    return result;
  }

  /**
   * Any number of handlers on an executor may have been promised the same room, so the check before
   * dispatch does not bound their replies. A handler that finds the room gone waits for it here.
   */
  private SendResult replyInTurn(ServedCall call, Supplier<MessageDescriptor> reply) {
    try {
      return answerWithin(
          call, reply, messenger.settings().repliesMayWait ? messenger.settings().sessionNanos : 0);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return answer(call, reply.get(), true);
    }
  }

  /**
   * Called when a call's handler has returned, and no retained message is left that could answer
   * it. Fails the call if it is still owed an answer, unless a replier or a stream can give one.
   */
  public void onReleased(ServedCall call) {
    try {
      if (!served.isOwed(call)) {
        return;
      }
      if (!call.detached) {
        giveUp(
            call,
            call.pushedBack
                ? NOT_GIVEN_AGAIN
                : "its handler gave no answer to a request of type " + call.type);
      } else if (call.pushedBack) {
        onAnswered(call, SendResult.BACK_PRESSURED, PushedBackReplies.NO_RETRY);
      }
    } catch (Throwable e) {
      supervisor.onFailureElsewhere(e); // The end of the connection then tells the caller.
    }
  }

  private SendResult answerWithin(
      ServedCall call, Supplier<MessageDescriptor> reply, long timeoutNanos)
      throws InterruptedException {
    return outbox.offerWithin(
        call.circuit,
        CallId.numberOf(call.requestId),
        timeoutNanos,
        () -> answer(call, reply.get(), false));
  }

  /** Offers an answer, unless the call has one or has been cancelled. */
  private SendResult answer(ServedCall call, MessageDescriptor answer, boolean forced) {
    if (!served.claim(call)) {
      return SendResult.CLOSED;
    }
    SendResult result = SendResult.CLOSED;
    try {
      result = output.answer(call, answer, forced);
      return result;
    } finally {
      served.settle(call, result == SendResult.ACCEPTED);
    }
  }

  private SendResult onAnswered(ServedCall call, SendResult result, long roomCount) {
    PushedBackReplies earlier = pushedBack;
    if (result == SendResult.BACK_PRESSURED) {
      pushedBack().add(call, roomCount);
    } else if (earlier != null) {
      earlier.remove(call);
    }
    return result;
  }

  private synchronized PushedBackReplies pushedBack() {
    PushedBackReplies all = pushedBack;
    if (all == null) {
      all = new PushedBackReplies(status, backPressure, call -> giveUp(call, NOT_GIVEN_AGAIN));
      pushedBack = all;
    }
    return all;
  }

  private void giveUp(ServedCall call, String reason) {
    if (fail(call, 0, reason) == SendResult.ACCEPTED) {
      messenger
          .warnings()
          .warn(Warning.REPLY_DROPPED, "Failed a request of " + status + ": " + reason + ".");
    }
  }
}
