package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.util.function.Supplier;
import org.cuttle.SendResult;
import org.cuttle.internal.budget.SendShare;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Sizes;
import org.cuttle.internal.link.SessionLink;
import org.cuttle.internal.runtime.Handoff;
import org.cuttle.internal.runtime.HandoffQueue;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.PeerGroup;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * The way into a connection's session. The worker's own messages go straight in, and other threads'
 * go through the worker's {@link HandoffQueue}. Any thread may call the public methods.
 */
public final class Outbox implements Handoff.Taker {
  private static final int ANY_EPOCH = -1;

  /** Queued messages are checked against their deadlines no more often than this. */
  private static final long EXPIRY_GRAIN_NANOS = 10_000_000;

  private final MessengerContext messenger;
  private final Worker worker;
  private final HandoffQueue handoffs;
  private final ConnectionStatus status;
  private final Counters counters;
  private final Supervisor supervisor;
  private final QueuedBytes bytes;
  private final BlockedSenders blocked;
  private final BackPressure backPressure;
  private final Requests requests;
  private final Timer expiry;
  private volatile Sizes limits;
  private @Nullable Session session;
  private @Nullable SessionLink link;
  private boolean ended;

  /**
   * Set once the connection is to become an alias. From then on senders take this object's lock.
   */
  private volatile boolean merging;

  /** The outbox of the connection that this one is an alias of. */
  private volatile @Nullable Outbox successor;

  Outbox(
      MessengerContext messenger,
      WorkerContext context,
      ConnectionStatus status,
      Supervisor supervisor,
      QueuedBytes bytes,
      BlockedSenders blocked,
      BackPressure backPressure,
      Requests requests) {
    this.messenger = messenger;
    this.worker = context.worker();
    this.handoffs = context.handoffs();
    this.status = status;
    this.counters = status.counters();
    this.supervisor = supervisor;
    this.bytes = bytes;
    this.blocked = blocked;
    this.backPressure = backPressure;
    this.requests = requests;
    this.limits = messenger.settings().sizes();
    this.expiry = supervisor.newTimer(this::expire);
  }

  public SendResult offer(MessageDescriptor message) {
    checkSize(message);
    return offerChecked(message);
  }

  /** Offers again whenever room is announced, until that is not pushed back or the time is up. */
  public SendResult offerWithin(int stream, long timeoutNanos, Supplier<SendResult> offer)
      throws InterruptedException {
    messenger.workers().checkMayBlock();
    return blocked.offerWithin(stream, timeoutNanos, offer);
  }

  /**
   * If the peer's limit has fallen since the check, the session reports the message as never sent.
   */
  SendResult offerChecked(MessageDescriptor message) {
    return admit(setDeadline(message), ANY_EPOCH, false);
  }

  /**
   * Offers an answer, a signal or a stream's message. A {@code forced} one is never pushed back.
   */
  SendResult offerReply(MessageDescriptor reply, int requestEpoch, boolean forced) {
    checkSize(reply);
    return requestEpoch == status.epoch()
        ? admit(setDeadline(reply), requestEpoch, forced)
        : SendResult.CLOSED;
  }

  /** Takes no more messages. Any thread may call it. */
  void stopTaking(boolean repliesToo) {
    boolean tookReplies = status.takesReplies();
    status.stopTaking(repliesToo);
    blocked.onRoom();
    if (tookReplies && repliesToo) {
      backPressure.requestReview();
    }
  }

  void checkSize(MessageDescriptor message) {
    String objection = objectionToSize(message);
    if (objection != null) {
      throw new IllegalArgumentException(objection);
    }
  }

  /** Returns why a message is too large for either end, and counts that, or else returns null. */
  @Nullable String objectionToSize(MessageDescriptor message) {
    Sizes most = limits;
    return most.allow(message.front.length(), message.data.length())
        ? null
        : tooLarge(message, most);
  }

