package org.cuttle.internal.session;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.List;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.Share;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.FragmentSink;
import org.cuttle.internal.frame.FrameSink;
import org.cuttle.internal.frame.Gap;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Sizes;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * Six streams in each direction, which outlive the links that carry them: for each of the three
 * priorities, one of messages and one of replies. Each stream has its own order, position and
 * window, so none can block another. Only its worker may use it.
 */
public final class Session implements FrameSink, FragmentSink {
  public static final int STREAMS = 6;

  // Priorities.
  public static final int LOW = 0;
  public static final int NORMAL = 1;
  public static final int URGENT = 2;

  /** A peer that moves less than this between checks counts as stalled. */
  public static final int PROGRESS_BYTES = ReceiveStream.PROGRESS_BYTES;

  /** Twice the largest whole frame, so that one always fits. */
  public static final int MIN_WINDOW_BYTES = 2 * Header.MAX_WHOLE_FRAME_BYTES;

  public static final int MIN_QUEUE_BYTES = 2 * ReceiveStream.ACK_EVERY_BYTES;

  /** How far CANCEL moves its stream, so that a resume can tell whether it arrived. */
  static final int CANCEL_BYTES = 1;

  /** The body of ACK or DEMAND, and one stream's part of SYNC: two numbers. */
  static final int POSITION_BYTES = 16;

  /** How much a stream may send in one round, when no other has anything to send. */
  private static final int LONE_QUANTUM = 256 * 1024;

  /** The same, and so the largest fragment, in a session that has sent nothing more urgent. */
  private static final int TOP_PRIORITY_QUANTUM = 1024 * 1024;

  /** How much each priority, lowest first, may send in one round when streams compete. */
  private static final int[] SHARED_QUANTA = {16 * 1024, 64 * 1024, 256 * 1024};

  private static final int SHARED_PIECES = Pieces.CAPACITY / (STREAMS + 2);

  /** Handling a message takes about as long as checking and copying this many bytes. */
  private static final int MESSAGE_WORK_BYTES = 512;

  private final SendStream[] outbound = new SendStream[STREAMS];
  private final ReceiveStream[] inbound = new ReceiveStream[STREAMS];

  /** Each is made when its stream has its first one-sided transfer. */
  private final @Nullable Backlog[] backlogs = new Backlog[STREAMS];

  private final Workspace workspace;
  private final Sizes limits;
  private int window;
  private final SendListener sendListener;
  private final Counters counters;

  private boolean linked;
  private boolean deliveryStopped;
  private long workSinceFill;

  // Sets of streams, a bit for each.
  private int everUsed;

  private int mayHaveData;
  private int awaitingWrite;
  private int mayOweAck;
  private int mayHaveBacklog;

  static {
    assert SHARED_QUANTA.length == URGENT + 1 && STREAMS == 2 * SHARED_QUANTA.length;
  }

  public Session(
      Workspace workspace,
      SendListener sendListener,
      ReceiveListener receiveListener,
      Counters counters,
      int window,
      Sizes limits) {
    assert window >= MIN_WINDOW_BYTES;
    this.workspace = workspace;
    this.limits = limits;
    this.sendListener = sendListener;
    this.counters = counters;
    this.window = window;
    for (int id = 0; id < STREAMS; id++) {
      outbound[id] = new SendStream(id, workspace, sendListener, counters);
      inbound[id] = new ReceiveStream(id, window, workspace, receiveListener);
    }
  }

  public static int streamOf(int priority, boolean reply) {
    return priority * 2 + (reply ? 1 : 0);
  }

  /** Returns the stream that carries the replies to another's requests. */
  public static int replyStreamOf(int stream) {
    return stream | 1;
  }

  public static int priorityOf(int stream) {
    return stream / 2;
  }

  public static boolean carriesReplies(int stream) {
    return stream % 2 == 1;
  }

