package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.cuttle.SendResult;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.frame.Bundle;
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
import org.cuttle.internal.session.Streams;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.PeerGroup;
import org.cuttle.internal.worker.Handling;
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

  /** The queues are searched for expired and cancelled messages no more often than this. */
  private static final long EXPIRY_GRAIN_NANOS = 10_000_000;

  /** A thread may have lost its processor, and the next should not pass it for that alone. */
  private static final long THREAD_TURN_NANOS = 100_000_000;

  /** In place of a call's key, for a sender that has no call. */
  static final long NO_CALL = -1;

  private final MessengerContext messenger;
  private final Worker worker;
  private final HandoffQueue handoffs;
  private final ConnectionStatus status;
  private final Counters counters;
  private final Supervisor supervisor;

  private final BackPressure backPressure;
  private final Requests requests;
  private final Timer expiry;
  private volatile Sizes limits;
  private @Nullable Session session;
  private @Nullable SessionLink link;
  private boolean ended;
  private boolean isPurgeDue;
  private long nextSearchNanos;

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
      BackPressure backPressure,
      Requests requests) {
    this.messenger = messenger;
    this.worker = context.worker();
    this.handoffs = context.handoffs();
    this.status = status;
    this.counters = status.counters();
    this.supervisor = supervisor;

    this.backPressure = backPressure;
    this.requests = requests;
    this.limits = messenger.settings().sizes();
    this.expiry = supervisor.newTimer(this::expire);
  }

  public SendResult offer(MessageDescriptor message) {
    checkSize(message);
    return offerChecked(message);
  }

  /**
   * Offers again whenever it is this thread's turn, until that is not pushed back or the time is
   * up.
   */
  public SendResult offerWithin(int stream, long timeoutNanos, Supplier<SendResult> offer)
      throws InterruptedException {
    return offerWithin(stream, NO_CALL, timeoutNanos, offer);
  }

  /** As the other, for the answer to the call with that key. */
  SendResult offerWithin(int stream, long key, long timeoutNanos, Supplier<SendResult> offer)
      throws InterruptedException {
    messenger.workers().checkMayBlock();
    // Answers have no order among themselves, and each must try so that its caller can be asked.
    if (key != NO_CALL || timeoutNanos <= 0 || target().of(stream).forQueue.isEmpty()) {
      SendResult result = offer.get();
      if (result != SendResult.BACK_PRESSURED || timeoutNanos <= 0) {
        return result;
      }
    }
    Semaphore woken = new Semaphore(0);
    SenderLine.Sender sender = new SenderLine.Sender(woken::release, THREAD_TURN_NANOS, key);
    long start = System.nanoTime();
    Handling.beforeWait();
    try {
      SendResult result = SendResult.BACK_PRESSURED;
      while (result == SendResult.BACK_PRESSURED) {
        target().await(stream, sender);
        if (!woken.tryAcquire(timeoutNanos - (System.nanoTime() - start), TimeUnit.NANOSECONDS)) {
          break;
        }
        result = offer.get();
      }
      return result;
    } finally {
      sender.leave();
      Handling.afterWait();
    }
  }

  /** Says why a stream's queue has no room. */
  String describeRefusal(int stream) {
    return target().describeRefusal(stream);
  }

  /** Returns the limits that its messages meet, which for an alias are the original's. */
  private BackPressure target() {
    Outbox next = successor;
    return next == null ? backPressure : next.target();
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
    backPressure.wakeAll();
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
    expiry.fireBy(
        ended ? Timer.NEVER : worker.nowNanos()); // Answers that have started can expire now.
  }

  /** From now on, messages that are still on their way to the worker are reported as never sent. */
  void onEnded() {
    ended = true;
    expiry.cancel();
    backPressure.close();
  }

  /** Returns whether no message is on its way to the worker. Final once it takes nothing more. */
  boolean isRingEmpty() {
    return backPressure.hasAllArrived();
  }

  /** Has the messages of cancelled requests dropped. */
  void purgeSoon() {
    isPurgeDue = true;
    expiry.fireBy(Math.max(worker.nowNanos(), nextSearchNanos));
  }

  /** Drops the queued messages that are cancelled, or past their deadlines. */
  void expire() {
    nextSearchNanos = worker.nowNanos() + EXPIRY_GRAIN_NANOS;
    if (isPurgeDue) {
      isPurgeDue = false;
      session().dropWithdrawn(worker.nowNanos());
    }
    expiry.fireBy(Math.max(session().expire(worker.nowNanos()), nextSearchNanos));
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
    SendLimit limit = backPressure.of(message.stream);
    int counted = message.streamBytes();
    counters.onCopied(copiedBytes);
    limit.onTakenOver(counted);
    if (sentInEpoch == status.epoch() && tryEnqueue(message)) {
      backPressure.onDequeued(limit, counted - message.streamBytes()); // A bundle saves a header.
    } else {
      backPressure.onDequeued(limit, counted);
      supervisor.requestReview();
      session().reject(message);
    }
  }

  private SendResult admit(MessageDescriptor message, int wantedEpoch, boolean forced) {
    if (!status.takes(message.stream)) {
      return refuse(message, forced);
    }
    SendLimit limit = backPressure.of(message.stream);
    if (!forced && !backPressure.hasRoomInQueue(limit, message)) {
      return pushBack();
    }
    // The worker must not pass a message that was sent before its own and is still in the ring.
    boolean isDirect = worker.isCurrent() && limit.hasAllArrived();
    boolean overflows = !isDirect && handoffs.isOverflowing();
    int memoryBytes = memoryOf(message) + (overflows ? HandoffQueue.OVERFLOW_BYTES : 0);
    // The ring's slots are a fixed cost of each worker, so a small message in one is not counted.
    boolean holds = overflows || (!isDirect && message.payloadBytes() > Bundle.MAX_MESSAGE_BYTES);
    QueueAccount account = backPressure.findMemory(limit, message, memoryBytes, holds, forced);
    if (account == null) {
      return pushBack();
    }
    if (!isDirect) {
      int epoch = wantedEpoch == ANY_EPOCH ? status.epoch() : wantedEpoch;
      return handOver(message, limit, epoch, account, holds ? memoryBytes : 0)
          ? SendResult.ACCEPTED
          : refuse(message, forced);
    }
    if (!enqueue(message)) {
      return SendResult.CLOSED;
    }
    limit.onEnqueuedByWorker(message.streamBytes());
    return SendResult.ACCEPTED;
  }

  /** Returns about how much memory a message will take while it is queued. */
  static int memoryOf(MessageDescriptor message) {
    int length = message.data.length();
    Block shared = message.data.block();
    if (length <= Bundle.MAX_MESSAGE_BYTES) {
      return Header.BYTES + message.payloadBytes();
    }
    int dataBytes =
        shared == null ? Allocator.mostFor(length) : QueueAccount.costOf(shared, length);
    if (shared != null && QueueAccount.isCounted(shared, length)) {
      dataBytes =
          SendLimit.LARGE_BYTES; // It takes no more, but its peer must be one that may have more.
    }
    return Header.BYTES + message.front.length() + dataBytes;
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
      if (!message.isBundled()) {
        expiry.fireBy(message.expiryNanos());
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
   * Returns false if the connection takes no more. It counts the message before it looks at the
   * state, so that neither a close nor a merge can miss it.
   */
  private boolean handOver(
      MessageDescriptor message, SendLimit limit, int epoch, QueueAccount account, int heldBytes) {
    int count = message.streamBytes();
    limit.addHandedOver(count);
    boolean done = false;
    try {
      if (merging) {
        synchronized (this) {
          done = tryHandOver(message, epoch, account, heldBytes);
        }
      } else {
        done = tryHandOver(message, epoch, account, heldBytes);
      }
      return done;
    } finally {
      if (!done) {
        limit.addHandedOver(-count);
        account.release(heldBytes);
        backPressure.requestReview(); // The worker may have looked while these bytes were counted.
      }
    }
  }

  private SendResult pushBack() {
    counters.addShared(Counter.PUSH_BACKS, 1);
    PeerGroup group = status.peerGroup();
    if (group != null) {
      group.onPushBack();
    }
    return SendResult.BACK_PRESSURED;
  }

  private boolean tryHandOver(
      MessageDescriptor message, int epoch, QueueAccount account, int heldBytes) {
    boolean takes = status.takes(message.stream);
    if (takes) {
      handoffs.add(this, message, epoch, account, heldBytes);
    }
    return takes;
  }

  private SendResult refuse(MessageDescriptor message, boolean forced) {
    Outbox next = successor;
    return next == null || Streams.carriesReplies(message.stream)
        ? SendResult.CLOSED
        : next.adopt(message, forced);
  }

  private SendResult adopt(MessageDescriptor message, boolean forced) {
    if (message.tracker instanceof PendingRequest request) {
      request.moveTo(requests);
    }
    return admit(message, ANY_EPOCH, forced);
  }

  /** An answer or a stream's message has no deadline of its own, and expires only with its call. */
  private MessageDescriptor setDeadline(MessageDescriptor message) {
    message.deadlineNanos =
        message.timeoutNanos == MessageDescriptor.NO_DEADLINE
                || Streams.carriesReplies(message.stream)
            ? MessageDescriptor.NO_DEADLINE
            : messenger.clock().nanoTime() + message.timeoutNanos;
    return message;
  }

  Session session() {
    return requireNonNull(session);
  }
}
