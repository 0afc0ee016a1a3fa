package org.cuttle.internal.session;

import static java.util.Objects.requireNonNull;

import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.agrona.collections.LongHashSet;
import org.agrona.collections.MutableInteger;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Sizes;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * The sending half of one circuit. It decides which queued messages go to the link next, as far as
 * the peer's credit allows, and keeps each message until the peer has acknowledged it. Only the
 * session's worker may use it.
 *
 * <p>A position counts the circuit's bytes from the start of the session: first frames and data,
 * but not the headers of fragments and bundles. Bytes get their position only as they are
 * <i>committed</i>, which is when they are added to a link's {@link GatherList}. So a message that
 * has not started can still be dropped. These positions are always in order: {@code headAt <= acked
 * <= committed <= limit}.
 */
public final class SendCircuit {

  /**
   * How many bulk fragments a link may be reading at a time. At this limit only this circuit stops
   * sending. The link goes on, because it must stay free for other circuits and for
   * acknowledgements.
   */
  static final int MAX_LOANS = 64;

  private final int id;
  private final Workspace workspace;
  private final SendListener listener;
  private final Counters counters;
  private final QueueAccount account;
  private final QueuedBytes queued;
  private final SendQueue queue;
  private final MutableInteger loans = new MutableInteger();

  /** How many more bulk fragments may be committed in this round. */
  private int loansLeft;

  private boolean atLoanLimit;

  /** What the peer says has arrived, including part of a message. */
  private long arrived;

  /** Where the last fragment that asked for an acknowledgement ended. */
  private long lastAskedAt;

  private long headAt;
  private long acked;
  private long committed;

  /** Up to here the link no longer needs the bytes, so acknowledged ones can be freed. */
  private long written;

  /** The end of the peer's window. */
  private long limit;

  /** The limit that the last DEMAND asked for, or 0 if no demand is open. */
  private long demanded;

  /**
   * All the credit that was given back on this link. The limits that the peer sends in ACK and PULL
   * still include this credit, so it is subtracted from them.
   */
  private long returned;

  private boolean recalled;

  /**
   * Whether the peer has recalled this circuit's credit, so that queued answers which lack credit
   * are to be set aside and offered, call by call.
   */
  private boolean offersDue;

  /** Whether the message that the last DEMAND was for has been dropped. */
  private boolean demandIsStale;

  /**
   * The answers that have been set aside to be offered call by call. It is null until there is one.
   */
  private @Nullable Offered offered;

  /**
   * Whether an answer that had started has expired and released its data. The peer must then forget
   * any message that it has received in part, and SYNC tells it so. The flag stays set until an ACK
   * shows that the peer has heard.
   */
  private boolean restarts;

  /**
   * Whether this is the circuit for signals, and has been used. The end of the session makes its
   * signals needless, so a close does not wait for them.
   */
  private boolean hasOnlySignals;

  /** The position of the end of the queue. */
  private long enqueued;

  /** The listener has been told that everything before this has left the queue. */
  private long dequeued;

  /**
   * The entry that {@code committed} lies in, or at the end of. Null means the start of the queue.
   */
  private @Nullable Entry cursor;

  private int cursorOffset;

  /** Null until the handshake. */
  private @Nullable Sizes peerLimits;

  /** The run at the end of the queue, and the position up to which it may grow in place. */
  private @Nullable Entry openRun;

  private long appendLimit;

  SendCircuit(
      int id,
      Workspace workspace,
      SendListener listener,
      Counters counters,
      @Nullable Sizes peerLimits) {
    this.peerLimits = peerLimits;
    this.counters = counters;

    this.id = id;
    this.workspace = workspace;
    this.listener = listener;
    this.account = listener.accountOf(id, false);
    this.queued = listener.queuedBytesOf(id);
    this.queue = new SendQueue(workspace, account);
    this.limit = ReceiveWindow.baseCreditOf(id);
  }

  void enqueue(MessageDescriptor message, boolean linked) {
    stopAppending();
    hasOnlySignals = id == Circuits.SIGNALS;
    Offered.Call aside = offered == null ? null : offered.find(CallId.keyOf(message.requestId));
    SendQueue target = aside == null ? queue : aside.queue;
    int bytes = message.circuitBytes();
    boolean leavingSoon = linked && aside == null && enqueued + bytes <= limit;
    if (message.isBundled() && message.encodedIn != null) {
      target.adopt(message, bytes);
    } else if (message.isBundled()) {
      target.appendToRun(message, bytes, leavingSoon);
      counters.onCopied(message.data.bytesCopied());
    } else {
      QueueAccount payer = message.wanted ? listener.accountOf(id, true) : account;
      counters.onCopied(target.appendFrame(message, payer, leavingSoon));
    }
    if (aside == null) {
      enqueued += bytes;
    } else {
      requireNonNull(offered).onAdded(aside, message.data.block(), message.data.length());
      listener.onDequeued(id, bytes);
    }
  }

