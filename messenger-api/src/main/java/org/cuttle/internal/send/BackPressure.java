package org.cuttle.internal.send;

import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Predicate;
import org.cuttle.internal.budget.Holder;
import org.cuttle.internal.budget.Holding;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.budget.Use;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.HandoffQueue;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.QueuedBytes;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.status.Node;
import org.cuttle.internal.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether one connection may queue another message, and announces when there is room again.
 * It has a {@link SendLimit} for each circuit that the connection has sent on, and owns the
 * accounts that the connection's outgoing messages count against. Any thread may call it, except
 * where a method says otherwise.
 */
public final class BackPressure extends ConnectionPart {
  /** About how many bytes the objects of one call's idle stream take on the heap. */
  public static final int STREAM_BYTES = 2048;

  /**
   * How many calls' streams a peer may have open at one priority and depth without a grant from the
   * ledger, and so whatever other peers hold.
   */
  private static final int BASE_STREAMS = 32;

  /** What the application may reserve with no grant, and so whatever others hold. */
  private static final int BASE_RESERVED_BYTES = 64 * 1024;

  /**
   * An account that this object has opened, with its circuit and with the {@link Use} that the
   * account has while the connection has a link.
   */
  private record Opened(int circuit, Use use, QueueAccount account) {}

  private final MemoryLimit ledger;
  private final HandoffQueue.Taker taker;
  private final Runnable requestReview;
  private final Timer turnsOver;

  /**
   * The limit for each of the session's circuits, by its number. Each is made when it is first
   * used.
   */
  private final AtomicReferenceArray<@Nullable SendLimit> byCircuit =
      new AtomicReferenceArray<>(Circuits.COUNT);

  private volatile SendLimit[] all = {};

  /**
   * All the accounts of the send queues, and those of the calls' streams that the peer has opened.
   */
  private final List<Opened> accounts = new CopyOnWriteArrayList<>();

  private final AtomicLong tickets = new AtomicLong();

  /**
   * Whether this object has requested a review. Most reviews are requested by other parts of the
   * connection, and {@link #review} skips those.
   */
  private volatile boolean reviewDue;

  private volatile long roomCount;

  /** The account for {@link #tryReserve}, which is opened when it is first used. */
  private volatile @Nullable QueueAccount reserved;

  /** Whether a reservation was refused, and room has not been announced since. */
  private volatile boolean reservationRefused;

  private volatile int limitBytes;
  private volatile boolean limitsRequests;

  // This object's lock guards changes to these.
  /**
   * The ledger's holder for the peer's process. Until the first handshake shows which process that
   * is, the connection has a holder of its own.
   */
  private @Nullable Holder holder;

  private volatile boolean linked;

  /** Whether the connection has neither had a link nor failed to get one. */
  private boolean isNew = true;

  private boolean closed;

  /** Whether the peer has stopped taking its answers. */
  private boolean hasStopped;

  BackPressure(ConnectionStatus status, HandoffQueue.Taker taker) {
    super(status);
    this.ledger = messenger.limit();
    this.taker = taker;
    this.requestReview =
        () -> {
          reviewDue = true;
          supervisor.requestReview();
        };
    this.turnsOver = worker.newTimer(requestReview);
    readPolicy();
  }

  public SendLimit of(int circuit) {
    SendLimit limit = byCircuit.get(circuit);
    return limit != null ? limit : add(circuit);
  }

  public QueueAccount accountOf(int circuit, boolean wanted) {
    return wanted ? wantedOf(of(circuit)) : of(circuit).memory;
  }

  /**
   * Returns the account for the calls' streams that the peer opens with requests on the session's
   * {@code circuit}.
   */
  public QueueAccount streamsOf(int circuit) {
    return open(circuit, Use.STREAMS, BASE_STREAMS * STREAM_BYTES);
  }

  /** Returns false if there is no memory. Then {@code onWritable} will be called when there is. */
  public boolean tryReserve(int bytes) {
    if (reserved().tryHold(bytes)) {
      return true;
    }
    if (!reservationRefused) {
      reservationRefused = true;
      requestReview.run();
    }
    return false;
  }

