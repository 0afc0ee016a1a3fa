package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.net.ProtocolException;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.agrona.collections.LongHashSet;
import org.cuttle.FailureKind;
import org.cuttle.RequestFailedException;
import org.cuttle.internal.answer.CallOutput;
import org.cuttle.internal.answer.EarlyCancels;
import org.cuttle.internal.answer.Offers;
import org.cuttle.internal.answer.Replies;
import org.cuttle.internal.answer.ServedCall;
import org.cuttle.internal.answer.ServedCalls;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.request.FailureBody;
import org.cuttle.internal.request.PendingCall;
import org.cuttle.internal.request.Requests;
import org.cuttle.internal.runtime.Workers;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.stream.StreamEnd;
import org.cuttle.internal.telemetry.PeerGroup;
import org.jspecify.annotations.Nullable;

/**
 * Handles everything that arrives about a connection's calls: replies and failures, the messages of
 * streams, and signals such as credit and cancels. It also sends the signals for cancelling and
 * draining. Only the connection's worker may use it.
 *
 * <p>A messenger that drains sends DRAIN, and refuses the requests that arrive afterwards. The peer
 * then makes no more requests, and answers DRAINED when none of its requests is waiting for a reply
 * and none of its batches is under way. The draining end cannot work that moment out for itself,
 * because a request may still be in transit when DRAIN is sent, or may have timed out at the peer.
 */
public final class Calls extends ConnectionPart {
  /** A dump lists this many of the calls in each direction. */
  private static final int MAX_LISTED = 1000;

  /**
   * Each ASK and each REVOKE is answered with a signal, however full the queue of signals is. So a
   * peer that sends one while it has left this many bytes in that queue breaks the protocol. The
   * limit allows four signals for each of 65,536 calls.
   */
  private static final int MAX_QUEUED_SIGNAL_BYTES = 7 << 20;

  private final Workers workers;
  private final Requests requests;
  private final ServedCalls served;
  private final Replies replies;
  private final CallOutput output;
  private final AsyncConnection connection;
  final Offers offers;

  /** The calls that the peer has given up since the last review, whose answers need not be sent. */
  private @Nullable LongHashSet givenUp;

  private @Nullable ProtocolException violation;
  private boolean sentDrain;
  private boolean owesDrained;
  private boolean drainIsNews;
  private boolean peerHasDrained;
  private @Nullable Runnable onDrained;

  Calls(AsyncConnection connection) {
    super(connection.status);
    this.connection = connection;
    this.workers = messenger.workers();
    this.requests = connection.requests;
    this.replies = connection.replies;
    this.served = replies.served;
    this.output = replies.output;
    this.offers = new Offers(status, requests, connection.outbox, replies);
  }

  /**
   * Returns whether a message that has arrived is to be delivered, and gives a request its
   * deadline.
   */
  boolean admit(MessageDescriptor message) {
    if (!message.hasSoundContext()) {
      onViolation(new ProtocolException("a context is too long or cut short"));
      return false;
    }
    if (message.kind != Header.REQUEST) {
      return true;
    }
    // The worker's time is that of the start of its pass, which may be well before the request
    // arrived. The difference matters only if the request may now have to wait for an executor, so
    // only then is the clock read.
    long nowNanos = messenger.executor() != null ? messenger.clock().nanoTime() : worker.nowNanos();
    message.replyDeadlineNanos = nowNanos + CallId.nanosOf(message.requestId);
    if (served.pollCancelled(message)) {
      return false;
    }
    if (workers.isDraining() && message.circuit != Circuits.REGIONS) {
      replies.refuse(message, "it is draining");
      return false;
    }
    return true;
  }