  /** Takes a message. It copies the bytes, unless they lie in a block. */
  public void enqueue(MessageDescriptor message) {
    outbound[message.stream].enqueue(message, linked);
    mayHaveData |= 1 << message.stream;
    // Signals are too few to be worth slowing the lower priorities for.
    everUsed |= message.kind == Header.SIGNAL ? 0 : 1 << message.stream;
  }

  /** Reports a message that came too late to be enqueued, as never sent. */
  public void reject(MessageDescriptor message) {
    sendListener.onUndelivered(message, false);
  }

  /** Returns a position that no message which this end has put on a stream ends beyond. */
  public long enqueuedPosition(int stream) {
    return outbound[stream].enqueued();
  }

  /** Returns the end of the last whole message that has arrived on a stream. */
  public long receivedPosition(int stream) {
    return inbound[stream].window.position();
  }

  /** Returns a number that grows whenever a message is delivered or acknowledged. */
  public long progress() {
    long sum = 0;
    for (int id = 0; id < STREAMS; id++) {
      sum += inbound[id].window.position() + outbound[id].dequeued();
    }
    return sum;
  }

  /**
   * Returns whether a request is small, and neither the window nor the queue would hold it back.
   */
  public boolean hasRoomAtOnce(MessageDescriptor message) {
    return message.payloadBytes() <= Bundle.MAX_MESSAGE_BYTES
        && outbound[message.stream].mayLeaveWithin(message, SHARED_QUANTA[1]);
  }

  /** Returns whether the peer has acknowledged everything that a close should wait for. */
  public boolean isDrained() {
    for (SendStream stream : outbound) {
      if (!stream.isDrained()) {
        return false;
      }
    }
    return true;
  }

  /** Returns whether a link is still reading data that it has taken. */
  public boolean hasLoans() {
    for (SendStream stream : outbound) {
      if (stream.hasLoans()) {
        return true;
      }
    }
    return false;
  }

  /** Changes the window of a session that has never been up. */
  public void setWindow(int bytes) {
    window = bytes;
    for (ReceiveStream stream : inbound) {
      stream.window.resize(bytes);
    }
  }

  /** Returns the body of SYNC. No link may deliver to this session between this and resuming. */
  public ByteBuffer positions(MemoryLimit.Shares shares) {
    ByteBuffer out = ByteBuffer.allocate(STREAMS * POSITION_BYTES).order(LITTLE_ENDIAN);
    for (int id = 0; id < STREAMS; id++) {
      Share share =
          carriesReplies(id)
              ? shares.replies()
              : priorityOf(id) == URGENT ? shares.urgent() : shares.ordinary();
      inbound[id].window.open(share);
    }
    for (ReceiveStream stream : inbound) {
      stream.writeResumePosition(out);
    }
    return out.flip();
  }

  /** Starts or resumes on a new link, from the body of the peer's SYNC. */
  public void attach(ByteBuffer peerPositions, Sizes peerLimits) throws ProtocolException {
    if (peerPositions.remaining() < STREAMS * POSITION_BYTES) {
      throw new ProtocolException("its SYNC is cut short");
    }
    for (SendStream stream : outbound) {
      stream.resume(peerPositions.getLong(), peerPositions.getLong(), peerLimits);
    }
    linked = true;
    mayHaveData = (1 << STREAMS) - 1;
    reviewWindows();
  }

  /** The link is gone, with whatever output it had not yet written. */
  public void detach() {
    linked = false;
    awaitingWrite = 0;
    for (int id = 0; id < STREAMS; id++) {
      clearBacklog(id);
      inbound[id].revokeCredit();
      outbound[id].detach();
    }
  }

  /** Adds a line for each thing that a stream is waiting for. */
  public void describeWaits(List<String> waits) {
    for (int id = 0; id < STREAMS; id++) {
      String name =
          List.of("low", "normal", "urgent").get(priorityOf(id))
              + (carriesReplies(id) ? " replies: " : " messages: ");
      outbound[id].describeWaits(wait -> waits.add(name + wait));
      inbound[id].describeWaits(wait -> waits.add(name + wait));
    }
  }

