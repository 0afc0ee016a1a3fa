package org.cuttle.internal.region;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Queue;
import java.util.SequencedSet;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.FailureKind;
import org.cuttle.internal.answer.CallOutput;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.RegionRequest;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.request.Requests;
import org.cuttle.internal.send.Outbox;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.worker.Signal;
import org.cuttle.internal.worker.Timer;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.DirectAccess;
import org.jspecify.annotations.Nullable;

/**
 * Moves slices of this end's transfers over one connection. A large transfer is divided among all
 * the lanes to its peer. A lane takes further slices while the bytes that it has under way are
 * fewer than the size of the connection's window. It moves each slice with a key if it can, and
 * otherwise in a request. Only the connection's worker may call it, except where a method says
 * otherwise.
 *
 * <p>A slice stays with the lane that took it. If the link fails while it moves a slice, the slice
 * is moved again on that lane's next link. This is safe because the region's owner closes a
 * session's old link before it reads from the new one, so no write from the old link can land after
 * the transfer has completed. The second attempt is always a request, so that a key which makes
 * every link fail cannot keep the transfer from finishing.
 */
public final class Lane extends ConnectionPart {
  /** Copying on the worker stops after this many bytes, until its next pass. */
  private static final int PASS_BYTES = 1 << 20;

  /** A large transfer goes to the back of the queue after this many bytes. */
  private static final int TURN_BYTES = 4 << 20;

  /** The lane looks past this many transfers of which it can take nothing now. */
  private static final int MAX_SKIPPED = 64;

  /** A lane that has left a slice to the others looks again after this long. */
  private static final long RECONSIDER_NANOS = 1_000_000;

  private static final int MAX_SPARE_SLICES = 16;

  final Pace pace = new Pace();
  private final Requests requests;
  private final Outbox outbox;
  private final CallOutput output;
  private final Checksum checksum = new Checksum();
  private final Signal wake;
  private final Timer reconsider;

  /** Closes the link if its device has not let go of a stopped transfer in time. */
  private final Timer grace;

  /** The transfers that are new, or that have landed, stopped or ended. Any thread adds to it. */
  private final Queue<Transfer> changed = new ConcurrentLinkedQueue<>();

  /** How many of the transfers that were submitted on this lane have not ended. */
  private final AtomicInteger count = new AtomicInteger();

  /** The lane of the connection that this one has become an alias of. */
  private volatile @Nullable Lane successor;

  /** The transfers that have not ended, and those of them that may have slices left. */
  private final Set<Transfer> known = new LinkedHashSet<>();

  private final SequencedSet<Transfer> queue = new LinkedHashSet<>();

  /** The slices that it has taken, and those of them that wait for a link, a key or room. */
  private final List<Slice> taken = new ArrayList<>();

  private final ArrayDeque<Slice> waiting = new ArrayDeque<>();
  private final ArrayDeque<Slice> spare = new ArrayDeque<>();
  private final List<Pace> paces = new ArrayList<>();
  private @Nullable FramedLink link;
  private @Nullable Keys keys;
  private boolean hasLinkFailed;
  private long turnBytes;

  /** Any thread may make one. The worker must then call {@link #setLink}. */
  public Lane(ConnectionStatus status, Requests requests, Outbox outbox, CallOutput output) {
    super(status);
    this.requests = requests;
    this.outbox = outbox;
    this.output = output;
    this.wake = worker.newSignal(this::run);
    this.reconsider = worker.newTimer(wake::raise);
    this.grace = supervisor.newTimer(this::closeLinkIfHeld);
    pace.setLinked(status.transport() != null, messenger.clock().nanoTime());
  }

  // Any thread may call these.

  /** Counts a transfer that is being submitted here, and returns how many there are now. */
  public int count() {
    return count.incrementAndGet();
  }

  public void uncount() {
    count.decrementAndGet();
  }

  void add(Transfer transfer) {
    onChanged(transfer);
    // A connection that is ending refuses replies before it looks for transfers for the last time.
    if (!status.takesReplies() && transfer.lanes.getFirst() == this) {
      transfer.fail(status.explain(transfer.explain("the connection is closed"), IOException::new));
    }
  }

  void onChanged(Transfer transfer) {
    changed.add(transfer);
    wake.raise();
  }

  // The rest is for the worker alone.

