package org.cuttle;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.Supplier;
import org.cuttle.frame.Sizes;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Parcel;
import org.cuttle.session.Session;
import org.cuttle.worker.Signal;

/**
 * The way into a connection's session. It counts what each stream has queued and pushes back at the
 * limit. The worker's own messages go straight in; other threads' go through the worker's ring.
 */
final class Outbox implements Handoff.Taker {
  private static final int STREAMS = Session.STREAMS;
  private static final int ANY_EPOCH = -1;

  private final Connection connection;
  private final Station station;
  private final int limitBytes;
  private final Signal roomCheck;

  /** By stream, the bytes ever admitted for the ring. */
  private final AtomicLongArray handedOver = new AtomicLongArray(STREAMS);

  /** By stream, those of them that the worker has taken from the ring. */
  private final long[] takenOver = new long[STREAMS];

  /** By stream, the worker's own bytes less all that have left the queue. Only it writes them. */
  private final AtomicLongArray balance = new AtomicLongArray(STREAMS);

  /** The streams that have pushed back and not yet announced room, a bit for each. */
  private final AtomicInteger stopped = new AtomicInteger();

  private volatile boolean open = true;

  /** Two ends that are closing may each wait for the other's replies, so those stop last. */
  private volatile boolean answering = true;

  private volatile int epoch;
  private volatile Sizes limits;
  private volatile long roomCount;

  Outbox(Connection connection) {
    this.connection = connection;
    this.station = connection.station;
    this.limitBytes = connection.policy.queueBytes;
    this.limits = station.engine.settings.sizes();
    this.roomCheck = station.worker.newSignal(this::checkRoom);
  }

  SendResult offer(Parcel message) {
    checkSize(message);
    return offer(message, ANY_EPOCH);
  }

  /**
   * If the peer's limit has fallen since the check, the session reports the message as never sent.
   */
  SendResult offerChecked(Parcel message) {
    return offer(message, ANY_EPOCH);
  }

  SendResult offerReply(Parcel reply, int requestEpoch) {
    checkSize(reply);
    return requestEpoch == epoch ? offer(reply, requestEpoch) : SendResult.CLOSED;
  }

  boolean isOpen() {
    return open;
  }

  /** Returns how many sessions the connection has had before this one. */
  int epoch() {
    return epoch;
  }

  long queuedBytes(int stream) {
    return handedOver.get(stream) + balance.getOpaque(stream);
  }

  /** Offers again whenever room is announced, until that is not pushed back or the time is up. */
  SendResult offerWithin(long timeoutNanos, Supplier<SendResult> offer)
      throws InterruptedException {
    station.engine.checkMayBlock();
    long start = System.nanoTime();
    while (true) {
      long seen = roomCount;
      SendResult result = offer.get();
      if (result != SendResult.BACK_PRESSURED
          || !awaitRoom(seen, timeoutNanos - (System.nanoTime() - start))) {
        return result;
      }
    }
  }

  /** Takes nothing more but replies. Any thread may call it. */
  void close() {
    open = false;
    wakeWaiters();
  }

  /** After {@link #close}: takes no replies either. Any thread may call it. */
  void stopAnswering() {
    answering = false;
    wakeWaiters();
  }

  // The rest is for the worker alone.

  void onHandshake(Sizes peerLimits) {
    limits = station.engine.settings.sizes().within(peerLimits);
  }

  /** Returns whether a message would be pushed back. If so, room will be announced. */
  boolean isFull(int stream) {
    boolean full = takes(stream) && queuedBytes(stream) >= limitBytes;
    if (full) {
      pushBack(stream);
    }
    return full;
  }

  /** Keeps the messages that are still in the ring out of the next session. */
  void nextEpoch() {
    int next = epoch + 1;
    epoch = next;
  }

  /** Returns whether no message is on its way to the worker. Final once it takes nothing more. */
  boolean isRingEmpty() {
    for (int stream = 0; stream < STREAMS; stream++) {
      if (handedOver.get(stream) != takenOver[stream]) {
        return false;
      }
    }
    return true;
  }