  /**
   * Recalls credit that has lain idle since the last call, if {@code mayRecall}. Returns for how
   * many calls in a row the peer has sat on memory, neither using nor returning it, on its worst
   * stream.
   */
  public int sweep(boolean mayRecall) {
    int most = 0;
    for (ReceiveStream stream : inbound) {
      most = Math.max(most, stream.sweep(mayRecall && linked));
    }
    return most;
  }

  /** Returns the memory of the messages that are retained, or wait for dispatch. */
  public long heldMemory() {
    long bytes = 0;
    for (ReceiveStream stream : inbound) {
      bytes += stream.window.heldMemory();
    }
    return bytes;
  }

  /** Returns the memory of the messages that have arrived in part. */
  public long partialMemory() {
    long bytes = 0;
    for (ReceiveStream stream : inbound) {
      bytes += stream.partialMemory();
    }
    return bytes;
  }

  /** Returns the part of {@link #partialMemory} that {@link #dropPartialData} cannot free. */
  public long partialFrontMemory() {
    long bytes = 0;
    for (ReceiveStream stream : inbound) {
      bytes += stream.partialFrontMemory();
    }
    return bytes;
  }

  /**
   * With no link only: gives up all credit, and the data of those messages, which is then sent
   * again.
   */
  public void dropPartialData() {
    for (ReceiveStream stream : inbound) {
      stream.dropData();
    }
  }

  /** Returns a number that grows as bytes of replies leave, and again as they are acknowledged. */
  public long replyProgress() {
    long sum = 0;
    for (int priority = 0; priority <= URGENT; priority++) {
      sum += outbound[streamOf(priority, true)].progress();
    }
    return sum;
  }

  /** Drops the messages that have not started and are no longer wanted. */
  public void dropWithdrawn(long nowNanos) {
    for (int id = 0; id < STREAMS; id++) {
      dropUnwanted(id, nowNanos);
    }
  }

  /** Ends the session: reports what was not acknowledged, and frees everything. */
  public void abandon() {
    for (int id = STREAMS - 1; id >= 0; id--) {
      clearBacklog(id);
      inbound[id].abandon();
      outbound[id].abandon();
    }
  }

  /** Delivers nothing more, not even the rest of the bundle in hand. The session must then end. */
  public void stopDelivering() {
    deliveryStopped = true;
  }

  /** Returns how much input has been handled since output was last taken, as a number of bytes. */
  public long workSinceFill() {
    return workSinceFill;
  }

  /** Returns whether {@link #fill} may have something to add. */
  public boolean mayHaveOutput() {
    return mayHaveData != 0 || hasUrgentAck();
  }

  /** Fills an empty gather with one round: a quantum of each stream, the most urgent first. */
  public void fill(GatherList gather, long nowNanos) {
    workSinceFill = 0;
    boolean lone = Integer.bitCount(mayHaveData) == 1;
    for (int set = mayHaveData; set != 0; set ^= Integer.highestOneBit(set)) {
      int id = 31 - Integer.numberOfLeadingZeros(set);
      // An urgent message must wait for all that is already in flight. So once a session has used a
      // higher priority, the lower ones keep less in flight.
      boolean hasHigherPriority = everUsed >>> streamOf(priorityOf(id) + 1, false) != 0;
      int maxInFlight = hasHigherPriority ? Math.max(window / 8 * 3, MIN_WINDOW_BYTES) : window;
      int quantum =
          !lone
              ? SHARED_QUANTA[priorityOf(id)]
              : hasHigherPriority ? LONE_QUANTUM : Math.min(TOP_PRIORITY_QUANTUM, window / 4);
      SendStream stream = outbound[id];
      boolean hadRoom = gather.hasRoom();
      boolean moved =
          stream.commit(
              gather, quantum, maxInFlight, lone ? Pieces.CAPACITY : SHARED_PIECES, nowNanos);
      awaitingWrite |= moved ? 1 << id : 0;
      if (!stream.hasOutput() || (hadRoom && !moved)) {
        mayHaveData &= ~(1 << id);
      }
    }
    if (hasUrgentAck()) {
      addAcks(gather);
    }
  }