  long reservedBytes() {
    return reserved().heldBytes();
  }

  void unreserve(long bytes) {
    QueueAccount account = reserved();
    if (bytes < 0 || bytes > account.heldBytes()) {
      throw new IllegalArgumentException(
          "Cannot give back %d bytes: %d are reserved".formatted(bytes, account.heldBytes()));
    }
    account.release(bytes);
  }

  public long queuedBytes() {
    return Arrays.stream(all).mapToLong(SendLimit::queuedBytes).sum();
  }

  public QueuedBytes queuedBytesOf(int circuit) {
    return of(circuit).queued;
  }

  /**
   * Returns the queue through which other threads hand a circuit's messages to the worker. It is
   * made when it is first used.
   */
  HandoffQueue handoffsOf(SendLimit limit) {
    HandoffQueue known = limit.handoffs;
    return known != null ? known : addHandoffs(limit);
  }

  /** Returns how much a queue can still take before it is at its limit. */
  long roomIn(SendLimit limit) {
    return limitBytes - limit.queuedBytes();
  }

  /**
   * With {@code answers}, returns the memory that is held for answers and for the streams that the
   * peer has opened. Otherwise returns the memory of this end's queued messages and requests.
   */
  public long heldBytes(boolean answers) {
    return accounts.stream()
        .filter(each -> each.use().isOwnSending() != answers)
        .mapToLong(each -> each.account().heldBytes())
        .sum();
  }

  /** Returns whether memory has been granted for answers that the peer has asked for with WANT. */
  public boolean hasWantedAnswers() {
    return accounts.stream()
        .anyMatch(each -> each.use() == Use.WANTED && each.account().grantedBytes() > 0);
  }

  /** Returns how often a review has found room in a queue that had pushed a sender back. */
  public long roomCount() {
    return roomCount;
  }

  /** Returns whether the peer is taking a circuit's messages, or has none to take. */
  boolean isMoving(int circuit) {
    SendLimit limit = of(circuit);
    return (linked && limit.queuedBytes() == 0) || limit.isMoving(messenger.clock().nanoTime());
  }

  public boolean isFull(int circuit) {
    return of(circuit).queuedBytes() >= limitBytes;
  }

  /**
   * Returns whether the queue limit lets a message in. If not, {@code onWritable} will be called
   * when there is room. A request whose sender cannot wait is bounded by memory alone, unless the
   * application has set the queue limit itself.
   */
  boolean hasRoomInQueue(SendLimit limit, MessageDescriptor message) {
    if (limit.queuedBytes() < limitBytes
        || (message.kind == Header.REQUEST && !message.mayWait && !limitsRequests)) {
      return true;
    }
    limit.onFull(message.circuitBytes());
    return false;
  }

  /**
   * Returns the account that has memory for a message, or null. After a null, {@code onWritable}
   * will be called when there is memory.
   *
   * @param holds whether to take the memory too
   * @param forced whether to return an account even if it has no memory for the message
   */
  @Nullable QueueAccount findMemory(
      SendLimit limit, MessageDescriptor message, int bytes, boolean holds, boolean forced) {
    forced |=
        !limit.memory.hasRoomFor(bytes)
            && limit.memory.mayPassOn(message.data.block(), message.data.length());
    if (!(forced && !message.wanted) && tryFor(limit.memory, bytes, holds)) {
      message.wanted = false;
      return limit.memory;
    }
    QueueAccount account = message.wanted ? wantedOf(limit) : limit.memory;
    if (forced) {
      if (holds) {
        account.hold(bytes);
      }
    } else if (!message.wanted || !tryFor(account, bytes, holds)) {
      limit.onOutOfMemory();
      return null;
    }
    return account;
  }

  /** Returns whether the queue for a request's answer has a link, and is below its limit. */
  public boolean hasQueueToAnswer(SendLimit answers) {
    if (answers.queuedBytes() >= limitBytes) {
      answers.onFull(0);
      return false;
    }
    return linked;
  }