  /**
   * Lets the fast path append up to {@code mostBytes} to the run at the end of the queue, if there
   * is one. Send chunks are scarce, so a run that lies in one grows only as far as the peer's
   * credit.
   */
  void allowAppending(long mostBytes) {
    Entry run = offered == null || offered.isEmpty() ? queue.growingRun() : null;
    if (run != null) {
      long end = enqueued + Math.min(mostBytes, queue.roomIn(run));
      openRun = run;
      appendLimit = workspace.isSendChunk(run.frames()) ? Math.min(end, limit) : end;
    }
  }

  void stopAppending() {
    appendLimit = 0;
  }

  /**
   * Returns whether a message fits what {@link #allowAppending} has allowed. It must also not
   * overtake a message that another thread is still handing over.
   */
  public boolean mayAppend(int bytes) {
    return enqueued + bytes <= appendLimit && queued.hasAllArrived();
  }

  /**
   * Encodes a small message, for which {@link #mayAppend} holds, at the end of the open run. If
   * reading the caller's bytes throws, nothing is queued.
   */
  public void append(MessageDescriptor message) {
    int bytes = message.bundledBytes();
    Entry run = requireNonNull(openRun);
    assert run == queue.growingRun() && bytes <= queue.roomIn(run);
    assert enqueued + bytes <= limit || !workspace.isSendChunk(run.frames());
    assert offered == null || offered.isEmpty();
    run.add(message, bytes);
    enqueued += bytes;
    queued.add(bytes);
    counters.onCopied(message.data.bytesCopied());
  }

  /**
   * Returns whether one frame can carry all that this circuit has to send. That is so if messages
   * have only been appended to the run that it last sent from, and the peer has given credit for
   * them.
   */
  public boolean hasOnlyOneRun() {
    Entry run = cursor;
    return run != null
        && run.run
        && run.next == null
        && hasUncommitted()
        && enqueued <= limit
        && !(recalled || offersDue || demandIsStale)
        && (offered == null || !offered.hasOffersDue());
  }

  /** Commits all that is uncommitted, for which {@link #hasOnlyOneRun} holds. */
  public void commitRun(GatherList gather) {
    Entry run = requireNonNull(cursor);
    int bytes = run.frameBytes() - cursorOffset;
    gather.addBundle(id, run.frames(), run.start + cursorOffset, bytes, run.runHasData);
    advance(bytes);
    assert !hasOutput();
  }

  int entries() {
    return queue.size() + (offered == null ? 0 : offered.calls().size());
  }

  /**
   * Returns whether a request that is queued now would have credit, and would end within the next
   * {@code quantum} bytes that this circuit sends.
   */
  boolean mayLeaveWithin(MessageDescriptor request, int quantum) {
    return enqueued + request.circuitBytes() <= Math.min(limit, committed + quantum);
  }

  boolean isDrained() {
    return (queue.head() == null || hasOnlySignals) && (offered == null || offered.isEmpty());
  }

  boolean hasLoans() {
    return loans.get() > 0;
  }

  /** Returns true once after the circuit has stopped at {@link #MAX_LOANS}, when it can go on. */
  boolean pollLoanLimitLifted() {
    boolean lifted = atLoanLimit && loans.get() < MAX_LOANS;
    atLoanLimit &= !lifted;
    return lifted;
  }

  boolean hasUncommitted() {
    return committed < enqueued;
  }

  /** Returns whether {@link #commit} has anything to do. This ignores the peer's credit. */
  boolean hasOutput() {
    return hasUncommitted()
        || recalled
        || demandIsStale
        || (offered != null && offered.hasOffersDue());
  }

  /** Returns how many bytes the peer says that it has, including part of a message. */
  long arrived() {
    return arrived;
  }

  long enqueued() {
    return enqueued;
  }

  /** Returns how many bytes have left the queue for good. */
  long dequeued() {
    return dequeued;
  }

