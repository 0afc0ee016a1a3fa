package org.cuttle.internal.session;

import static java.util.Objects.requireNonNull;

import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.agrona.collections.MutableInteger;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Sizes;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * The sending half of one stream. Only its worker may use it.
 *
 * <p>A position counts the stream's bytes from the start of the session: first frames and data, but
 * not the headers of fragments and bundles. Bytes get their position only as they are committed to
 * a link, so a message that has not started can still be dropped. {@code headAt <= acked <=
 * committed <= limit}.
 */
final class SendStream {
  /** DEMAND asks for whole messages up to this much, or else for one. No window is smaller. */
  private static final int DEMAND_BYTES = Header.MAX_WHOLE_FRAME_BYTES;

  /**
   * How many bulk fragments a link may be reading at a time. The stream stops there, and not the
   * link, which must stay free for other streams and for acknowledgements.
   */
  static final int MAX_LOANS = 64;

  private final int id;
  private final Workspace workspace;
  private final SendListener listener;
  private final Counters counters;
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

  /** The limit that was last asked for, or 0. */
  private long demanded;

  /** All the credit that was given back on this link. The limits in ACK still include it. */
  private long returned;

  private boolean recalled;

  /** Whether all that is queued is signals which the end of the session makes needless. */
  private boolean hasOnlySignals;

  /** The end of the queue. */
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

  private long earliestDeadlineNanos = MessageDescriptor.NO_DEADLINE;

  SendStream(int id, Workspace workspace, SendListener listener, Counters counters) {
    this.counters = counters;

    this.id = id;
    this.workspace = workspace;
    this.listener = listener;
    this.queue =
        new SendQueue(
            workspace,
            Session.carriesReplies(id) ? workspace.limit.replies : workspace.limit.messages);
  }

  void enqueue(MessageDescriptor message, boolean linked) {
    hasOnlySignals =
        message.kind == Header.SIGNAL && message.type != CallSignal.FINISH && isDrained();
    int bytes = message.streamBytes();
    boolean leavingSoon = linked && enqueued + bytes <= limit;
    if (message.isBundled()) {
      queue.appendToRun(message, bytes, leavingSoon);
      counters.onCopied(message.data.bytesCopied());
    } else {
      counters.onCopied(queue.appendFrame(message, leavingSoon));
      earliestDeadlineNanos = Math.min(earliestDeadlineNanos, message.deadlineNanos);
    }
    enqueued += bytes;
  }

  /** Returns whether a request could leave within a quantum. */
  boolean mayLeaveWithin(MessageDescriptor request, int quantum) {
    return enqueued + request.streamBytes() <= Math.min(limit, committed + quantum);
  }

  boolean isDrained() {
    return queue.head() == null || hasOnlySignals;
  }

  boolean hasLoans() {
    return loans.get() > 0;
  }

  /** Returns true once after the stream has stopped at {@link #MAX_LOANS}, when it can go on. */
  boolean pollLoanLimitLifted() {
    boolean lifted = atLoanLimit && loans.get() < MAX_LOANS;
    atLoanLimit &= !lifted;
    return lifted;
  }

  boolean hasUncommitted() {
    return committed < enqueued;
  }

  /** Returns whether {@link #commit} has anything to do, window allowing. */
  boolean hasOutput() {
    return hasUncommitted() || recalled;
  }

  /** Returns a number that changes whenever bytes leave or are acknowledged. */
  long progress() {
    return committed + acked;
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
  }

  void describeWaits(Consumer<String> waits) {
    if (hasUncommitted()) {
      waits.accept(
          (enqueued - committed)
              + (enqueued > limit
                  ? " bytes wait for the peer's window"
                  : " bytes wait for their turn"));
    }
    if (committed > arrived) {
      waits.accept((committed - arrived) + " bytes wait for an acknowledgement");
    }
  }

  long earliestDeadlineNanos() {
    return earliestDeadlineNanos;
  }

