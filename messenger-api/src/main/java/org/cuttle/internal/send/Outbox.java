package org.cuttle.internal.send;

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
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.request.PendingCall;
import org.cuttle.internal.request.Requests;
import org.cuttle.internal.runtime.HandoffQueue;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.PeerGroup;
import org.cuttle.internal.worker.Flush;
import org.cuttle.internal.worker.Handling;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * The general path by which messages enter a connection's session. Unlike the fast path, it takes
 * any message. It checks a message's size and asks {@link BackPressure} for room. A message that is
 * sent on the connection's worker then goes straight into the session, and one from another thread
 * goes through a {@link HandoffQueue}. Any thread may call it, except where a method says
 * otherwise.
 */
public final class Outbox extends ConnectionPart implements HandoffQueue.Taker {
  private static final int ANY_EPOCH = -1;

  /**
   * How long a woken sender keeps its turn. It may have lost its processor, and should not be
   * overtaken for that alone.
   */
  static final long THREAD_TURN_NANOS = 100_000_000;

  /** Stands in place of a call's key, for a sender that has no call. */
  public static final long NO_CALL = -1;

  /** As {@link #NO_CALL}, for a sender that is also woken when the peer is away. */
  public static final long FAILS_FAST = -2;

  private final Counters counters;

  public final BackPressure backPressure;
  private final Requests requests;
  private volatile Sizes limits;
  private @Nullable Session session;
  private @Nullable FramedLink link;
  private @Nullable Flush flush;
  private boolean ended;

  /**
   * Set once the connection is to become an alias, which is a second handle on another connection.
   * From then on senders take this object's lock.
   */
  private volatile boolean merging;

  /** The outbox of the connection that this one is an alias of. */
  private volatile @Nullable Outbox successor;

  public Outbox(ConnectionStatus status, Requests requests) {
    super(status);
    this.counters = status.counters();
    this.requests = requests;
    this.limits = messenger.settings().sizes();
    this.backPressure = new BackPressure(status, this);
  }

  public SendResult offer(MessageDescriptor message) {
    checkSize(message);
    return offerChecked(message);
  }

  /**
   * Offers a message again whenever it is this thread's turn, until the offer is not pushed back or
   * the time is up.
   */
  public SendResult offerWithin(int circuit, long timeoutNanos, Supplier<SendResult> offer)
      throws InterruptedException {
    return offerWithin(circuit, NO_CALL, timeoutNanos, offer);
  }