  private String tooLarge(MessageDescriptor message, Sizes most) {
    messenger.counters().addShared(Counter.MESSAGES_TOO_LARGE, 1);
    return message.data.length() > most.dataBytes()
        ? "Cannot send %d bytes to %s: the limit is %d. Raise maxMessageSize at both ends."
            .formatted(message.data.length(), status, most.dataBytes())
        : "Cannot send a front of %d bytes to %s: the limit is %d (maxFrontSize). Send them as data."
            .formatted(message.front.length(), status, most.frontBytes());
  }

  // The rest is for the worker alone.

  void setSession(Session session) {
    this.session = session;
  }

  void onLinked(SessionLink link, Sizes peerLimits) {
    this.link = link;
    limits = messenger.settings().sizes().within(peerLimits);
    backPressure.setLinked(true);
  }

  void onLinkLost() {
    link = null;
    backPressure.setLinked(false);
  }

  /** From now on, messages that are still on their way to the worker are reported as never sent. */
  void onEnded() {
    ended = true;
    expiry.cancel();
  }

  /** Returns whether no message is on its way to the worker. Final once it takes nothing more. */
  boolean isRingEmpty() {
    for (int stream = 0; stream < Session.STREAMS; stream++) {
      if (!bytes.hasAllArrived(stream)) {
        return false;
      }
    }
    return true;
  }

  /** Drops the queued messages that are past their deadlines. */
  void expire() {
    long next = session().expire(worker.nowNanos());
    expiry.fireBy(Math.max(next, worker.nowNanos() + EXPIRY_GRAIN_NANOS));
    supervisor.requestReview();
  }

  /**
   * Has {@code next} take all messages from now on, beginning with those that {@code emptySession}
   * then reports as undelivered. Returns false if some are still on their way to the worker.
   */
  synchronized boolean mergeInto(Outbox next, Runnable emptySession) {
    merging = true;
    if (!isRingEmpty()) {
      return false;
    }
    next.blocked.addAlias(blocked);
    successor = next;
    emptySession.run();
    status.becomeAliasOf(next.status);
    stopTaking(false);
    return true;
  }

  /**
   * During {@link #mergeInto}: moves a message to the successor. Returns false if there is none to
   * take it.
   */
  boolean passOn(MessageDescriptor message) {
    Outbox next = successor;
    try {
      return next != null && next.adopt(message, true) == SendResult.ACCEPTED;
    } catch (Throwable e) {
      requireNonNull(next).supervisor.onFailureElsewhere(e); // A lossless session must have no gap.
      return false;
    }
  }

  @Override
  public void takeOver(MessageDescriptor message, int sentInEpoch, int copiedBytes) {
    int stream = message.stream;
    int counted = message.streamBytes();
    counters.onCopied(copiedBytes);
    bytes.onTakenOver(stream, counted);
    if (sentInEpoch == status.epoch() && tryEnqueue(message)) {
      backPressure.onDequeued(stream, counted - message.streamBytes()); // A bundle saves a header.
    } else {
      backPressure.onDequeued(stream, counted);
      supervisor.requestReview();
      session().reject(message);
    }
  }

  private SendResult admit(MessageDescriptor message, int wantedEpoch, boolean forced) {
    int stream = message.stream;
    if (!status.takes(stream)) {
      return refuse(message, forced);
    }
    if (!forced && !backPressure.admits(message)) {
      return pushBack();
    }
    // The worker must not pass a message that was sent before its own and is still in the ring.
    if (worker.isCurrent() && bytes.hasAllArrived(stream)) {
      if (!enqueue(message)) {
        return SendResult.CLOSED;
      }
      bytes.onEnqueuedByWorker(stream, message.streamBytes());
      return SendResult.ACCEPTED;
    }
    return handOver(message, wantedEpoch == ANY_EPOCH ? status.epoch() : wantedEpoch, forced);
  }