  void onRecall() {
    recalled = true;
    offersDue =
        Circuits.carriesReplies(id) && id != Circuits.SIGNALS && workspace.limit.keepsRule(4);
  }

  void describeWaits(Consumer<String> waits) {
    if (hasUncommitted()) {
      waits.accept(
          (enqueued - committed)
              + (enqueued > limit
                  ? " bytes wait for the peer's credit"
                  : " bytes wait for their turn"));
    }
    if (committed > arrived) {
      waits.accept((committed - arrived) + " bytes wait for an acknowledgement");
    }
    if (offered != null && !offered.isEmpty()) {
      waits.accept("those of " + offered.calls().size() + " calls wait for the peer to pull them");
    }
  }

  /**
   * Commits about {@code quantum} bytes, as far as the peer's credit allows. Returns whether it
   * committed any.
   *
   * @param maxInFlightBytes fragments pause while this much is on its way
   */
  boolean commit(
      GatherList gather, int quantum, int maxInFlightBytes, int maxPieces, long nowNanos) {
    long from = committed;
    loansLeft = MAX_LOANS - loans.get();
    if (recalled && gather.hasRoom()) {
      returnCredit(gather);
    } else if (demandIsStale && gather.hasRoom()) {
      demandIsStale = false;
      gather.addDemand(id, 0, returned);
    }
    int lastPiece = gather.pieces().count() + maxPieces;
    while (hasUncommitted()
        && committed - from < quantum
        && gather.hasRoom()
        && gather.pieces().count() < lastPiece) {
      Entry entry = advanceCursor();
      if (cursorOffset == 0 && isUnwanted(entry, nowNanos)) {
        var _ = dropUnwanted(nowNanos, false);
      } else if (isGated(entry)) {
        break;
      } else if (entry.fragmented && cursorOffset > 0) {
        if (!commitFragment(gather, entry, quantum, maxInFlightBytes, lastPiece)) {
          break;
        }
      } else if (!commitFrames(gather, entry, nowNanos)) {
        if (offersDue) {
          setAside();
        } else {
          demand(gather, entry);
        }
        break;
      }
    }
    if (offered != null) {
      offered.addOffers(gather, id, Session.BATCH_BYTES);
    }
    offersDue &= hasUncommitted();
    assert headAt <= acked && acked <= committed && committed <= enqueued;
    return committed > from;
  }

  /** The link has taken everything that was committed. */
  void onWritten() {
    written = committed;
    if (acked > dequeued) {
      retire();
    }
  }

  void onAck(long received, int partial, long newLimit) throws ProtocolException {
    if (received < acked || received > committed) {
      throw new ProtocolException(
          "it acknowledges position %d of circuit %d, outside %d to %d"
              .formatted(received, id, acked, committed));
    }
    if (received + partial > arrived) {
      listener.onPeerTook(id);
    }
    acked = received;
    arrived = received + partial;
    limit = Math.max(limit, newLimit - returned);
    restarts = false;
    retire();
  }

  /**
   * Takes a PULL, the peer's answer to an offer. The first {@code bytes} of the call's messages go
   * next. If {@code bytes} is 0, all the call's messages are dropped.
   */
  void onPull(long key, int bytes, long newLimit) {
    stopAppending();
    limit = Math.max(limit, newLimit - returned);
    Offered.Call call = offered == null ? null : offered.find(key);
    if (call == null) {
      return;
    }
    if (bytes == 0) {
      drop(call);
      return;
    }
    Entry previous = lastStarted();
    requireNonNull(offered).close(call);
    int left = bytes;
    for (Entry next;
        (next = call.queue.head()) != null && (left -= next.circuitBytes()) >= 0;
        previous = next) {
      queue.insertAfter(previous, call.queue.removeAfter(null));
      onRequeued(next);
    }
    requeue(call);
    demanded = 0;
  }

  /**
   * Drops the messages that have not started, of the calls with these keys. Their callers have
   * given them up.
   */
  void withdraw(LongHashSet keys, long nowNanos) {
    if (offered != null) {
      keys.forEachLong(key -> onPull(key, 0, 0));
    }
    for (Entry entry = queue.head(); entry != null; entry = entry.next) {
      if (!entry.run && keys.contains(CallId.keyOf(entry.requestId))) {
        entry.deadlineNanos = nowNanos;
      }
    }
    var _ = dropUnwanted(nowNanos, false);
  }

  boolean restarts() {
    return restarts;
  }