  /** Takes a REPLY or a FAILURE. */
  void onAnswer(MessageDescriptor answer, ReceiveWindow window) {
    PendingCall request = requests.findWaiting(answer.requestId);
    if (request == null) {
      return;
    }
    PeerGroup group = status.peerGroup();
    if (group != null && request.stream() == null) {
      group
          .requestLatency()
          .record(messenger.clock().nanoTime() - (request.deadlineNanos - request.timeoutNanos));
    }
    if (answer.kind == Header.FAILURE && answer.data.length() < FailureBody.DATA_BYTES) {
      onViolation(new ProtocolException("a failure is cut short"));
    } else if (answer.kind == Header.FAILURE) {
      requests.fail(request, FailureBody.decode(answer, status));
    } else if (answer.data.length() > request.maxReplyBytes()) {
      String reason =
          "its reply has %d bytes of data, and the buffer that was given for it holds %d"
              .formatted(answer.data.length(), request.maxReplyBytes());
      requests.fail(
          request,
          KindMark.mark(new RequestFailedException(connection, 0, reason), FailureKind.INVALID));
    } else {
      connection.cursor.over(connection, answer, window, status.epoch());
      connection.path.deliverReply(request);
    }
  }

  void onStreamMessage(MessageDescriptor message, ReceiveWindow window) {
    StreamEnd stream = streamOf(message.requestId);
    if (stream == null || violation != null) {
      return;
    }
    if (stream.allowsMore()) {
      addTo(stream, message, window);
    } else {
      onViolation(new ProtocolException("it overruns the credit of a stream"));
    }
  }

  void onSignal(MessageDescriptor signal) {
    if (signal.front.length() < Long.BYTES) {
      onViolation(new ProtocolException("a signal is cut short"));
      return;
    }
    long value = signal.front.buffer().getLong(signal.front.offset());
    switch (signal.type) {
      case CallSignal.CANCEL -> onCancel(signal.requestId, value);
      case CallSignal.ASK -> onAsk(CallId.keyOf(signal.requestId), value);
      case CallSignal.WANT -> output.onWant(CallId.keyOf(signal.requestId), value);
      case CallSignal.CREDIT -> {
        StreamEnd stream = streamOf(signal.requestId);
        if (stream != null) {
          stream.onCredit(value);
        }
      }
      case CallSignal.FINISH -> onFinish(signal.requestId);
      case CallSignal.REVOKE -> {
        if (mayAnswerSignal("REVOKEs")) {
          connection.regions.onRevoke(value);
        }
      }
      case CallSignal.REVOKED -> connection.regions.onRevoked(value);
      case CallSignal.DRAIN -> {
        boolean isNew = requests.refuseFromNowOn("it is draining", FailureKind.PEER_DRAINING);
        owesDrained |= isNew;
        drainIsNews |= isNew;
        status.peerDrains = true;
        supervisor.requestReview();
      }
      case CallSignal.DRAINED -> {
        peerHasDrained = sentDrain;
        supervisor.requestReview();
      }
      default -> {}
    }
  }

  /** Returns true once, after the peer has said that it is draining. */
  public boolean pollPeerDrains() {
    boolean isNews = drainIsNews;
    drainIsNews = false;
    return isNews;
  }

  /** Returns how the peer has broken the protocol, if it has. */
  public @Nullable ProtocolException violation() {
    return violation;
  }

  /** Adds a line for each call that is waiting, up to a limit. */
  public void describeWaits(List<String> waits) {
    List<PendingCall> made = requests.all();
    if (!made.isEmpty()) {
      waits.add(made.size() + " requests wait for their replies");
    }
    List<ServedCall> open = served.openCalls();
    Stream.concat(
            made.stream()
                .sorted(Comparator.comparingLong(PendingCall::id))
                .limit(MAX_LISTED)
                .map(this::describe),
            open.stream()
                .sorted(Comparator.comparingLong(call -> CallId.numberOf(call.requestId)))
                .limit(MAX_LISTED)
                .map(this::describe))
        .forEach(waits::add);
    int unlisted = Math.max(0, made.size() - MAX_LISTED) + Math.max(0, open.size() - MAX_LISTED);
    if (unlisted > 0) {
      waits.add(unlisted + " younger calls are not listed");
    }
  }

  public void onLinkLost() {
    offers.onLinkLost();
    requests.setUnlinked(true);
    if (workers.isDraining()) {
      supervisor.requestReview();
    }
  }

  /** The peer's messenger has closed, so this session can never be resumed. */
  public void onPeerShutDown(IOException cause) {
    var _ = requests.refuseFromNowOn("it has shut down", FailureKind.PEER_AWAY);
    requests.failAll(cause);
  }