  /**
   * Says which link the session has, if any.
   *
   * @param access the link's, or null if no key may be used on it
   */
  public void setLink(@Nullable FramedLink next, @Nullable DirectAccess access) {
    if (keys != null) {
      keys.close();
    }
    link = next;
    keys =
        next == null || access == null
            ? null
            : new Keys(status, next, access, requests, outbox, output, wake::raise);
    hasLinkFailed = false;
    pace.setLinked(next != null, messenger.clock().nanoTime());
    wake.raise();
  }

  /**
   * Takes a REVOKE. Returns false if the lane answers it later, once it has stopped using the key.
   */
  public boolean tryToGiveUpKey(long number) {
    return keys == null || keys.tryToGiveUp(number);
  }

  /** Goes on with any slice that was waiting for room. */
  public void review() {
    if (!waiting.isEmpty()) {
      wake.raise();
    }
  }

  public int size() {
    return known.size();
  }

  public boolean isIdle() {
    return known.isEmpty() && changed.isEmpty();
  }

  /** Fails the transfers that are past their deadlines, and returns the earliest of the rest. */
  public long expire(long nowNanos) {
    long earliest = Timer.NEVER;
    for (Transfer transfer : List.copyOf(known)) {
      if (!transfer.isStopped() && nowNanos >= transfer.deadlineNanos) {
        transfer.fail(transfer.timeout(describeWait(transfer)));
      } else if (!transfer.isStopped()) {
        earliest = Math.min(earliest, transfer.deadlineNanos);
      }
    }
    return earliest;
  }

  public void describeWaits(List<String> waits) {
    if (!known.isEmpty()) {
      waits.add(
          "gets and puts that have not ended: %d. For the oldest, %s"
              .formatted(known.size(), describeWait(known.iterator().next())));
    }
  }

  public void onSessionEnded(IOException cause) {
    takeChanges();
    for (Transfer transfer : List.copyOf(known)) {
      if (isHomeOf(transfer) || taken.stream().anyMatch(slice -> slice.transfer() == transfer)) {
        transfer.fail(RegionCall.failureOf(transfer, cause));
      } else {
        forget(transfer); // The other lanes can finish it.
      }
    }
    takeChanges();
    reconsider.cancel();
  }

  /** Passes every transfer, now and later, to the lane of the original connection. */
  public void mergeInto(Lane original) {
    successor = original;
    known.forEach(original::onChanged);
    known.clear();
    queue.clear();
    wake.raise();
  }

  /** The link has finished with a slice. */
  void onEnded(Slice slice, DirectAccess.Outcome outcome) {
    Transfer transfer = slice.transfer();
    Keys.Key key = requireNonNull(slice.key);
    slice.key = null;
    try {
      key.onSliceEnded();
      if (outcome == DirectAccess.Outcome.MOVED) {
        status.counters().add(Counter.BYTES_ONE_SIDED, slice.bytes());
        onMoved(slice);
      } else {
        slice.isServed = true;
        hasLinkFailed |= outcome == DirectAccess.Outcome.FAILED && key.link() == link;
        retry(slice);
      }
    } finally {
      transfer.leave();
    }
  }

  private void run() {
    try {
      takeChanges();
      if (link != null && !supervisor.hasFailed()) {
        startSlices();
      }
      if (link != null && hasLinkFailed) {
        link.onFailure(new IOException("it failed to move part of a batch"));
      }
    } catch (Throwable e) {
      supervisor.onFailure(e);
    }
  }

  private void takeChanges() {
    for (Transfer transfer; (transfer = changed.poll()) != null; ) {
      Lane next = successor;
      if (next != null) {
        next.onChanged(transfer);
      } else {
        update(transfer);
      }
    }
  }

  private void update(Transfer transfer) {
    boolean isHome = isHomeOf(transfer);
    if (transfer.isStopped()) {
      forget(transfer);
    } else if (!status.takesReplies()) {
      if (isHome) {
        transfer.fail(
            RegionCall.failureOf(
                transfer,
                KindMark.mark(new IOException("the connection is closed"), FailureKind.CLOSED)));
      }
    } else if (known.add(transfer)) {
      queue.add(transfer);
      supervisor.scanBy(transfer.deadlineNanos);
      if (link == null) {
        requests.promptDial();
      }
    }
    if (isHome && transfer.hasMessage && transfer.isWithdrawn()) {
      supervisor.scanBy(worker.nowNanos()); // The scan drops the message from the send queue.
    } else if (isHome && transfer.isOpen() && !transfer.isStopped()) {
      outbox.onGateOpened();
    }
  }