  /** The link is gone, with whatever was committed to it. */
  void detach() {
    stopAppending();
    onWritten();
    requeueAll(); // Offers last no longer than their link.

    leaveChunks(queue);
  }

  /**
   * Goes on, on a new link, from what the peer says it has: whole messages up to {@code position},
   * and {@code partial} bytes of the next.
   */
  void resume(long position, int partial, long newLimit, Sizes peerLimits)
      throws ProtocolException {
    this.peerLimits = peerLimits;
    limit = 0; // Credit lasts no longer than its link.
    demanded = 0;
    returned = 0;
    recalled = false;
    offersDue = false;
    demandIsStale = false;
    boolean restarted = restarts;
    onAck(position, restarted ? 0 : partial, newLimit);
    restarts = restarted;
    Entry head = queue.head();
    if (arrived < position
        || arrived > committed
        || !canResumeAt(head, position - headAt, arrived - position)) {
      throw new ProtocolException("it resumes circuit " + id + " inside a frame");
    }
    counters.add(Counter.BYTES_RETRANSMITTED, committed - arrived);
    lastAskedAt = arrived;
    committed = arrived;
    written = arrived;
    cursor = head;
    cursorOffset = (int) (arrived - headAt);
  }

  /**
   * Drops the messages that have not started and are expired, withdrawn or over the peer's size
   * limits. Returns the earliest deadline of the rest.
   *
   * @param isAway whether there is neither a link nor a handshake. An expired answer that has
   *     started then lets its data go too, since it will never be sent again
   */
  long dropUnwanted(long nowNanos, boolean isAway) {
    stopAppending();
    long earliestDeadlineNanos = MessageDescriptor.NO_DEADLINE;
    boolean releases = isAway && Circuits.carriesReplies(id);
    List<Entry> dropped = null;
    Entry previous = null;
    long at = headAt;
    for (Entry entry = queue.head(), next; entry != null; entry = next) {
      next = entry.next;
      if (at >= committed && isUnwanted(entry, nowNanos)) {
        if (cursor == entry) {
          cursor = previous;
          cursorOffset = previous == null ? 0 : previous.circuitBytes();
        }
        enqueued -= entry.circuitBytes();
        dropped = dropped == null ? new ArrayList<>() : dropped;
        dropped.add(queue.removeAfter(previous));
        continue;
      }
      if (releases && entry.data != null && entry.loans == 0 && nowNanos >= entry.deadlineNanos) {
        entry.setData(null);
        restarts = true;
      } else if (!entry.run && (at >= committed || (releases && entry.data != null))) {
        earliestDeadlineNanos = Math.min(earliestDeadlineNanos, entry.deadlineNanos);
      }
      at += entry.circuitBytes();
      previous = entry;
    }
    if (offered != null) {
      for (Offered.Call call : offered.calls()) {
        earliestDeadlineNanos = Math.min(earliestDeadlineNanos, dropIfExpired(call, nowNanos));
      }
    }
    if (dropped != null) {
      demandIsStale |= demanded > limit;
      demanded = 0;
      for (Entry entry : dropped) {
        listener.onDequeued(id, entry.circuitBytes());
        reportDropped(entry);
        workspace.recycle(entry);
      }
    }
    return earliestDeadlineNanos;
  }

  /** Reports every message that is not acknowledged, and frees everything. */
  void abandon() {
    stopAppending();
    onWritten();
    requeueAll();
    dequeueTo(enqueued);
    while (queue.head() != null) {
      Entry entry = queue.removeAfter(null);
      long at = headAt;
      headAt += entry.circuitBytes();
      try {
        report(entry, at);
      } finally {
        workspace.recycle(entry);
      }
    }
  }

  private Entry advanceCursor() {
    if (cursor == null || cursorOffset == cursor.circuitBytes()) {
      cursor = cursor == null ? queue.head() : cursor.next;
      cursorOffset = 0;
    }
    return requireNonNull(cursor);
  }

  /** Returns the last entry of which anything is committed, and leaves the cursor in that one. */
  private @Nullable Entry lastStarted() {
    if (cursor != null && cursorOffset == 0) {
      Entry previous = null;
      for (Entry each = queue.head(); each != cursor; each = requireNonNull(each).next) {
        previous = each;
      }
      cursor = previous;
      cursorOffset = previous == null ? 0 : previous.circuitBytes();
    } else if (cursor != null && cursor.run && cursorOffset < cursor.frameBytes()) {
      queue.split(cursor, cursorOffset);
    }
    return cursor;
  }