  public void onSessionEnded(IOException cause) {
    offers.onSessionEnded();
    givenUp = null;
    violation = null;
    sentDrain = false;
    owesDrained = false;
    peerHasDrained = false;
    requests.onSessionEnded(cause);
    served.onSessionEnded(cause);
    output.onSessionEnded();
  }

  /** Runs {@code onDrained} once the peer has no more calls here. */
  public void awaitDrained(Runnable onDrained) {
    this.onDrained = onDrained;
    supervisor.requestReview();
  }

  /** Sends the signals that are due. */
  public void review(boolean live, boolean linked) {
    supervisor.scanBy(served.earliestDeadlineNanos());
    boolean maySignal = live && linked;
    if (live) {
      offers.review();
      if (givenUp != null) {
        output.session().withdraw(givenUp, worker.nowNanos());
        givenUp = null;
      }
    }
    for (Requests.Cancel cancel; maySignal && (cancel = requests.pollCancelled()) != null; ) {
      long mark = EarlyCancels.markOf(output.session(), cancel.circuit());
      output.signal(CallSignal.CANCEL, cancel.number() | CallId.FROM_CALLER, mark);
    }
    if (maySignal && owesDrained && requests.size() == 0 && !connection.regions.isBusy()) {
      owesDrained = false;
      output.signal(CallSignal.DRAINED, 0, 0);
    }
    if (maySignal && !sentDrain && workers.isDraining()) {
      sentDrain = true;
      output.signal(CallSignal.DRAIN, 0, 0);
    }
    Runnable due = onDrained;
    if (due != null && (!live || peerHasDrained || (!maySignal && served.isIdle()))) {
      onDrained = null;
      due.run();
    }
  }

  private void onAsk(long key, long number) {
    if (mayAnswerSignal("ASKs")) {
      offers.onAsk(key, number);
    }
  }

  private boolean mayAnswerSignal(String kind) {
    boolean hasRoom = output.queuedSignalBytes() < MAX_QUEUED_SIGNAL_BYTES;
    if (!hasRoom) {
      onViolation(new ProtocolException("it does not take the answers to its " + kind));
    }
    return hasRoom;
  }

  private void onCancel(long id, long mark) {
    served.onCancelled(id, mark, output.session());
    output.asks.remove(CallId.numberOf(id));
    givenUp = givenUp == null ? new LongHashSet() : givenUp;
    givenUp.add(CallId.numberOf(id));
    supervisor.requestReview();
  }

  void addTo(StreamEnd stream, MessageDescriptor message, ReceiveWindow window) {
    status.counters().onCopied(HeldMessage.bytesCopied(message));
    stream.onMessage(message, window);
  }

  private String describe(PendingCall request) {
    return "%s %d, of depth %d, after %d ms: %s"
        .formatted(
            request.stream() == null ? "request" : "stream",
            request.id(),
            Circuits.depthOf(request.circuit),
            Math.max(0, worker.nowNanos() - request.deadlineNanos + request.timeoutNanos)
                / 1_000_000,
            request.describeWait());
  }

  private String describe(ServedCall call) {
    long number = CallId.numberOf(call.requestId);
    String streaming = call.streamEnd == null ? null : call.streamEnd.describeWait();
    String own =
        output.asks.contains(number)
            ? "its answer waits for memory"
            : "its handler has not answered yet";
    return "the peer's %s %d, of type %d and depth %d: %s"
        .formatted(
            call.streamEnd == null ? "request" : "stream",
            number,
            call.type,
            Circuits.depthOf(call.requestCircuit),
            requireNonNullElse(streaming, own));
  }

  private void onFinish(long id) {
    StreamEnd stream = violation == null ? streamOf(id) : null;
    if (stream != null && CallId.has(id, CallId.FROM_CALLER)) {
      stream.onCallerFinished();
    } else if (stream != null && requests.find(id) instanceof StreamCall call) {
      call.onFinished();
    }
  }

  /** Returns this end of a call's stream, or null if the call has ended. */
  private @Nullable StreamEnd streamOf(long id) {
    if (CallId.has(id, CallId.FROM_CALLER)) {
      return served.streamOf(id);
    }
    return requests.findWaiting(id) instanceof StreamCall call ? call.onAccepted(connection) : null;
  }

  private void onViolation(ProtocolException cause) {
    violation = violation == null ? cause : violation;
    supervisor.requestReview();
  }
}
