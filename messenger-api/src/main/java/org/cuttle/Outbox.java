package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.cuttle.budget.MemoryLimit;
import org.cuttle.budget.SendShare;
import org.cuttle.frame.Sizes;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Parcel;
import org.cuttle.session.Session;
import org.cuttle.worker.Signal;
import org.jspecify.annotations.Nullable;

/**
 * The way into a connection's session. It counts what each stream has queued, and pushes back at
 * its {@link QueueLimits}. The worker's own messages go straight in, and other threads' go through
 * the worker's {@link Handoffs}.
 */
final class Outbox implements Handoff.Taker {
  private static final int STREAMS = Session.STREAMS;
  private static final int ANY_EPOCH = -1;

  /** While the ring is full, a stream may still have this much on its way to the worker. */
  private static final int OVERFLOW_BYTES = 4 * 1024;

  /** The same, for urgent messages and for replies. */
  private static final int FAVOURED_OVERFLOW_BYTES = 32 * 1024;

  private final Connection connection;
  private final Station station;
  private final QueueLimits queueLimits;
  private final BlockedSenders blocked = new BlockedSenders();
  private final QueuedBytes bytes = new QueuedBytes();
  private final Signal roomCheck;
  private final Runnable memoryTurn;

  /**
   * The streams that have pushed back and not yet announced room: a bit for each whose queue was
   * full, and above those a bit for each that lacked the memory for a large message.
   */
  private final AtomicInteger stopped = new AtomicInteger();

  private volatile boolean open = true;

  /** Two ends that are closing may each wait for the other's replies, so those stop last. */
  private volatile boolean answering = true;

  /** Other threads may see an old value. That only moves a limit, which the worker checks again. */
  private boolean linked;

  private volatile int epoch;
  private volatile Sizes limits;
  private volatile @Nullable DroppedReplies droppedReplies;

  /**
   * Set once the connection is to become an alias. From then on senders take this object's lock.
   */
  private volatile boolean merging;

  /** The outbox of the connection that this one is an alias of. */
  private volatile @Nullable Outbox successor;

  Outbox(Connection connection) {
    this.connection = connection;
    this.station = connection.station;
    this.queueLimits = new QueueLimits(connection.policy.queueBytes, station.engine.limit);
    this.limits = station.engine.settings.sizes();
    // Not skipped after a failure, since it must still pass its turn for memory on.
    this.roomCheck = station.worker.newSignal(this::checkRoom);
    this.memoryTurn = roomCheck::raise;
  }

  SendResult offer(Parcel message) {
    checkSize(message);
    return offerChecked(message);
  }

  /**
   * If the peer's limit has fallen since the check, the session reports the message as never sent.
   */
  SendResult offerChecked(Parcel message) {
    return offer(fixDeadline(message), ANY_EPOCH, false);
  }

  /** Offers a reply or a failure. A {@code forced} one is never pushed back. */
  SendResult offerReply(Parcel reply, int requestEpoch, boolean forced) {
    checkSize(reply);
    return requestEpoch == epoch
        ? offer(fixDeadline(reply), requestEpoch, forced)
        : SendResult.CLOSED;
  }

  /** Offers again whenever room is announced, until that is not pushed back or the time is up. */
  SendResult offerWithin(int stream, long timeoutNanos, Supplier<SendResult> offer)
      throws InterruptedException {
    station.engine.checkMayBlock();
    return blocked.offerWithin(stream, timeoutNanos, offer);
  }

  /**
   * Returns whether a request may be dispatched, because its reply will have room. If not, room
   * will be announced.
   */
  boolean hasRoomToAnswer(int requestStream, int requestEpoch) {
    int stream = Session.streamOf(Session.priorityOf(requestStream), true);
    if (requestEpoch != epoch || !takes(stream)) {
      return true;
    }
    int stop = stopFor(stream, true);
    if (stop == 0 && station.handoffs.isOverflowing() && !mayOverflow(stream, 0)) {
      stop = 1 << stream;
    }
    if (stop != 0) {
      pushBack(stop);
    }
    return stop == 0;
  }

  /**
   * Notes how an answer fared, so that a request whose reply is never sent can be failed.
   *
   * @param roomCount {@link #roomCount} before it was offered
   */
  void onAnswered(
      SendResult result, long roomCount, int requestEpoch, int requestStream, long requestId) {
    DroppedReplies dropped = droppedReplies;
    if (result == SendResult.BACK_PRESSURED) {
      droppedReplies().onPushedBack(roomCount, requestEpoch, requestStream, requestId);
    } else if (dropped != null) {
      dropped.onAnswered(requestEpoch, requestStream, requestId);
    }
  }

  synchronized DroppedReplies droppedReplies() {
    DroppedReplies dropped = droppedReplies;
    if (dropped == null) {
      dropped = new DroppedReplies(connection);
      droppedReplies = dropped;
    }
    return dropped;
  }

  long roomCount() {
    return blocked.roomCount();
  }

  boolean isOpen() {
    return open;
  }

  boolean hasOpenSuccessor() {
    Outbox next = successor;
    return next != null && next.connection.isOpen();
  }