  /**
   * Commits about {@code quantum} bytes, window allowing. Returns whether it committed any.
   *
   * @param maxInFlightBytes fragments pause while this much is on its way
   */
  boolean commit(
      GatherList gather, int quantum, int maxInFlightBytes, int maxPieces, long nowNanos) {
    long from = committed;
    loansLeft = MAX_LOANS - loans.get();
    if (recalled && gather.hasRoom()) {
      returnCredit(gather);
    }
    int lastPiece = gather.pieces().count() + maxPieces;
    while (hasUncommitted()
        && committed - from < quantum
        && gather.hasRoom()
        && gather.pieces().count() < lastPiece) {
      Entry entry = advanceCursor();
      if (cursorOffset == 0 && isUnwanted(entry, nowNanos)) {
        dropUnwanted(nowNanos);
      } else if (entry.cancelled && cursorOffset > 0) {
        gather.addCancel(id);
        advance(Session.CANCEL_BYTES);
      } else if (awaitsData(entry) && isUnwanted(entry, nowNanos)) {
        cancel(entry);
      } else if (entry.fragmented && cursorOffset > 0) {
        commitFragment(gather, entry, quantum, maxInFlightBytes);
        if (cursorOffset < entry.streamBytes() && !entry.cancelled) {
          // A gathering write has one view of each block, so the next fragment goes in the next
          // round.
          break;
        }
      } else if (!commitFrames(gather, entry, nowNanos)) {
        demand(gather, entry);
        break;
      }
    }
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
          "it acknowledges position %d of stream %d, outside %d to %d"
              .formatted(received, id, acked, committed));
    }
    acked = received;
    arrived = received + partial;
    limit = Math.max(limit, newLimit - returned);
    retire();
  }

  /** The link is gone, with whatever was committed to it. */
  void detach() {
    onWritten();
    try {
      counters.onCopied(queue.leaveChunks());
    } catch (OutOfMemoryError e) {
      // The rest stay in their chunks. Links then copy more, but nothing is lost.
    }
  }

  /** Goes on from what the peer says it has, on a new link. */
  void resume(long received, long newLimit, Sizes peerLimits) throws ProtocolException {
    this.peerLimits = peerLimits;
    limit = 0; // Credit lasts no longer than its link.
    demanded = 0;
    returned = 0;
    recalled = false;
    onAck(received, 0, newLimit);
    lastAskedAt = received;
    Entry head = queue.head();
    if (head != null && head.fragmented) {
      acked = headAt; // Part of a message is not acknowledged: it may yet fail its checksum.
    }
    if (head != null && !canResumeAt(head, (int) (received - headAt))) {
      throw new ProtocolException("it resumes stream " + id + " inside a frame");
    }
    counters.add(Counter.BYTES_RETRANSMITTED, committed - received);
    committed = received;
    written = received;
    cursor = head;
    cursorOffset = (int) (received - headAt);
    earliestDeadlineNanos = head == null ? MessageDescriptor.NO_DEADLINE : 0;
  }

  /**
   * Drops the messages that have not started and are expired, withdrawn or more than the peer
   * takes.
   */
  void dropUnwanted(long nowNanos) {
    if (cursor != null && awaitsData(cursor) && isUnwanted(cursor, nowNanos)) {
      cancel(cursor);
    }
    earliestDeadlineNanos = MessageDescriptor.NO_DEADLINE;
    List<Entry> dropped = null;
    Entry previous = null;
    long at = headAt;
    for (Entry entry = queue.head(), next; entry != null; entry = next) {
      next = entry.next;
      if (at >= committed && isUnwanted(entry, nowNanos)) {
        if (cursor == entry) {
          cursor = previous;
          cursorOffset = previous == null ? 0 : previous.streamBytes();
        }
        enqueued -= entry.streamBytes();
        dropped = dropped == null ? new ArrayList<>() : dropped;
        dropped.add(queue.removeAfter(previous));
      } else {
        if (!entry.cancelled && (at >= committed || awaitsData(entry))) {
          earliestDeadlineNanos = Math.min(earliestDeadlineNanos, entry.deadlineNanos);
        }
        at += entry.streamBytes();
        previous = entry;
      }
    }
    if (dropped != null) {
      demanded = 0;
      for (Entry entry : dropped) {
        listener.onDequeued(id, entry.streamBytes());
        reportDropped(entry);
        workspace.recycle(entry);
      }
    }
  }

  /** Reports every message that is not acknowledged, and frees everything. */
  void abandon() {
    onWritten();
    dequeueTo(enqueued);
    while (queue.head() != null) {
      Entry entry = queue.removeAfter(null);
      long at = headAt;
      headAt += entry.streamBytes();
      try {
        if (!entry.cancelled) {
          report(entry, at);
        }
      } finally {
        workspace.recycle(entry);
      }
    }
  }

  private Entry advanceCursor() {
    if (cursor == null || cursorOffset == cursor.streamBytes()) {
      cursor = cursor == null ? queue.head() : cursor.next;
      cursorOffset = 0;
    }
    return requireNonNull(cursor);
  }

  /** Returns whether a large message has been announced, and none of its data has left. */
  private boolean awaitsData(Entry entry) {
    return entry == cursor && entry.fragmented && cursorOffset == entry.frameBytes();
  }

  private void cancel(Entry entry) {
    int saved = entry.messageDataBytes - Session.CANCEL_BYTES;
    enqueued -= saved;
    listener.onDequeued(id, saved);
    reportDropped(entry);
    entry.setData(null);
    demanded = 0;
    entry.tracker = null;
    entry.cancelled = true;
  }

  private boolean isUnwanted(Entry entry, long nowNanos) {
    return !entry.run
        && !entry.cancelled
        && (nowNanos >= entry.deadlineNanos
            || (peerLimits != null
                && !peerLimits.allow(entry.messageFrontBytes, entry.messageDataBytes))
            || (entry.tracker != null && listener.isWithdrawn(entry.tracker)));
  }

  private boolean tryStart(Entry entry) {
    return entry.tracker == null || listener.tryStart(entry.tracker);
  }

  /** A request says how much time is left when it leaves. */
  private void bringUpToDate(Entry request, long nowNanos) {
    long left = Math.min(request.replyDeadlineNanos - nowNanos, CallId.nanosOf(request.requestId));
    long updated = CallId.withNanos(request.requestId, left);
    if (updated != request.requestId) {
      queue.rewriteId(request, updated);
    }
  }

  /**
   * Commits one frame: a bundle of the rest of a run, or a message's first frame. Returns false if
   * the window has no room for it.
   */
  private boolean commitFrames(GatherList gather, Entry entry, long nowNanos) {
    if (entry.isRequest) {
      bringUpToDate(entry, nowNanos);
    }
    Block lent = entry.fragmented ? null : entry.data;
    int from = entry.start + cursorOffset;
    int bytes = entry.end - from;
    int lentBytes = lent == null ? 0 : entry.messageDataBytes;
    if (bytes + lentBytes > limit - committed) {
      bytes =
          entry.run ? wholeMessagesWithin(entry, from, (int) Math.max(0, limit - committed)) : 0;
      if (bytes == 0) {
        return false;
      }
    }
    if (!entry.run && !entry.fragmented && !tryStart(entry)) {
      return true; // The next step drops it.
    }
    if (entry.run) {
      gather.addBundle(id, entry.frames(), from, bytes, entry.hasDataInFrames());
    } else {
      gather.addFrames(entry.frames(), from, bytes, lent != null, entry.hasDataInFrames());
    }
    if (lent != null) {
      gather.addData(lent, entry.dataOffset, lentBytes, null);
    }
    advance(bytes + lentBytes);
    return true;
  }

  /**
   * A message's data starts only when the window covers all of it, so a receiver never holds half a
   * message that cannot finish.
   */
  private void commitFragment(GatherList gather, Entry entry, int quantum, int maxInFlightBytes) {
    int left = entry.streamBytes() - cursorOffset;
    if (left > limit - committed || committed - arrived >= maxInFlightBytes) {
      return;
    }
    Block data = requireNonNull(entry.data);
    boolean bulk = isBulk(entry.messageDataBytes, data);
    if (bulk && loansLeft-- <= 0) {
      atLoanLimit = true;
      return;
    }
    if (data.isBorrowed()) {
      // If its owner has freed it, this throws here, and not later in a transport that would retry.
      byte _ = data.bytes().get(entry.dataOffset);
    }
    int from = cursorOffset - entry.frameBytes();
    if (from == 0 && !tryStart(entry)) {
      cancel(entry);
      return;
    }
    int bytes = Math.min(left, quantum);
    int unsummed = from + bytes - entry.checksummedBytes;
    if (unsummed > 0) {
      int at = entry.dataOffset + entry.checksummedBytes;
      entry.checksum = Checksum.extend(entry.running, workspace.view(data), at, unsummed);
      entry.checksummedBytes += unsummed;
    }
    boolean asks = committed + bytes - lastAskedAt >= maxInFlightBytes / 3;
    lastAskedAt = asks ? committed + bytes : lastAskedAt;
    gather.addFragmentHeader(
        id | (asks ? Header.ACK_NOW : 0), bytes, bytes == left ? entry.checksum : 0);
    entry.streamLoans = loans;
    gather.addData(data, entry.dataOffset + from, bytes, bulk ? entry : null);
    advance(bytes);
  }

  /**
   * Data that lies in bulk memory already is worth a transfer sooner, since that saves both copies.
   */
  private boolean isBulk(int dataBytes, Block data) {
    return dataBytes >= workspace.pool.bulkBytes() / (data.region() == null ? 1 : 4);
  }

  /**
   * Asks for the credit that the rest of {@code blocked} needs, unless an earlier demand is still
   * open.
   */
  private void demand(GatherList gather, Entry blocked) {
    if (demanded <= limit) {
      demanded = committed + blocked.streamBytes() - cursorOffset;
      for (Entry next = blocked.next;
          next != null && demanded + next.streamBytes() - committed <= DEMAND_BYTES;
          next = next.next) {
        demanded += next.streamBytes();
      }
      gather.addDemand(id, demanded, returned);
    }
  }

  /**
   * Answers RECALL. If the next message can go, it keeps the credit that the queue has a use for.
   */
  private void returnCredit(GatherList gather) {
    long nextEnd =
        hasUncommitted() ? committed + advanceCursor().streamBytes() - cursorOffset : committed;
    long kept = Math.min(limit, nextEnd <= limit ? enqueued : committed);
    returned += limit - kept;
    limit = kept;
    demanded = hasUncommitted() ? demanded : 0;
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
      int length = Bundle.readPrefix(workspace.header, run.frames().bytes(), at);
      if (at + length - from > bytes) {
        break;
      }
      at += length;
    }
    return at - from;
  }

  private boolean canResumeAt(Entry entry, int offset) {
    return offset == 0
        || (entry.fragmented && offset >= entry.frameBytes())
        || (entry.run && wholeMessagesWithin(entry, entry.start, offset) == offset);
  }

  private void retire() {
    long upTo = Math.min(acked, written);
    Entry head;
    while ((head = queue.head()) != null
        && headAt + head.streamBytes() <= upTo
        && head.loans == 0) {
      queue.removeAfter(null);
      if (cursor == head) {
        cursor = null;
        cursorOffset = 0;
      }
      headAt += head.streamBytes();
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
      int bytes = entry.run ? message.streamBytes() : entry.frameBytes();
      at += bytes;
      end += entry.run ? bytes : entry.streamBytes();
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
    Bundle.readPrefix(workspace.header, entry.frames().bytes(), at);
    message.read(
        workspace.header,
        entry.frames().bytes(),
        at + (entry.run ? Bundle.PREFIX_BYTES : Header.BYTES));
    if (entry.data != null) {
      message.data.set(entry.data, entry.dataOffset, entry.messageDataBytes);
    }
    message.tracker = entry.tracker;
    message.deadlineNanos = entry.deadlineNanos;
    return message;
  }
}