  /**
   * As the other method of this name, for the answer to the call with that key, or for {@link
   * #FAILS_FAST}.
   */
  public SendResult offerWithin(
      int circuit, long key, long timeoutNanos, Supplier<SendResult> offer)
      throws InterruptedException {
    checkMayBlock();
    // A sender normally waits behind those that are in line. An answer always tries first, because
    // answers have no order among themselves, and only a failed try sends the ASK that makes its
    // caller find memory for it.
    if (key >= 0 || timeoutNanos <= 0 || target().of(circuit).forQueue.isEmpty()) {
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
        target().await(circuit, sender);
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

  void checkMayBlock() {
    messenger.workers().checkMayBlock();
  }

  /** Says why a circuit's queue has no room. */
  public String describeRefusal(int circuit) {
    return target().describeRefusal(circuit);
  }

  /** Returns the limits that its messages meet, which for an alias are the original's. */
  public BackPressure target() {
    Outbox next = successor;
    return next == null ? backPressure : next.target();
  }

  /** Gives back reserved bytes. An alias may have reserved some before it became one. */
  public void unreserve(long bytes) {
    Outbox next = successor;
    if (next == null) {
      backPressure.unreserve(bytes);
      return;
    }
    synchronized (backPressure) {
      long own = Math.min(bytes, backPressure.reservedBytes());
      backPressure.unreserve(own);
      bytes -= own;
    }
    next.unreserve(bytes);
  }

  /**
   * As {@link #offer}, for a message that has passed {@link #checkSize}. If the peer's size limit
   * has fallen since that check, the session reports the message as never sent.
   */
  public SendResult offerChecked(MessageDescriptor message) {
    return admit(setDeadline(message), ANY_EPOCH, false);
  }

  /**
   * Offers an answer, a signal or a stream's message. A {@code forced} one is never pushed back.
   */
  public SendResult offerReply(MessageDescriptor reply, int requestEpoch, boolean forced) {
    checkSize(reply);
    return requestEpoch == status.epoch()
        ? admit(setDeadline(reply), requestEpoch, forced)
        : SendResult.CLOSED;
  }

  /** Takes no more messages. Any thread may call it. */
  public void stopTaking(boolean repliesToo) {
    boolean changed = status.stopTaking(repliesToo);
    backPressure.wakeAll();
    if (changed) {
      backPressure.requestReview();
    }
  }

  /** Returns the most data that both ends take in a message, as far as is known yet. */
  public int maxDataBytes() {
    return limits.dataBytes();
  }

  public void checkSize(MessageDescriptor message) {
    String objection = objectionToSize(message);
    if (objection != null) {
      throw new IllegalArgumentException(objection);
    }
  }

  /** Returns why a message is too large for either end, and counts that, or else returns null. */
  public @Nullable String objectionToSize(MessageDescriptor message) {
    Sizes most = limits;
    return most.allow(message.front.length(), message.data.length())
        ? null
        : tooLarge(message, most);
  }

  private String tooLarge(MessageDescriptor message, Sizes most) {
    messenger.counters().addFromAnyThread(Counter.MESSAGES_TOO_LARGE, 1);
    return message.data.length() > most.dataBytes()
        ? "Cannot send %d bytes to %s: the limit is %d. Raise maxMessageSize at both ends. It can be at most a quarter of memoryLimit."
            .formatted(message.data.length(), status, most.dataBytes())
        : "Cannot send a front of %d bytes to %s: the limit is %d (maxFrontSize). Send them as data."
            .formatted(message.front.length(), status, most.frontBytes());
  }

  // Only the worker may call the public methods below. Other threads reach admit and its helpers
  // through the methods above.

  public void setSession(Session session) {
    this.session = session;
  }

  /** From now on, {@code flush} is requested for each message that is queued. */
  public void onLinked(FramedLink link, Flush flush, Sizes peerLimits) {
    this.link = link;
    this.flush = flush;
    limits = messenger.settings().sizes().within(peerLimits);
    backPressure.setLinked(true);
  }

  /** A {@link org.cuttle.internal.session.Gated} message may leave now. */
  public void onGateOpened() {
    if (link != null) {
      session().onGateOpened();
      requireNonNull(flush).request();
    }
  }

  public void onLinkLost() {
    link = null;
    backPressure.setLinked(false);
    // With no link, even answers that have started can expire.
    supervisor.scanBy(worker.nowNanos());
  }

  /** From now on, messages that are still on their way to the worker are reported as never sent. */
  public void onEnded() {
    ended = true;
    supervisor.stopScanning();
    backPressure.close();
  }

  /**
   * Returns whether no message is on its way to the worker. Once the outbox takes nothing more, a
   * true result stays true.
   */
  public boolean hasAllArrived() {
    return backPressure.hasAllArrived();
  }

  /**
   * Has {@code next} take all messages from now on, beginning with those that {@code emptySession}
   * then reports as undelivered. Returns false if some are still on their way to the worker.
   */
  public synchronized boolean mergeInto(Outbox next, Runnable emptySession) {
    merging = true;
    if (!hasAllArrived()) {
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
  public boolean passOn(MessageDescriptor message) {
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
    SendLimit limit = backPressure.of(message.circuit);
    int counted = message.circuitBytes();
    counters.onCopied(copiedBytes);
    limit.queued.onTakenOver(counted);
    if (sentInEpoch == status.epoch() && tryEnqueue(message)) {
      // A request that has joined a bundle is shorter than it was counted, since it has no full
      // header.
      backPressure.onDequeued(limit, counted - message.circuitBytes());
    } else {
      message.encodedIn = null; // Whoever sends it again must copy it.
      backPressure.onDequeued(limit, counted);
      supervisor.requestReview();
      session().reject(message);
    }
  }

  private SendResult admit(MessageDescriptor message, int wantedEpoch, boolean forced) {
    if (!status.takes(message.circuit)) {
      return refuse(message, forced);
    }
    SendLimit limit = backPressure.of(message.circuit);
    if (!forced && !backPressure.hasRoomInQueue(limit, message)) {
      return pushBack();
    }
    // The worker must not pass a message that was sent before its own and is still on its way.
    boolean isDirect = worker.isCurrent() && limit.queued.hasAllArrived();
    int memoryBytes = memoryOf(message);
    // Memory is taken in advance only for a large message that is handed over. A small one is
    // written to a hand-off page, and that page is counted.
    boolean holds = !isDirect && message.payloadBytes() > Bundle.MAX_MESSAGE_BYTES;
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
    limit.queued.add(message.circuitBytes());
    if (link != null && limit.memory.hasRoomFor(Header.BYTES + Bundle.MAX_MESSAGE_BYTES)) {
      session().allowAppending(message.circuit, backPressure.roomIn(limit));
    }
    return SendResult.ACCEPTED;
  }

  /** Returns whether a request is small, and would leave in this pass if it were queued now. */
  public boolean leavesAtOnce(MessageDescriptor request) {
    return link != null && !link.isBlocked() && session().hasRoomAtOnce(request);
  }

  /**
   * Returns whether {@link #offer} would put a message straight into the session. It changes
   * nothing, and is for assertions.
   */
  public boolean wouldEnqueue(MessageDescriptor message) {
    SendLimit limit = backPressure.of(message.circuit);
    return limits.allow(message.front.length(), message.data.length())
        && status.takes(message.circuit)
        && backPressure.roomIn(limit) > 0
        && limit.queued.hasAllArrived()
        && limit.memory.hasRoomFor(memoryOf(message))
        && !ended
        && !supervisor.hasFailed()
        && link != null;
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
      // The ledger has counted this block already, so queueing it takes no more memory. Asking for
      // just over the base allowance still makes the ledger decide whether this peer may hold more.
      dataBytes = SendLimit.LARGE_BYTES;
    }
    return Header.BYTES + message.front.length() + dataBytes;
  }

  /**
   * Puts a message in the session, on the worker. Returns false if the connection has ended. If it
   * throws, nothing is queued.
   */
  private boolean enqueue(MessageDescriptor message) {
    assert worker.isCurrent();
    if (ended || supervisor.hasFailed()) {
      return false;
    }
    PendingCall request =
        message.kind == Header.REQUEST ? requests.prepare(message, leavesAtOnce(message)) : null;
    session().enqueue(message);
    try {
      if (message.kind != Header.SIGNAL) {
        counters.onSent(message.payloadBytes());
      }
      if (request != null) {
        register(request);
      }
      if (!message.isBundled()) {
        supervisor.scanBy(message.expiryNanos());
      }
      if (link != null) {
        requireNonNull(flush).request();
      } else if (request != null) {
        requests.promptDial();
      }
    } catch (Throwable e) {
      supervisor.onFailure(e);
    }
    return true;
  }

  /** Puts a call in the table, now that its request is queued. A failure ends the connection. */
  public void register(PendingCall call) {
    try {
      requests.register(call);
    } catch (Throwable e) {
      supervisor.onFailure(e);
    }
  }

  private boolean tryEnqueue(MessageDescriptor message) {
    Object tracker = message.tracker;
    try {
      return enqueue(message);
    } catch (Throwable e) {
      message.tracker = tracker; // A request drops its tracker in order to join a bundle.
      supervisor.onFailure(e);
      return false;
    }
  }

  /**
   * Hands a message to the worker. Returns false if the connection takes no more. It counts the
   * message before it looks at the connection's state, so that neither a close nor a merge can miss
   * it.
   */
  private boolean handOver(
      MessageDescriptor message, SendLimit limit, int epoch, QueueAccount account, int heldBytes) {
    int count = message.circuitBytes();
    limit.queued.addHandedOver(count);
    boolean done = false;
    try {
      if (merging) {
        synchronized (this) {
          done = tryHandOver(message, limit, epoch, account, heldBytes);
        }
      } else {
        done = tryHandOver(message, limit, epoch, account, heldBytes);
      }
      return done;
    } finally {
      if (!done) {
        limit.queued.addHandedOver(-count);

        backPressure.requestReview(); // The worker may have looked while these bytes were counted.
      }
    }
  }

  private SendResult pushBack() {
    counters.addFromAnyThread(Counter.PUSH_BACKS, 1);
    PeerGroup group = status.peerGroup();
    if (group != null) {
      group.onPushBack();
    }
    return SendResult.BACK_PRESSURED;
  }

  private boolean tryHandOver(
      MessageDescriptor message, SendLimit limit, int epoch, QueueAccount account, int heldBytes) {
    boolean takes = status.takes(message.circuit);
    if (takes) {
      backPressure.handoffsOf(limit).add(message, epoch, account, heldBytes);
    } else {
      account.release(heldBytes);
    }
    return takes;
  }

  private SendResult refuse(MessageDescriptor message, boolean forced) {
    Outbox next = successor;
    return next == null || Circuits.carriesReplies(message.circuit)
        ? SendResult.CLOSED
        : next.adopt(message, forced);
  }

  private SendResult adopt(MessageDescriptor message, boolean forced) {
    if (message.tracker instanceof PendingCall request) {
      request.moveTo(requests);
    }
    return admit(message, ANY_EPOCH, forced);
  }

  /**
   * Turns a message's time-out into a deadline. An answer or a stream's message has no deadline of
   * its own, and expires only with its call.
   */
  private MessageDescriptor setDeadline(MessageDescriptor message) {
    message.deadlineNanos =
        message.timeoutNanos == MessageDescriptor.NO_DEADLINE
                || Circuits.carriesReplies(message.circuit)
            ? MessageDescriptor.NO_DEADLINE
            : messenger.clock().nanoTime() + message.timeoutNanos;
    return message;
  }

  public Session session() {
    return requireNonNull(session);
  }
}