  boolean isAnswering() {
    return answering;
  }

  /** Returns how many sessions the connection has had before this one. */
  int epoch() {
    return epoch;
  }

  /** Takes nothing more but replies. Any thread may call it. */
  void close() {
    open = false;
    wakeBlockedSenders();
  }

  /** After {@link #close}: takes no replies either. Any thread may call it. */
  void stopAnswering() {
    answering = false;
    blocked.onRoom();
    roomCheck.raise();
  }

  void checkSize(Parcel message) {
    Sizes most = limits;
    if (!most.allow(message.front.length(), message.data.length())) {
      station.engine.sharedCounters.addShared(Counter.MESSAGES_TOO_LARGE, 1);
      throw new IllegalArgumentException(
          message.data.length() > most.dataBytes()
              ? "Cannot send %d bytes to %s: the limit is %d. Raise maxMessageSize at both ends."
                  .formatted(message.data.length(), connection, most.dataBytes())
              : "Cannot send a front of %d bytes to %s: the limit is %d (maxFrontSize). Send them as data."
                  .formatted(message.front.length(), connection, most.frontBytes()));
    }
  }

  // The rest is for the worker alone.

  void onLinked(Sizes peerLimits) {
    limits = station.engine.settings.sizes().within(peerLimits);
    linked = true;
    roomCheck.raise();
  }

  void onLinkLost() {
    linked = false;
    roomCheck.raise();
  }

  /** Keeps the messages that are still in the ring out of the next session. */
  void nextEpoch() {
    int next = epoch + 1;
    epoch = next;
  }

  /** Returns whether no message is on its way to the worker. Final once it takes nothing more. */
  boolean isRingEmpty() {
    for (int stream = 0; stream < STREAMS; stream++) {
      if (!bytes.hasAllArrived(stream)) {
        return false;
      }
    }
    return true;
  }

  /**
   * Returns whether it has more replies queued than its floor, while other connections wait for
   * that memory.
   */
  boolean keepsOthersFromReplying() {
    SendShare share = station.engine.limit.replies;
    long queued = 0;
    for (int priority = 0; priority <= Session.URGENT; priority++) {
      queued += bytes.queued(Session.streamOf(priority, true));
    }
    return queued > QueueLimits.LOW_FLOOR_BYTES
        && share.waiterCount() > (share.isWaiting(memoryTurn) ? 1 : 0);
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
    close();
    return true;
  }

  /**
   * During {@link #mergeInto}: moves a message to the successor. Returns false if there is none to
   * take it.
   */
  boolean passOn(Parcel message) {
    Outbox next = successor;
    try {
      return next != null && next.adopt(message, true) == SendResult.ACCEPTED;
    } catch (Throwable e) {
      // A lossless session must not go on with a gap.
      requireNonNull(next).connection.lifecycle.failures.onFailureElsewhere(e);
      return false;
    }
  }

  @Override
  public void takeOver(Parcel message, int sentInEpoch, int copiedBytes) {
    int stream = message.stream;
    int counted = message.streamBytes();
    connection.counters.onCopied(copiedBytes);
    bytes.onTakenOver(stream, counted);
    if (sentInEpoch != epoch || !tryEnqueue(message)) {
      onDequeued(stream, counted);
      connection.lifecycle.requestReview();
      connection.delivery.onUndelivered(message, false);
    } else if (message.streamBytes() != counted) {
      onDequeued(stream, counted - message.streamBytes()); // It has joined a bundle.
    } else {
      checkRoomIfStopped(stream);
    }
  }

  void onDequeued(int stream, long count) {
    bytes.onDequeued(stream, count);
    checkRoomIfStopped(stream);
  }

  private void checkRoomIfStopped(int stream) {
    if ((stopped.get() & 1 << stream) != 0 && hasDrained(stream)) {
      roomCheck.raise();
    }
  }

  private void wakeBlockedSenders() {
    blocked.onRoom();
    connection.lifecycle.aliases.forEach(alias -> alias.outbox.wakeBlockedSenders());
  }

  private boolean tryEnqueue(Parcel message) {
    Object tracker = message.tracker;
    try {
      return connection.lifecycle.enqueue(message);
    } catch (Throwable e) {
      message.tracker = tracker; // A request drops it in order to join a bundle.
      connection.lifecycle.failures.onFailure(e);
      return false;
    }
  }

  private Parcel fixDeadline(Parcel message) {
    if (message.deadlineNanos != Parcel.NO_DEADLINE) {
      message.deadlineNanos += station.engine.clock.nanoTime();
    }
    return message;
  }

  private SendResult offer(Parcel message, int wantedEpoch, boolean forced) {
    int stream = message.stream;

    if (!takes(stream)) {
      return refuse(message, forced);
    }
    int stop = forced ? 0 : stopFor(stream, message.payloadBytes() > QueueLimits.SMALL_BYTES);
    if (stop != 0) {
      return pushBack(stop);
    }
    // The worker must not pass a message that was sent before its own and is still in the ring.
    if (station.worker.isCurrent() && bytes.hasAllArrived(stream)) {
      if (!connection.lifecycle.enqueue(message)) {
        return SendResult.CLOSED;
      }
      bytes.onEnqueuedByWorker(stream, message.streamBytes());
      return SendResult.ACCEPTED;
    }
    return handOver(message, wantedEpoch == ANY_EPOCH ? epoch : wantedEpoch, forced);
  }