  /**
   * Moves all the messages that have not started into {@link #offered}, which has a queue for each
   * call, so that the peer can pull each call's messages when it chooses.
   */
  private void setAside() {
    stopAppending();
    offersDue = false;
    demanded = 0;
    offered = offered == null ? new Offered(workspace, account) : offered;
    Entry previous = lastStarted();
    for (Entry next; (next = previous == null ? queue.head() : previous.next) != null; ) {
      long key = CallId.keyOf(next.run ? splitOffCall(next) : next.requestId);
      Offered.Call call = offered.open(key);
      call.queue.append(queue.removeAfter(previous));
      enqueued -= next.circuitBytes();
      offered.onAdded(call, next.data, next.messageDataBytes);
      listener.onDequeued(id, next.circuitBytes());
    }
    offered.calls().forEach(call -> leaveChunks(call.queue));
  }

  /**
   * Splits a run, if need be, so that it holds only the leading messages that belong to one call.
   * Returns that call's key.
   */
  private long splitOffCall(Entry run) {
    ByteBuffer bytes = run.frames().bytes();
    long key = CallId.keyOf(bytes.getLong(run.start + Bundle.PREFIX_BYTES));
    int at = run.start;
    while (at < run.end && CallId.keyOf(bytes.getLong(at + Bundle.PREFIX_BYTES)) == key) {
      at += Bundle.lengthAt(bytes, at);
    }
    if (at < run.end) {
      queue.split(run, at - run.start);
    }
    return key;
  }

  private void requeueAll() {
    if (offered != null) {
      for (Offered.Call call : offered.calls()) {
        offered.close(call);
        requeue(call);
      }
      offered = null;
    }
  }

  /** Puts what is left of a call's messages back at the end of the queue. */
  private void requeue(Offered.Call call) {
    for (Entry next; (next = call.queue.head()) != null; ) {
      queue.append(call.queue.removeAfter(null));
      onRequeued(next);
    }
  }

  private void onRequeued(Entry entry) {
    enqueued += entry.circuitBytes();
    listener.onDequeued(id, -entry.circuitBytes());
  }

  /**
   * Drops a call's messages if they have expired. Returns their deadline, or NO_DEADLINE if they
   * were dropped or have none. All of a call's messages have the same deadline, except that those
   * in runs have none.
   */
  private long dropIfExpired(Offered.Call call, long nowNanos) {
    Entry timed = call.queue.head();
    while (timed != null && timed.run) {
      timed = timed.next;
    }
    long deadlineNanos = timed == null ? MessageDescriptor.NO_DEADLINE : timed.deadlineNanos;
    if (nowNanos < deadlineNanos) {
      return deadlineNanos;
    }
    drop(call);
    return MessageDescriptor.NO_DEADLINE;
  }

  private void drop(Offered.Call call) {
    requireNonNull(offered).close(call);
    while (call.queue.head() != null) {
      Entry entry = call.queue.removeAfter(null);
      reportDropped(entry);
      workspace.recycle(entry);
    }
  }

  private void leaveChunks(SendQueue stalled) {
    try {
      counters.onCopied(stalled.leaveChunks());
    } catch (OutOfMemoryError e) {
      // The remaining frames stay in their send chunks. With fewer chunks free, links copy more,
      // but nothing is lost.
    }
  }

  private boolean isUnwanted(Entry entry, long nowNanos) {
    return !entry.run
        && (nowNanos >= entry.deadlineNanos
            || (peerLimits != null
                && !peerLimits.allow(entry.messageFrontBytes, entry.messageDataBytes))
            || (entry.tracker != null && listener.isWithdrawn(entry.tracker)));
  }

  private static boolean isGated(Entry entry) {
    return entry.tracker instanceof Gated gate && !gate.isOpen();
  }

  private boolean tryStart(Entry entry) {
    return entry.tracker == null || listener.tryStart(entry.tracker);
  }

  /**
   * Rewrites the time-out in a request's id, so that it tells the peer how much time is left at the
   * moment when the request leaves.
   */
  private void bringUpToDate(Entry request, long nowNanos) {
    long left = Math.min(request.replyDeadlineNanos - nowNanos, CallId.nanosOf(request.requestId));
    long updated = CallId.withNanos(request.requestId, left);
    if (updated != request.requestId) {
      queue.rewriteId(request, updated);
    }
  }