  /** Returns false if the connection has ended. If it throws, nothing is queued. */
  private boolean enqueue(MessageDescriptor message) {
    assert worker.isCurrent();
    if (ended || supervisor.hasFailed()) {
      return false;
    }
    PendingRequest request = message.kind == Header.REQUEST ? requests.requestOf(message) : null;
    if (request != null) {
      requests.prepare(
          message,
          request,
          link != null && !link.framed().isBlocked() && session().hasRoomAtOnce(message));
    }
    session().enqueue(message);
    try {
      if (message.kind != Header.SIGNAL) {
        counters.onSent(message.payloadBytes());
      }
      if (request != null) {
        requests.register(request);
      }
      if (message.deadlineNanos != MessageDescriptor.NO_DEADLINE) {
        expiry.fireBy(message.deadlineNanos);
      }
      if (link != null) {
        link.requestFlush();
      } else if (request != null) {
        requests.promptDial();
      }
    } catch (Throwable e) {
      supervisor.onFailure(e);
    }
    return true;
  }

  private boolean tryEnqueue(MessageDescriptor message) {
    Object tracker = message.tracker;
    try {
      return enqueue(message);
    } catch (Throwable e) {
      message.tracker = tracker; // A request drops it in order to join a bundle.
      supervisor.onFailure(e);
      return false;
    }
  }

  /**
   * Counts the message before it looks at the state, so that neither a close nor a merge can miss
   * it.
   */
  private SendResult handOver(MessageDescriptor message, int epoch, boolean forced) {
    int stream = message.stream;
    int count = message.streamBytes();
    bytes.addHandedOver(stream, count);
    boolean done = false;
    try {
      done =
          merging
              ? handOverUnlessMerged(message, epoch, forced)
              : tryHandOver(message, epoch, forced);
    } finally {
      if (!done) {
        bytes.addHandedOver(stream, -count);
        backPressure.requestReview(); // The worker may have looked while these bytes were counted.
      }
    }
    if (done) {
      return SendResult.ACCEPTED;
    }
    if (!status.takes(stream)) {
      return refuse(message, forced);
    }
    backPressure.onRingFull(stream);
    return pushBack();
  }

  private SendResult pushBack() {
    counters.addShared(Counter.PUSH_BACKS, 1);
    PeerGroup group = status.peerGroup();
    if (group != null) {
      group.onPushBack();
    }
    return SendResult.BACK_PRESSURED;
  }

  private synchronized boolean handOverUnlessMerged(
      MessageDescriptor message, int epoch, boolean forced) {
    return tryHandOver(message, epoch, forced);
  }

  private boolean tryHandOver(MessageDescriptor message, int epoch, boolean forced) {
    int stream = message.stream;
    SendShare share = backPressure.shareOf(stream);
    return status.takes(stream)
        && (handoffs.offer(this, message, epoch, share, false)
            || ((forced || backPressure.mayOverflow(stream, message.streamBytes()))
                && handoffs.offer(this, message, epoch, share, true)));
  }

  private SendResult refuse(MessageDescriptor message, boolean forced) {
    Outbox next = successor;
    return next == null || Session.carriesReplies(message.stream)
        ? SendResult.CLOSED
        : next.adopt(message, forced);
  }

  private SendResult adopt(MessageDescriptor message, boolean forced) {
    if (message.tracker instanceof PendingRequest request) {
      request.moveTo(requests);
    }
    return admit(message, ANY_EPOCH, forced);
  }

  /** An answer that was accepted must leave, and a stream must have no gap, so neither expires. */
  private MessageDescriptor setDeadline(MessageDescriptor message) {
    message.deadlineNanos =
        message.timeoutNanos == MessageDescriptor.NO_DEADLINE
                || Session.carriesReplies(message.stream)
            ? MessageDescriptor.NO_DEADLINE
            : messenger.clock().nanoTime() + message.timeoutNanos;
    return message;
  }

  Session session() {
    return requireNonNull(session);
  }
}