  /**
   * Counts the message before it looks at the state, so that neither a close nor a merge can miss
   * it.
   */
  private SendResult handOver(Parcel message, int inEpoch, boolean forced) {
    int stream = message.stream;
    int count = message.streamBytes();
    bytes.addHandedOver(stream, count);
    boolean done = false;
    try {
      done =
          merging
              ? handOverUnlessMerged(message, inEpoch, forced)
              : tryHandOver(message, inEpoch, forced);
    } finally {
      if (!done) {
        bytes.addHandedOver(stream, -count);
        roomCheck.raise(); // The worker may have looked while these bytes were counted.
        if (!open) {
          connection.lifecycle.requestReview();
        }
      }
    }
    return done
        ? SendResult.ACCEPTED
        : takes(stream) ? pushBack(1 << stream) : refuse(message, forced);
  }

  private synchronized boolean handOverUnlessMerged(Parcel message, int inEpoch, boolean forced) {
    return tryHandOver(message, inEpoch, forced);
  }

  private boolean tryHandOver(Parcel message, int inEpoch, boolean forced) {
    int stream = message.stream;
    return takes(stream)
        && (station.handoffs.offer(this, message, inEpoch, queueLimits.shareOf(stream), false)
            || ((forced || mayOverflow(stream, message.streamBytes()))
                && station.handoffs.offer(
                    this, message, inEpoch, queueLimits.shareOf(stream), true)));
  }

  private SendResult refuse(Parcel message, boolean forced) {
    Outbox next = successor;
    return next == null || Session.carriesReplies(message.stream)
        ? SendResult.CLOSED
        : next.adopt(message, forced);
  }

  private SendResult adopt(Parcel message, boolean forced) {
    if (message.tracker instanceof Requests.Pending pending) {
      message.requestId = connection.requests.adopt(pending);
    }
    return offer(message, ANY_EPOCH, forced);
  }

  /** Returns the bit of {@link #stopped} that says why a stream has no room, or 0 if it has. */
  private int stopFor(int stream, boolean large) {
    if (queueLimits.isFull(stream, bytes.queued(stream), linked)) {
      return 1 << stream;
    }
    return large && queueLimits.isOutOfMemory(stream, linked) ? 1 << (STREAMS + stream) : 0;
  }

  /** The worker looks after every new stop, so room that came just before is not missed. */
  private SendResult pushBack(int stop) {
    if ((stopped.get() & stop) == 0) {
      stopped.accumulateAndGet(stop, (set, bit) -> set | bit);
      roomCheck.raise();
    }
    return SendResult.BACK_PRESSURED;
  }

  private boolean takes(int stream) {
    return open || (answering && Session.carriesReplies(stream));
  }

  /**
   * Returns whether a stream may pass a full ring, leaving aside a message of its own that is
   * counted already.
   */
  private boolean mayOverflow(int stream, int countedBytes) {
    boolean favoured =
        Session.carriesReplies(stream) || Session.priorityOf(stream) == Session.URGENT;
    return bytes.onTheirWay(stream) - countedBytes
        < (favoured ? FAVOURED_OVERFLOW_BYTES : OVERFLOW_BYTES);
  }

  private boolean hasDrained(int stream) {
    return queueLimits.hasDrained(stream, bytes.queued(stream), linked) && mayOverflow(stream, 0);
  }

  private void checkRoom() {
    MemoryLimit limit = station.engine.limit;
    int woken = 0;
    boolean needsMessageMemory = false;
    boolean needsReplyMemory = false;
    for (int set = answering ? stopped.get() : 0; set != 0; set &= set - 1) {
      int bit = Integer.numberOfTrailingZeros(set);
      int stream = bit % STREAMS;
      if (bit < STREAMS ? hasDrained(stream) : !queueLimits.isOutOfMemory(stream, linked)) {
        woken |= 1 << bit;
      } else if (queueLimits.isOutOfMemory(stream, linked)) {
        needsReplyMemory |= Session.carriesReplies(stream);
        needsMessageMemory |= !Session.carriesReplies(stream);
      }
    }
    if (woken != 0) {
      stopped.accumulateAndGet(woken, (set, bits) -> set & ~bits);
      wakeBlockedSenders();
      connection.delivery.onWritable();
    }
    takeTurn(limit.messages, needsMessageMemory);
    takeTurn(limit.replies, needsReplyMemory);
  }

  /** Waits for a share's memory, or else passes the turn on to whoever is next. */
  private void takeTurn(SendShare share, boolean waits) {
    if (waits) {
      share.await(memoryTurn);
    } else if (share.waiterCount() > 0) {
      share.leave(memoryTurn);
      share.wakeNext();
    }
  }
}