  /** Adds every acknowledgement that is owed, even those that could have waited. */
  public void addAcks(GatherList gather) {
    for (int set = mayOweAck; set != 0; set &= set - 1) {
      ReceiveStream stream = inbound[Integer.numberOfTrailingZeros(set)];
      if (stream.owesAck()) {
        stream.addAck(gather);
      }
    }
    mayOweAck = 0;
  }

  /** Returns whether an acknowledgement is being delayed so that it can travel with a message. */
  public boolean mayOweAck() {
    return mayOweAck != 0;
  }

  /**
   * The link has taken all of the last gather, and may have given back some of what it had on loan.
   */
  public void onWritten() {
    int set = awaitingWrite;
    awaitingWrite = 0;
    for (; set != 0; set &= set - 1) {
      int id = Integer.numberOfTrailingZeros(set);
      SendStream stream = outbound[id];
      stream.onWritten();
      awaitingWrite |= stream.hasLoans() ? 1 << id : 0;
      mayHaveData |= stream.pollLoanLimitLifted() ? 1 << id : 0;
    }
  }

  /** Looks again at the windows, after memory was let go. */
  public void reviewWindows() {
    for (int id = 0; id < STREAMS; id++) {
      inbound[id].window.review();
      mayOweAck |= inbound[id].owesAck() ? 1 << id : 0;
    }
  }

  /** Drops the messages that are past their deadline, and returns the next such time. */
  public long expire(long nowNanos) {
    long next = MessageDescriptor.NO_DEADLINE;
    for (int id = 0; id < STREAMS; id++) {
      SendStream stream = outbound[id];
      if (stream.earliestDeadlineNanos() <= nowNanos) {
        dropUnwanted(id, nowNanos);
      }
      next = Math.min(next, stream.earliestDeadlineNanos());
    }
    return next;
  }

  @Override
  public void admit(Header header) throws ProtocolException {
    int id = header.stream();
    if (id >= STREAMS) {
      throw new ProtocolException("there is no stream " + id);
    }
    if (header.isControl()) {
      boolean hasPositions = header.kind == Header.ACK || header.kind == Header.DEMAND;
      if (hasPositions
          ? header.frontLength < POSITION_BYTES
          : header.kind != Header.CANCEL && header.kind != Header.RECALL) {
        throw new ProtocolException("a frame of kind 0x%X is out of place".formatted(header.kind));
      }
      return;
    }
    if (header.kind != Header.BUNDLE
        && !limits.allow(header.frontLength - Header.idBytes(header.kind), header.dataLength)) {
      counters.add(Counter.MESSAGES_TOO_LARGE, 1);
      throw new ProtocolException(
          "a message with a front of %d bytes and data of %d is over the limits: maxFrontSize is %d and maxMessageSize %d"
              .formatted(
                  header.frontLength - Header.idBytes(header.kind),
                  header.dataLength,
                  limits.frontBytes(),
                  limits.dataBytes()));
    }
    if (header.kind >= Header.MESSAGE && carriesReplies(id) != (header.kind >= Header.REPLY)) {
      throw new ProtocolException(
          "a frame of kind 0x%X is on stream %d".formatted(header.kind, id));
    }
    Backlog backlog = backlogOf(id);
    if (backlog == null) {
      inbound[id].admit(header);
    } else {
      backlog.admit(header);
    }
  }