  /**
   * Drops what it can of a transfer that has stopped. A link keeps the slices that it has begun.
   */
  private void forget(Transfer transfer) {
    queue.remove(transfer);
    if (known.remove(transfer) && transfer.isWithdrawn()) {
      for (Slice slice : List.copyOf(taken)) {
        if (slice.transfer() == transfer) {
          drop(slice);
        }
      }
    }
    if (!status.takesMessages() || requests.isRefused()) {
      supervisor.requestReview(); // A close, or the peer's drain, may be waiting for this transfer.
    }
  }

  private void drop(Slice slice) {
    if (slice.key != null) {
      slice.dueNanos = worker.nowNanos() + Grants.GRACE_NANOS;
      grace.fireBy(slice.dueNanos);
      return;
    }
    if (slice.call != null) {
      slice.call.cancel();
    }
    waiting.remove(slice);
    recycle(slice, false);
  }

  private void closeLinkIfHeld() {
    for (Slice slice : List.copyOf(taken)) {
      if (slice.key != null && worker.nowNanos() >= slice.dueNanos) {
        slice.key.link().onFailure(new IOException("it did not finish part of a batch in time"));
      } else if (slice.key != null) {
        grace.fireBy(slice.dueNanos);
      }
    }
  }

  private void startSlices() {
    while (!waiting.isEmpty() && !hasLinkFailed) {
      Slice slice = waiting.remove();
      if (!tryToStart(slice)) {
        waiting.addFirst(slice);
        return;
      }
    }
    long budget = PASS_BYTES;
    for (Transfer transfer; mayTake() && (transfer = nextTransfer()) != null; ) {
      Slice slice = spare.isEmpty() ? new Slice(this) : spare.removeLast();
      slice.reset(transfer);
      if (transfer.cut(slice, sliceBytes())) {
        budget -= slice.cost();
        take(slice);
      }
      if (budget <= 0) {
        wake.raise();
        return;
      }
    }
  }

  private boolean mayTake() {
    return waiting.isEmpty() && !hasLinkFailed && pace.busyBytes() < status.policy().windowBytes();
  }

  /** Returns the oldest transfer whose next slice this lane should take now. */
  private @Nullable Transfer nextTransfer() {
    if (turnBytes >= TURN_BYTES && !queue.isEmpty()) {
      turnBytes = 0;
      queue.add(queue.removeFirst());
    }
    int skipped = 0;
    for (Iterator<Transfer> all = queue.iterator(); all.hasNext() && skipped < MAX_SKIPPED; ) {
      Transfer transfer = all.next();
      if (transfer.uncutBytes() == 0 || transfer.isStopped()) {
        all.remove();
        turnBytes = 0;
      } else if (awaitsKey(transfer) || !finishesFirst(transfer)) {
        skipped++;
      } else {
        return transfer;
      }
    }
    return null;
  }

  private boolean finishesFirst(Transfer transfer) {
    if (transfer.lanes.size() == 1) {
      return true;
    }
    paces.clear();
    transfer.lanes.forEach(lane -> paces.add(lane.real().pace));
    long left = transfer.uncutBytes();
    int bytes = (int) Math.min(left, sliceBytes());
    if (pace.shouldTake(paces, bytes, left, messenger.clock().nanoTime())) {
      return true;
    }
    reconsider.fireBy(worker.nowNanos() + RECONSIDER_NANOS);
    return false;
  }

  private void take(Slice slice) {
    taken.add(slice);
    turnBytes += slice.cost();
    pace.onTaken(slice.cost(), messenger.clock().nanoTime());
    Transfer transfer = slice.transfer();
    if (transfer.isPut && transfer.ranges.hasChecksums && transfer.tryEnter()) {
      try {
        slice.check(checksum);
      } finally {
        transfer.leave();
      }
    }
    if (!tryToStart(slice)) {
      waiting.add(slice);
    }
  }