  /**
   * Commits one frame: a bundle of the rest of a run, or a message's first frame. Returns false if
   * there is no credit for it. A message starts only when the credit covers all of it, so a
   * receiver never holds half a message that cannot finish.
   */
  private boolean commitFrames(GatherList gather, Entry entry, long nowNanos) {
    if (entry.isRequest) {
      bringUpToDate(entry, nowNanos);
    }
    Block inPlace = entry.fragmented ? null : entry.data;
    int from = entry.start + cursorOffset;
    int bytes = entry.end - from;
    int inPlaceBytes = inPlace == null ? 0 : entry.messageDataBytes;
    if (entry.circuitBytes() - cursorOffset > limit - committed) {
      bytes =
          entry.run ? wholeMessagesWithin(entry, from, (int) Math.max(0, limit - committed)) : 0;
      if (bytes == 0) {
        return false;
      }
    }
    if (!entry.run && !tryStart(entry)) {
      return true; // It was just withdrawn, and the next round of commit's loop drops it.
    }
    if (entry.run) {
      gather.addBundle(id, entry.frames(), from, bytes, entry.hasDataInFrames());
    } else {
      gather.addFrames(entry.frames(), from, bytes, inPlace != null, entry.hasDataInFrames());
    }
    if (inPlace != null) {
      gather.addData(inPlace, entry.dataOffset, inPlaceBytes, null);
    }
    advance(bytes + inPlaceBytes);
    return true;
  }

  /**
   * Commits the next fragment of a message. Returns whether more may follow in this round. A
   * gathering write has one view of each block, so the rest of the same part goes in the next
   * round.
   *
   * @param lastPiece how many pieces the gather list may have afterwards
   */
  private boolean commitFragment(
      GatherList gather, Entry entry, int quantum, int maxInFlightBytes, int lastPiece) {
    int left = entry.circuitBytes() - cursorOffset;
    if (left > limit - committed || committed - arrived >= maxInFlightBytes) {
      return false;
    }
    Block data = requireNonNull(entry.data);
    int from = entry.dataOffset + cursorOffset - entry.frameBytes();
    boolean bulk = isBulk(entry, from);
    if (bulk && loansLeft-- <= 0) {
      atLoanLimit = true;
      return false;
    }
    // A bulk fragment lies in one part. Several smaller parts go in one fragment, with a piece for
    // each.
    int most = Math.min(left, quantum);
    int bytes = 0;
    int pieces = bulk ? 1 : gather.piecesLeft(lastPiece);
    do {
      checkIsThere(data, from + bytes);
      bytes += Math.min(most - bytes, data.contiguousBytes(from + bytes));
    } while (bytes < most && --pieces > 0 && !isBulk(entry, from + bytes));

    int unsummed = from - entry.dataOffset + bytes - entry.checksummedBytes;
    if (unsummed > 0) {
      int at = entry.dataOffset + entry.checksummedBytes;
      entry.checksum = workspace.checksum.extend(entry.running, data, at, unsummed);
      entry.checksummedBytes += unsummed;
    }
    boolean asks = committed + bytes - lastAskedAt >= maxInFlightBytes / 3;
    lastAskedAt = asks ? committed + bytes : lastAskedAt;
    gather.addFragmentHeader(
        id | (asks ? Header.ACK_NOW : 0), bytes, bytes == left ? entry.checksum : 0);
    entry.circuitLoans = loans;
    gather.addData(data, from, bytes, bulk ? entry : null);
    advance(bytes);
    return bytes == left || bytes < most;
  }

  /**
   * If the application has freed memory of its own too early, this read throws. The failure would
   * otherwise come later, in a transport that would retry.
   */
  private static void checkIsThere(Block data, int at) {
    Block part = data.partAt(at);
    if (!part.isPooled()) {
      byte _ = part.bytes().get(data.offsetInPart(at));
    }
  }

  /**
   * Returns whether the part of a message's data that starts at {@code at} is large enough for a
   * one-sided transfer. Data that already lies in bulk memory qualifies at a quarter of the usual
   * size, since a transfer then saves the copies at both ends.
   */
  private boolean isBulk(Entry entry, int at) {
    Block data = requireNonNull(entry.data);
    int bytes =
        data.list() == null
            ? entry.messageDataBytes
            : Math.min(data.contiguousBytes(at), entry.dataOffset + entry.messageDataBytes - at);
    return bytes >= workspace.pool.bulkBytes() / (data.partAt(at).region() == null ? 1 : 4);
  }