  @Override
  public void takeOver(Parcel message, int sentInEpoch, int copiedBytes) {
    connection.counters.onCopied(copiedBytes);
    int counted = message.streamBytes();
    takenOver[message.stream] += counted;
    if (sentInEpoch != epoch || !connection.lifecycle.enqueue(message)) {
      onDequeued(message.stream, counted);
      connection.delivery.onUndelivered(message, false);
      connection.lifecycle.requestReview();
    } else if (message.streamBytes() != counted) {
      onDequeued(message.stream, counted - message.streamBytes()); // It has joined a bundle.
    }
  }

  void onDequeued(int stream, long bytes) {
    balance.setOpaque(stream, balance.getPlain(stream) - bytes);
    if ((stopped.get() & 1 << stream) != 0 && hasRoom(stream)) {
      roomCheck.raise();
    }
  }

  private SendResult offer(Parcel message, int wantedEpoch) {
    int stream = message.stream;
    long handed = handedOver.get(stream);
    if (!takes(stream)) {
      return SendResult.CLOSED;
    }
    if (handed + balance.getOpaque(stream) >= limitBytes) {
      return pushBack(stream);
    }
    if (message.deadlineNanos != Parcel.NO_DEADLINE) {
      message.deadlineNanos += station.engine.clock.nanoTime();
    }
    // The worker must not pass a message that was sent before its own and is still in the ring.
    if (station.worker.isCurrent() && handed == takenOver[stream]) {
      connection.lifecycle.enqueue(message);
      balance.setPlain(stream, balance.getPlain(stream) + message.streamBytes());
      return SendResult.ACCEPTED;
    }
    return handOver(message, wantedEpoch == ANY_EPOCH ? epoch : wantedEpoch);
  }

  /** Counts the message before it asks {@link #takes}, so that a close cannot miss it. */
  private SendResult handOver(Parcel message, int inEpoch) {
    int bytes = message.streamBytes();
    handedOver.addAndGet(message.stream, bytes);
    boolean done = false;
    try {
      done = takes(message.stream) && Handoff.offer(station, this, message, inEpoch);
    } finally {
      if (!done) {
        handedOver.addAndGet(message.stream, -bytes);
        roomCheck.raise(); // The worker may have looked while these bytes were counted.
        if (!open) {
          connection.lifecycle.requestReview();
        }
      }
    }
    return done
        ? SendResult.ACCEPTED
        : takes(message.stream) ? pushBack(message.stream) : SendResult.CLOSED;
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

  /** The worker looks after every new stop, so room that came just before is not missed. */
  private SendResult pushBack(int stream) {
    if ((stopped.get() & 1 << stream) == 0) {
      stopped.accumulateAndGet(1 << stream, (set, bit) -> set | bit);
      roomCheck.raise();
    }
    return SendResult.BACK_PRESSURED;
  }

  private boolean takes(int stream) {
    return open || (answering && Session.carriesReplies(stream));
  }

  private boolean hasRoom(int stream) {
    return queuedBytes(stream) <= limitBytes / 2;
  }

  private void checkRoom() {
    if (station.ring.size() > Station.RING_SLOTS / 2) {
      roomCheck.raise();
      return;
    }
    int woken = 0;
    for (int set = stopped.get(); set != 0; set &= set - 1) {
      woken |= hasRoom(Integer.numberOfTrailingZeros(set)) ? Integer.lowestOneBit(set) : 0;
    }
    if (woken != 0 && answering) {
      stopped.accumulateAndGet(woken, (set, bits) -> set & ~bits);
      wakeWaiters();
      connection.delivery.onWritable();
    }
  }

  private synchronized boolean awaitRoom(long seen, long timeoutNanos) throws InterruptedException {
    return Waits.until(this, timeoutNanos, () -> roomCount != seen);
  }

  private synchronized void wakeWaiters() {
    long next = roomCount + 1;
    roomCount = next;
    notifyAll();
  }
}
