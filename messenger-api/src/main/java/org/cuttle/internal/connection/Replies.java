package org.cuttle.internal.connection;

import java.io.IOException;
import java.util.function.Supplier;
import org.cuttle.SendResult;
import org.cuttle.internal.call.StreamEnd;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.worker.Worker;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * Sends a connection's answers, and sees that a request whose reply is never sent fails. Any thread
 * may call it.
 */
public final class Replies {

  private final MessengerContext messenger;
  private final Worker worker;
  private final ConnectionStatus status;
  private final Supervisor supervisor;
  private final BlockedSenders blocked;
  private final Outbox outbox;
  private final BackPressure backPressure;
  private final ServedCalls served;
  private final CallOutput output;

  /** Made when a reply is first pushed back. */
  private volatile @Nullable PushedBackReplies pushedBack;

  private long forcedRefusals;

  Replies(
      MessengerContext messenger,
      Worker worker,
      ConnectionStatus status,
      Supervisor supervisor,
      BlockedSenders blocked,
      Outbox outbox,
      BackPressure backPressure,
      ServedCalls served,
      CallOutput output) {
    this.messenger = messenger;
    this.worker = worker;
    this.status = status;
    this.supervisor = supervisor;
    this.blocked = blocked;
    this.outbox = outbox;
    this.backPressure = backPressure;
    this.served = served;
    this.output = output;
  }

  /** Sends a reply that the application may give again if it is pushed back. */
  public SendResult reply(ReplyAddress to, MessageDescriptor reply) {
    long roomCount = blocked.roomCount();
    return onAnswered(to, offer(to, reply, false), roomCount);
  }

  /** Sends a reply, waiting for room. It is asked for anew at each try. */
  public SendResult replyWithin(
      ReplyAddress to, Supplier<MessageDescriptor> reply, long timeoutNanos)
      throws InterruptedException {
    SendResult result = SendResult.BACK_PRESSURED;
    try {
      result = offerWithin(to, reply, timeoutNanos);
      return result;
    } finally {
      onAnswered(to, result, PushedBackReplies.NO_RETRY);
    }
  }

  /** Sends a failure, which is never pushed back. */
  public SendResult fail(ReplyAddress to, int type, int code, String reason) {
    return onAnswered(
        to,
        offer(to, FailureBody.encode(type, code, reason, false), true),
        PushedBackReplies.NO_RETRY);
  }

  public long nanosLeft(ReplyAddress call) {
    return served.nanosLeft(call);
  }

  public boolean isCancelled(ReplyAddress call) {
    return served.isCancelled(call);
  }

  public void onCancel(ReplyAddress call, Runnable listener) {
    if (!served.onCancel(call, listener)) {
      failAtLimit(call);
    }
  }

  StreamEnd acceptStream(ReplyAddress call, ReceiveWindow window) {
    StreamEnd stream =
        served.accept(
            call,
            window,
            output.routeOf(call.epoch(), call.stream(), CallId.numberOf(call.requestId())));
    return stream != null
        ? stream
        : served.failedStream(
            new IOException("Failed a call of " + status + ": " + failAtLimit(call)));
  }

  /**
   * Turns away a request that has just arrived. Only the worker may call it. A refusal cannot wait
   * for room, so only so many go into a full queue.
   */
  void refuse(MessageDescriptor request, String reason) {
    if (!backPressure.isFull(Session.replyStreamOf(request.stream))
        || forcedRefusals++ < messenger.settings().maxPendingRequests) {
      var _ =
          offer(
              new ReplyAddress(status.epoch(), request),
              FailureBody.encode(request.type, 0, reason, true),
              true);
    }
  }

  ConnectionStatus status() {
    return status;
  }

  /**
   * Sends the reply to a message. A request is dispatched only when its reply has room, so one from
   * a callback on a worker is forced in.
   */
  SendResult replyTo(
      MessageDescriptor request, int epoch, MessageDescriptor reply, boolean inCallback) {
    reply.stream = Session.replyStreamOf(request.stream);
    reply.requestId = request.requestId;
    return outbox.offerReply(
        reply, epoch, inCallback && (worker.isCurrent() || messenger.workers().isCurrent()));
  }

  /**
   * Any number of handlers on an executor may have been promised the same room, so the check before
   * dispatch does not bound their replies. Those that find the room gone wait here.
   */
  SendResult replyInTurn(ReplyAddress to, Supplier<MessageDescriptor> reply) {
    try {
      return offerWithin(
          to, reply, messenger.settings().repliesMayWait ? messenger.settings().sessionNanos : 0);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return offer(to, reply.get(), true);
    }
  }

  /** A request has been closed, and its last reply had been pushed back. */
  void onAbandoned(ReplyAddress to) {
    onAnswered(to, SendResult.BACK_PRESSURED, PushedBackReplies.NO_RETRY);
  }

  /**
   * The session is dropping a reply. It is in the middle of its queue, so the failure is sent
   * later.
   */
  void onDropped(MessageDescriptor reply) {
    ReplyAddress to = new ReplyAddress(status.epoch(), reply);
    supervisor.post(
        () -> giveUp(to, "its reply was dropped before it started, for its deadline or its size"));
  }

  private SendResult offerWithin(
      ReplyAddress to, Supplier<MessageDescriptor> reply, long timeoutNanos)
      throws InterruptedException {
    return outbox.offerWithin(to.stream(), timeoutNanos, () -> offer(to, reply.get(), false));
  }

  private SendResult offer(ReplyAddress to, MessageDescriptor answer, boolean forced) {
    answer.stream = to.stream();
    answer.requestId = to.requestId();
    return outbox.offerReply(answer, to.epoch(), forced);
  }

  private SendResult onAnswered(ReplyAddress to, SendResult result, long roomCount) {
    PushedBackReplies earlier = pushedBack;
    if (result == SendResult.BACK_PRESSURED) {
      pushedBack().add(to, roomCount);
    } else if (earlier != null) {
      earlier.remove(to);
    }
    return result;
  }

  private synchronized PushedBackReplies pushedBack() {
    PushedBackReplies all = pushedBack;
    if (all == null) {
      all =
          new PushedBackReplies(
              worker,
              status,
              supervisor,
              blocked,
              messenger.settings().maxPendingRequests,
              to -> giveUp(to, "its reply was pushed back, and was not given again"));
      pushedBack = all;
    }
    return all;
  }

  private void giveUp(ReplyAddress to, String reason) {
    messenger
        .warnings()
        .warn(Warning.REPLY_DROPPED, "Failed a request of " + status + ": " + reason + ".");
    fail(to, 0, 0, reason);
  }

  private String failAtLimit(ReplyAddress call) {
    String reason =
        "maxPendingRequests is reached, at "
            + messenger.settings().maxPendingRequests
            + " open calls";
    messenger.counters().addShared(Counter.REQUESTS_REFUSED, 1);
    fail(call, 0, 0, reason);
    return reason;
  }
}