  /**
   * Asks for the credit that the rest of {@code blocked} needs, unless an earlier demand is still
   * open.
   */
  private void demand(GatherList gather, Entry blocked) {
    if (demanded <= limit) {
      demandIsStale = false;
      demanded = committed + blocked.circuitBytes() - cursorOffset;
      for (Entry next = blocked.next;
          next != null && demanded + next.circuitBytes() - committed <= Session.BATCH_BYTES;
          next = next.next) {
        demanded += next.circuitBytes();
      }
      gather.addDemand(id, demanded, returned);
    }
  }

  /**
   * Answers RECALL by giving credit back. If the credit covers the next message, the circuit keeps
   * as much of it as the queued messages need.
   */
  private void returnCredit(GatherList gather) {
    stopAppending();
    long nextEnd =
        hasUncommitted() ? committed + advanceCursor().circuitBytes() - cursorOffset : committed;
    // A peer that sees credit lie unused takes this end for stalled, so a gated message keeps none.
    boolean isWaiting = hasUncommitted() && !isGated(advanceCursor());
    long kept = Math.min(limit, isWaiting && nextEnd <= limit ? enqueued : committed);
    returned += limit - kept;
    limit = kept;
    demanded = isWaiting && !offersDue ? demanded : 0;
    demandIsStale = false;
    recalled = false;
    gather.addDemand(id, demanded, returned);
  }

  private void advance(int bytes) {
    cursorOffset += bytes;
    committed += bytes;
  }

  private int wholeMessagesWithin(Entry run, int from, int bytes) {
    int at = from;
    while (at < run.end) {
      int length = Bundle.lengthAt(run.frames().bytes(), at);
      if (at + length - from > bytes) {
        break;
      }
      at += length;
    }
    return at - from;
  }

  private boolean canResumeAt(@Nullable Entry head, long whole, long partial) {
    if (head == null || whole + partial == 0) {
      return whole + partial == 0;
    }
    return head.run
        ? partial == 0 && wholeMessagesWithin(head, head.start, (int) whole) == whole
        : head.fragmented
            && whole == 0
            && partial >= head.frameBytes()
            && partial < head.circuitBytes();
  }

  private void retire() {
    stopAppending();
    long upTo = Math.min(acked, written);
    Entry head;
    while ((head = queue.head()) != null
        && headAt + head.circuitBytes() <= upTo
        && head.loans == 0) {
      queue.removeAfter(null);
      if (cursor == head) {
        cursor = null;
        cursorOffset = 0;
      }
      headAt += head.circuitBytes();
      Object tracker = head.tracker;
      workspace.recycle(head);
      dequeueTo(headAt);
      if (tracker != null) {
        listener.onAcknowledged(tracker);
      }
    }
    if (head != null && head.run) {
      dequeueTo(upTo);
    }
  }

  private void dequeueTo(long position) {
    assert position <= enqueued;
    if (position > dequeued) {
      listener.onDequeued(id, position - dequeued);
      dequeued = position;
    }
  }

  /** Reports the unacknowledged messages of the entry at {@code position}. */
  private void report(Entry entry, long position) {
    long end = position;
    for (int at = entry.start; at < entry.end; ) {
      MessageDescriptor message = read(entry, at);
      int bytes = entry.run ? message.circuitBytes() : entry.frameBytes();
      at += bytes;
      end += entry.run ? bytes : entry.circuitBytes();
      if (end > acked) {
        // A message is delivered only whole, so one whose end never left was never delivered.
        listener.onUndelivered(message, end <= committed);
      }
    }
    workspace.reported.clear();
  }

  private void reportDropped(Entry entry) {
    listener.onDropped(read(entry, entry.start));
    workspace.reported.clear();
  }

  private MessageDescriptor read(Entry entry, int at) {
    MessageDescriptor message = workspace.reported;
    ByteBuffer bytes = entry.frames().bytes();
    message.read(bytes.getLong(at), bytes, at, entry.run ? Bundle.PREFIX_BYTES : Header.BYTES);
    if (entry.data != null) {
      message.data.set(entry.data, entry.dataOffset, entry.messageDataBytes);
    } else if (entry.hasOwnData) {
      message.data.clear();
    }
    message.tracker = entry.tracker;
    message.deadlineNanos = entry.deadlineNanos;
    return message;
  }
}