  @Override
  public void onFrame(Header header, ByteBuffer bytes, int frontAt) throws ProtocolException {
    int id = header.stream();
    Backlog backlog = backlogOf(id);
    if (header.kind == Header.ACK) {
      outbound[id].onAck(bytes.getLong(frontAt), header.type, bytes.getLong(frontAt + Long.BYTES));
      mayHaveData |= outbound[id].hasUncommitted() ? 1 << id : 0;
    } else if (header.kind == Header.DEMAND) {
      mayOweAck |= 1 << id;
      long mostBytes = (long) limits.dataBytes() + Header.MAX_WHOLE_FRAME_BYTES;
      long wantedLimit = bytes.getLong(frontAt);
      long returnedInAll = bytes.getLong(frontAt + Long.BYTES);
      if (backlog == null) {
        inbound[id].onDemand(wantedLimit, returnedInAll, mostBytes);
      } else {
        backlog.onDemand(wantedLimit, returnedInAll, mostBytes);
      }
    } else if (header.kind == Header.RECALL) {
      outbound[id].onRecall();
      mayHaveData |= 1 << id;
    } else if (backlog != null) {
      counters.onCopied(
          header.kind == Header.BUNDLE
              ? Bundle.dataBytes(workspace.header, bytes, frontAt, frontAt + header.dataLength)
              : header.has(Header.FRAGMENTED) ? 0 : header.dataLength);
      backlog.onFrame(header, bytes, frontAt);
    } else if (header.kind == Header.CANCEL) {
      mayOweAck |= 1 << id;
      inbound[id].onCancel();
    } else if (header.kind == Header.BUNDLE) {
      mayOweAck |= 1 << id;
      ReceiveStream stream = inbound[id];
      int end = frontAt + header.dataLength;
      workSinceFill += header.dataLength;
      for (int at = frontAt; at < end && !deliveryStopped; workSinceFill += MESSAGE_WORK_BYTES) {
        at += stream.onBundled(bytes, at, end);
      }
    } else {
      mayOweAck |= 1 << id;
      workSinceFill += MESSAGE_WORK_BYTES + header.frameBytes();

      inbound[id].onFrame(header, bytes, frontAt);
    }
  }

  @Override
  public ByteBuffer landing(Header fragment, int length) {
    Backlog backlog = backlogOf(fragment.stream());
    int at =
        backlog == null
            ? inbound[fragment.stream()].assembly().filled()
            : backlog.arriving().offset();
    return workspace.view(landingBlock(fragment)).limit(at + length).position(at);
  }

  @Override
  public Block landingBlock(Header fragment) {
    Backlog backlog = backlogOf(fragment.stream());
    return backlog == null
        ? inbound[fragment.stream()].assembly().block()
        : backlog.arriving().block();
  }

  @Override
  public void onLanded(Header fragment, int length) throws IOException {
    Backlog backlog = backlogOf(fragment.stream());
    if (backlog == null) {
      mayOweAck |= 1 << fragment.stream();
      inbound[fragment.stream()].onLanded(length, fragment.dataChecksum);
    } else {
      backlog.arriving().onLanded(length);
    }
  }

  @Override
  public Gap reserve(Header fragment, int length) {
    int id = fragment.stream();
    Backlog backlog = backlogs[id];
    if (backlog == null) {
      backlog = newBacklog(id);
      backlogs[id] = backlog;
      mayHaveBacklog |= 1 << id;
    }
    return backlog.reserve(fragment, length);
  }

  @Override
  public void onCopied(int bytes) {
    counters.onCopied(bytes);
  }

  private Backlog newBacklog(int id) {
    return new Backlog(
        inbound[id], workspace, () -> mayOweAck |= 1 << id, () -> deliveryStopped || !linked);
  }

  /** Returns null unless the stream's frames must wait behind a one-sided transfer. */
  private @Nullable Backlog backlogOf(int id) {
    Backlog backlog = (mayHaveBacklog & 1 << id) == 0 ? null : backlogs[id];
    return backlog == null || backlog.isEmpty() ? null : backlog;
  }

  private void clearBacklog(int id) {
    Backlog backlog = backlogs[id];
    if (backlog != null) {
      backlog.clear();
    }
  }

  private void dropUnwanted(int id, long nowNanos) {
    outbound[id].dropUnwanted(nowNanos);
    mayHaveData |= outbound[id].hasUncommitted() ? 1 << id : 0;
  }

  private boolean hasUrgentAck() {
    for (int set = mayOweAck; set != 0; set &= set - 1) {
      if (inbound[Integer.numberOfTrailingZeros(set)].mustAckNow()) {
        return true;
      }
    }
    return false;
  }
}