  /** Puts a sender that was pushed back in line, to be woken when it is worth another try. */
  public void await(int circuit, SenderLine.Sender sender) {
    if (sender.order == 0) {
      sender.order = tickets.incrementAndGet();
    }
    of(circuit).await(sender, limitBytes);
    if (!status.takes(circuit)) {
      wakeAll();
    } else if (sender.key == Outbox.FAILS_FAST && status.isAway()) {
      wakeThoseThatFailFast();
    }
  }

  public void wakeThoseThatFailFast() {
    wake(sender -> sender.key == Outbox.FAILS_FAST);
  }

  /** Takes the queue limit that the connection's policy now has. */
  public synchronized void applyLimits() {
    readPolicy();
    requestReview.run();
  }

  /** Wakes every sender, because the queues have closed or are those of a new session. */
  public void wakeAll() {
    wake(_ -> true);
  }

  /** Says why a circuit's queue has no room. */
  String describeRefusal(int circuit) {
    return isFull(circuit) && !of(circuit).memory.isWaiting()
        ? "its queue is full, with %d bytes that the peer has not taken yet (queueLimit)"
            .formatted(of(circuit).queuedBytes())
        : "there is no memory for it%s. %s"
            .formatted(
                linked ? "" : ", since a peer with no link gets only a small part of what is free",
                ledger);
  }

  /** Has the worker look again at what the circuits are waiting for. */
  public void requestReview() {
    requestReview.run();
  }

  // Only the worker may call the methods below that are not private.

  /** Returns whether no message is on its way to the worker. */
  boolean hasAllArrived() {
    return Arrays.stream(all).allMatch(limit -> limit.queued.hasAllArrived());
  }

  public void onDequeued(SendLimit limit, long bytes) {
    limit.onDequeued(bytes, limitBytes);
  }

  /** A handshake has shown which process the peer is. Returns that process's holder. */
  public synchronized Holder setPeer(Node node) {
    Holder old = holder;
    Holder found = ledger.join(node, "'" + node.name() + "'");
    holder = found;
    if (old != null) {
      ledger.leave(old);
    }
    return found;
  }

  public synchronized @Nullable Holder holder() {
    return holder;
  }

  public synchronized void setLinked(boolean linked) {
    if (!linked && !this.linked && !isNew) {
      return; // Another dial has failed.
    }
    this.linked = linked;
    isNew = false;
    readPolicy();
    moveAccounts();
    requestReview.run();
  }

  /**
   * Says whether the peer has stopped taking its answers. The answers that it has asked for with
   * WANT are then no longer sure to leave, so they count as ordinary answers. Otherwise peers that
   * had frozen just after asking could fill the tier through which every other peer's answers must
   * go. Each move of such answers out of that tier lets the tier take headroom again, so no such
   * move is made when little memory is left.
   */
  public synchronized void setStopped(boolean stopped) {
    if (stopped != hasStopped && (!stopped || ledger.freeBytes() > ledger.limitBytes() / 16)) {
      hasStopped = stopped;
      moveAccounts();
    }
  }

  /**
   * Returns whether a circuit that pushed back now has room, and wakes the senders that are due.
   */
  public boolean review(Asks asks) {
    if (!reviewDue) {
      return false;
    }
    reviewDue = false;
    boolean hasRoom = false;
    long next = Timer.NEVER;
    for (SendLimit limit : all) {
      limit.trimHandoffs();
      hasRoom |= limit.pollRoom(limitBytes);
      next = Math.min(next, limit.wakeSenders(limitBytes, worker.nowNanos()));
      if (!asks.isEmpty() && !limit.forMemory.isEmpty() && !wantedOf(limit).isWaiting()) {
        limit.forMemory.wakeAll(sender -> asks.isWanted(sender.key));
      }
    }
    if (reservationRefused && !reserved().isWaiting()) {
      reservationRefused = false;
      hasRoom = true;
    }
    turnsOver.fireAt(next);
    if (hasRoom) {
      long count = roomCount + 1;
      roomCount = count;
    }
    return (hasRoom || asks.pollNewlyWanted()) && status.takesReplies();
  }