  /** Returns false if the slice must wait, for a key or for room. */
  private boolean tryToStart(Slice slice) {
    Transfer transfer = slice.transfer();
    boolean wantsKey = !slice.isServed && mayUseKey(transfer);
    if (wantsKey && awaitsKey(transfer)) {
      return false;
    }
    if (!transfer.tryEnter()) {
      recycle(slice, false);
      return true;
    }
    Keys.Key key = wantsKey ? requireNonNull(keys).find(transfer.handle) : null;
    if (key != null) {
      key.start(slice);
      return true;
    }
    try {
      return tryToRequest(slice);
    } finally {
      transfer.leave();
    }
  }

  private boolean tryToRequest(Slice slice) {
    Transfer transfer = slice.transfer();
    RegionCall call =
        new RegionCall(
            reply -> onReply(slice, reply),
            cause -> transfer.fail(RegionCall.failureOf(transfer, cause)));
    try {
      if (!call.trySend(transfer, slice, requests, outbox, worker.nowNanos())) {
        return false;
      }
      slice.call = call;
    } catch (IOException refused) {
      transfer.fail(RegionCall.failureOf(transfer, refused));
    }
    return true;
  }

  private void onReply(Slice slice, MessageDescriptor reply) {
    Transfer transfer = slice.transfer();
    slice.call = null;
    if (reply.data.length() != (transfer.isPut ? 0 : slice.bytes())) {
      transfer.fail(new IOException(transfer.explain("its reply has the wrong length")));
    } else if (transfer.isPut) {
      land(slice);
    } else if (transfer.tryEnter()) {
      try {
        slice.copyFrom(reply.data);
        status.counters().onCopied(slice.bytes());
        land(slice);
      } finally {
        transfer.leave();
      }
    }
  }

  /**
   * A device reports a write when the peer's device has it, which may be before the peer's memory
   * has. A message on the same link cannot overtake the write, but one on another lane can. So the
   * other lanes follow each write with an empty put, if a message is to follow the transfer.
   */
  private void onMoved(Slice slice) {
    Transfer transfer = slice.transfer();
    if (transfer.isPut && transfer.hasMessage && !isHomeOf(transfer)) {
      slice.isWritten = true;
      slice.isServed = true;
      retry(slice);
    } else {
      land(slice);
    }
  }

  private void land(Slice slice) {
    Transfer transfer = slice.transfer();
    int bytes = slice.bytes();
    if (!transfer.isPut && !transfer.isStopped()) {
      slice.check(checksum);
    }
    recycle(slice, true);
    transfer.onLanded(bytes);
  }

  private void retry(Slice slice) {
    if (slice.transfer().isStopped()) {
      recycle(slice, false);
    } else {
      waiting.add(slice);
    }
    wake.raise();
  }

  private void recycle(Slice slice, boolean hasLanded) {
    taken.remove(slice);
    pace.onEnded(slice.cost(), hasLanded, messenger.clock().nanoTime());
    slice.call = null;
    slice.reset(null);
    if (spare.size() < MAX_SPARE_SLICES) {
      spare.add(slice);
    }
    if (!queue.isEmpty()) {
      wake.raise();
    }
  }

  /** A put with checksums goes in requests, so that its bytes are checked at the owner too. */
  private boolean mayUseKey(Transfer transfer) {
    return keys != null && !(transfer.isPut && transfer.ranges.hasChecksums);
  }

  private boolean awaitsKey(Transfer transfer) {
    return mayUseKey(transfer) && requireNonNull(keys).isAwaited(transfer);
  }

  private int sliceBytes() {
    return Math.min(RegionRequest.MAX_BYTES, outbox.maxDataBytes());
  }

  private String describeWait(Transfer transfer) {
    if (link == null) {
      return "there is no link";
    }
    for (Slice slice : taken) {
      if (slice.transfer() == transfer && slice.call != null) {
        return "a request for some of them waits: " + slice.call.describeWait();
      } else if (slice.transfer() == transfer) {
        return slice.key != null ? "the link is moving some" : "they wait for room, or for a key";
      }
    }
    return "they wait for a key, for earlier batches, or for another lane";
  }

  private boolean isHomeOf(Transfer transfer) {
    return transfer.lanes.getFirst().real() == this;
  }

  private Lane real() {
    Lane next = successor;
    return next == null ? this : next.real();
  }
}