  /** Returns to the ledger the memory that the accounts were granted and do not use. */
  public void sweep(boolean hasUndispatched) {
    for (Opened each : accounts) {
      boolean isAwaited =
          !of(each.circuit()).forMemory.isEmpty()
              || (hasUndispatched && !each.use().isOwnSending());
      each.account().sweep(isAwaited && each.account().isWaiting());
    }
  }

  public void describeWaits(List<String> waits) {
    for (SendLimit limit : all) {
      String name = Circuits.nameOf(limit.circuit) + ": ";
      if (limit.memory.isWaiting()) {
        waits.add(name + "the next one to be sent waits for room in memoryLimit");
      }
      int senders = limit.forQueue.size() + limit.forMemory.size();
      if (senders > 0) {
        waits.add(name + senders + " senders wait for room in the queue");
      }
    }
  }

  /**
   * The connection has ended. What is still on its way to the worker counts until it has arrived.
   */
  synchronized void close() {
    accounts.forEach(each -> each.account().close());
    if (!closed && holder != null) {
      ledger.leave(holder);
    }
    closed = true;
    turnsOver.cancel();
  }

  private static boolean tryFor(QueueAccount account, int bytes, boolean holds) {
    return holds ? account.tryHold(bytes) : account.admits(bytes);
  }

  private void wake(Predicate<SenderLine.Sender> wanted) {
    for (SendLimit limit : all) {
      limit.forQueue.wakeAll(wanted);
      limit.forMemory.wakeAll(wanted);
    }
  }

  private void moveAccounts() {
    accounts.forEach(each -> each.account().moveTo(holdingOf(each.circuit(), each.use())));
  }

  private void readPolicy() {
    limitBytes = status.policy().queueBytes();
    limitsRequests = status.policy().setsQueueLimit();
  }

  private synchronized SendLimit add(int circuit) {
    SendLimit limit = byCircuit.get(circuit);
    if (limit == null) {
      Use use = Circuits.carriesReplies(circuit) ? Use.ANSWERS : Use.QUEUED;
      limit = new SendLimit(circuit, open(circuit, use, SendLimit.BASE_BYTES), requestReview);
      SendLimit[] more = Arrays.copyOf(all, all.length + 1);
      more[all.length] = limit;
      all = more;
      byCircuit.set(circuit, limit);
    }
    return limit;
  }

  private synchronized HandoffQueue addHandoffs(SendLimit limit) {
    HandoffQueue queue = limit.handoffs;
    if (queue == null) {
      queue =
          new HandoffQueue(
              worker, messenger.allocator(), limit.memory, taker, () -> limit.queuedBytes() > 0);
      limit.handoffs = queue;
    }
    return queue;
  }

  private QueueAccount reserved() {
    QueueAccount account = reserved;
    if (account == null) {
      account = open(Circuits.of(Circuits.NORMAL, 0), Use.RESERVED, BASE_RESERVED_BYTES);
      reserved = account;
    }
    return account;
  }

  private QueueAccount wantedOf(SendLimit limit) {
    return open(limit.circuit, Use.WANTED, 0);
  }

  /** Returns a circuit's account for one use, which it makes if need be. */
  private synchronized QueueAccount open(int circuit, Use use, int baseBytes) {
    for (Opened each : accounts) {
      if (each.circuit() == circuit && each.use() == use) {
        return each.account();
      }
    }
    QueueAccount account = new QueueAccount(holdingOf(circuit, use), baseBytes, requestReview);
    if (use == Use.WANTED) {
      account.allowOverdraft();
    }
    if (closed) {
      account.close();
    }
    accounts.add(new Opened(circuit, use, account));
    return account;
  }

  private Holding holdingOf(int circuit, Use whileLinked) {
    if (holder == null) {
      holder = closed ? ledger.self() : ledger.join(status, status.toString());
    }
    Use use = linked ? whileLinked : isNew ? Use.EARLY : Use.ABSENT;
    return ledger.holdingOf(
        holder,
        use == Use.WANTED && hasStopped ? Use.ANSWERS : use,
        linked ? Circuits.depthOf(circuit) : 0,
        Circuits.priority(circuit));
  }
}
