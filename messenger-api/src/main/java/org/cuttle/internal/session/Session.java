package org.cuttle.internal.session;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.agrona.collections.LongHashSet;
import org.cuttle.internal.budget.Holder;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.Use;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.CallId;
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
 * The state of the message protocol between two ends: the sending and the receiving half of each of
 * the {@link Circuits}. The session turns queued messages into frames for a link, and turns a
 * link's frames into messages. The circuits outlive the links that carry them, so a new link
 * resumes where the last one stopped.
 *
 * <p>Each circuit has its own order, position and window, so no circuit can block another. A
 * circuit is made when it is first used. Only the connection's worker may use the session.
 */
public final class Session implements FrameSink, FragmentSink {

  /** A peer that moves less than this between checks counts as stalled. */
  public static final int PROGRESS_BYTES = ReceiveCircuit.PROGRESS_BYTES;

  /** Twice the largest whole frame, so that one always fits. */
  public static final int MIN_WINDOW_BYTES = 2 * Header.MAX_WHOLE_FRAME_BYTES;

  public static final int MIN_QUEUE_BYTES = 2 * ReceiveCircuit.ACK_EVERY_BYTES;

  /**
   * A DEMAND or an OFFER covers as many whole messages as fit in this many bytes, or one message if
   * that is larger.
   */
  public static final int BATCH_BYTES = 16 * 1024;

  /**
   * The most answers to offers that may wait to be written. No honest peer has more offers
   * unanswered, since each offer is for a call that was open.
   */
  private static final int MAX_PULLS = 1 << 18;

  /**
   * Most traffic is on this circuit and on that of its replies, so those two start with more
   * credit.
   */
  private static final int USUAL_CIRCUIT = Circuits.of(Circuits.NORMAL, 0);

  /** The length of one circuit's part of the body of SYNC. */
  private static final int RESUME_BYTES = 20;

  /** The body of ACK, DEMAND or PULL: two numbers. */
  static final int POSITION_BYTES = 16;

  /** How much a circuit may send in one round, when no other has anything to send. */
  private static final int LONE_QUANTUM = 256 * 1024;

  /**
   * Replaces {@link #LONE_QUANTUM} for a circuit if the session has never sent anything of a higher
   * priority. It is therefore the size of the largest fragment.
   */
  private static final int TOP_PRIORITY_QUANTUM = 1024 * 1024;

  /** How much each priority, lowest first, may send in one round when circuits compete. */
  private static final int[] COMPETING_QUANTA = {16 * 1024, 64 * 1024, 256 * 1024};

  /**
   * When circuits compete, each gets so few of a write's pieces that a round has room for at least
   * this many circuits.
   */
  private static final int COMPETING_CIRCUITS = 8;

  /** Handling a message takes about as long as checking and copying this many bytes. */
  private static final int MESSAGE_WORK_BYTES = 512;

  private final @Nullable SendCircuit[] outbound = new SendCircuit[Circuits.COUNT];
  private final @Nullable ReceiveCircuit[] inbound = new ReceiveCircuit[Circuits.COUNT];

  /**
   * For each circuit, the frames that wait behind a one-sided transfer. Each is made at its
   * circuit's first such transfer.
   */
  private final @Nullable Backlog[] backlogs = new Backlog[Circuits.COUNT];

  /** The answers to offers that have yet to be written. */
  private final ArrayDeque<Pull> pulls = new ArrayDeque<>(0);

  private final Workspace workspace;
  private final Sizes limits;
  private int window;
  private final SendListener sendListener;
  private final ReceiveListener receiveListener;
  private final Counters counters;

  /** Null until the first handshake. */
  private @Nullable Holder peer;

  private @Nullable Sizes peerLimits;

  /** Whether this end has sent a SYNC, and has not lost its link since. */
  private boolean synced;

  private boolean linked;
  private boolean deliveryStopped;
  private long workSinceFill;

  // Sets of circuits, a bit for each.
  private int sending;
  private int receiving;
  private int everUsed;

  private int mayHaveData;
  private int awaitingWrite;
  private int mayOweAck;
  private int mayHaveBacklog;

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
    this.receiveListener = receiveListener;
  }

  /** Takes a message. It copies the bytes, unless they lie in a block. */
  public void enqueue(MessageDescriptor message) {
    outbound(message.circuit).enqueue(message, linked);
    mayHaveData |= 1 << message.circuit;
    // A signal does not count as the use of a high priority. Signals are too few to be worth
    // slowing the lower priorities for.
    everUsed |= message.kind == Header.SIGNAL ? 0 : 1 << message.circuit;
  }

  /**
   * Lets up to {@code mostBytes} of small messages be {@linkplain SendCircuit#append appended in
   * place} behind the one that has just been enqueued on a circuit. Any other change to that
   * circuit's queue ends this allowance, and so does {@link #stopAppending}.
   */
  public void allowAppending(int circuit, long mostBytes) {
    outbound(circuit).allowAppending(mostBytes);
  }

  public void stopAppending() {
    for (int set = sending; set != 0; set &= set - 1) {
      outbound(Integer.numberOfTrailingZeros(set)).stopAppending();
    }
  }

  /** Returns null if nothing has been sent on that circuit. */
  public @Nullable SendCircuit outboundIfUsed(int circuit) {
    return outbound[circuit];
  }

  /** A message has been appended in place to a circuit. */
  public void onAppended(int circuit) {
    mayHaveData |= 1 << circuit;
  }

  /** A {@link Gated} message may leave now. */
  public void onGateOpened() {
    mayHaveData = sending;
  }

  /** Reports a message that came too late to be enqueued, as never sent. */
  public void reject(MessageDescriptor message) {
    sendListener.onUndelivered(message, false);
  }

  /**
   * Returns the position of the end of a circuit's queue. Every message in that queue, and every
   * one that has been sent from it, ends at or before this position.
   */
  public long enqueuedPosition(int circuit) {
    return outbound(circuit).enqueued();
  }

  /** Returns the end of the last whole message that has arrived on a circuit. */
  public long receivedPosition(int circuit) {
    ReceiveCircuit known = inbound[circuit];
    return known == null ? 0 : known.window.position();
  }

  /** Returns a number that grows whenever a message is delivered or acknowledged. */
  public long progress() {
    return inbound().mapToLong(each -> each.window.position()).sum()
        + outbound().mapToLong(SendCircuit::dequeued).sum();
  }

  /** Returns how many bytes have reached either end, including parts of messages. */
  public long bytesMoved() {
    return inbound().mapToLong(ReceiveCircuit::arrived).sum()
        + outbound().mapToLong(SendCircuit::arrived).sum();
  }

  /**
   * Returns whether a request is small, and neither the window nor the queue would hold it back.
   */
  public boolean hasRoomAtOnce(MessageDescriptor message) {
    return message.payloadBytes() <= Bundle.MAX_MESSAGE_BYTES
        && outbound(message.circuit).mayLeaveWithin(message, COMPETING_QUANTA[1]);
  }

  /** Returns whether the peer has acknowledged everything that a close should wait for. */
  public boolean isDrained() {
    return outbound().allMatch(SendCircuit::isDrained);
  }

  /** Returns whether a link is still reading data that it has taken. */
  public boolean hasLoans() {
    return outbound().anyMatch(SendCircuit::hasLoans);
  }

  /** Changes the window. Credit that the peer has been given stays good. */
  public void setWindow(int bytes) {
    window = bytes;
    inbound().forEach(each -> each.window.resize(bytes));
  }

  /**
   * Returns the body of SYNC. No link may deliver to this session from now until {@link #attach}.
   */
  public ByteBuffer positions(Holder peer) {
    this.peer = peer;
    synced = true;
    inbound(USUAL_CIRCUIT);
    inbound(Circuits.repliesTo(USUAL_CIRCUIT));
    int restarting = 0;
    for (int id : idsIn(sending)) {
      restarting |= outbound(id).restarts() ? 1 << id : 0;
    }
    ByteBuffer out =
        ByteBuffer.allocate(Long.BYTES + Integer.bitCount(receiving) * RESUME_BYTES)
            .order(LITTLE_ENDIAN);
    out.putInt(receiving).putInt(restarting);
    for (int id : idsIn(receiving)) {
      open(id, inbound(id));
      inbound(id).writeResumePosition(out);
    }
    return out.flip();
  }

  /** Starts or resumes on a new link, from the body of the peer's SYNC. */
  public void attach(ByteBuffer sync, Sizes peerLimits) throws ProtocolException {
    int listed = sync.remaining() < Long.BYTES ? -1 : sync.getInt();
    if (sync.remaining() < Integer.BYTES + Integer.bitCount(listed) * RESUME_BYTES) {
      throw new ProtocolException("its SYNC is cut short");
    }
    this.peerLimits = peerLimits;
    for (int id : idsIn(sync.getInt() & receiving)) {
      inbound(id).dropPartial();
    }
    // Resuming can call a receipt, which may send on a new circuit. So this loop looks at the
    // array, and not at a snapshot of the circuits in use.
    for (int id = 0; id < Circuits.COUNT; id++) {
      if ((listed >>> id & 1) != 0) {
        outbound(id).resume(sync.getLong(), sync.getInt(), sync.getLong(), peerLimits);
      } else if (outbound[id] != null) {
        outbound(id).resume(0, 0, ReceiveWindow.baseCreditOf(id), peerLimits);
      }
    }
    linked = true;
    mayHaveData = sending;
    reviewWindows();
  }

  /** The link is gone, with whatever output it had not yet written. Every pull must have ended. */
  public void detach() {
    linked = false;
    synced = false;
    awaitingWrite = 0;
    pulls.clear();
    for (int id : idsIn(receiving)) {
      clearBacklog(id);
      inbound(id).revokeCredit();
    }
    outbound().forEach(SendCircuit::detach);
  }

  /**
   * Answers an offer with PULL. The caller must have memory for {@code bytes}. With 0, the peer is
   * told to drop the call's messages.
   */
  public Pull pull(int circuit, long key, int bytes) {
    pulls.add(new Pull(circuit, key, bytes));
    return pulls.getLast();
  }

  /** Drops the answers that have not started, of calls that the peer has given up. */
  public void withdraw(LongHashSet keys, long nowNanos) {
    for (int id : idsIn(sending)) {
      if (Circuits.carriesReplies(id) && id != Circuits.SIGNALS) {
        outbound(id).withdraw(keys, nowNanos);
        mayHaveData |= 1 << id;
      }
    }
  }

  /** Adds a line for each thing that a circuit is waiting for. */
  public void describeWaits(List<String> waits) {
    for (int id : idsIn(sending)) {
      outbound(id).describeWaits(wait -> waits.add(Circuits.nameOf(id) + ": " + wait));
    }
    for (int id : idsIn(receiving)) {
      inbound(id).describeWaits(wait -> waits.add(Circuits.nameOf(id) + ": " + wait));
    }
  }

  /**
   * Recalls credit that has lain idle since the last call. Returns for how many calls in a row the
   * peer has sat on memory, neither using nor returning it, on its worst circuit.
   */
  public int sweep() {
    int most = 0;
    for (int id : idsIn(receiving)) {
      most = Math.max(most, inbound(id).sweep(linked));
    }
    return most;
  }

  /** Returns the memory of the messages that have arrived in part. */
  public long partialMemory() {
    return inbound().mapToLong(ReceiveCircuit::partialMemory).sum();
  }

  /**
   * Takes back all the peer's credit, and drops the messages that have arrived in part, which the
   * peer then sends again. Call it only while there is no link.
   */
  public void dropPartials() {
    synced = false;
    for (int id : idsIn(receiving)) {
      inbound(id).dropPartial();
      inbound(id).revokeCredit();
    }
  }

  /** Returns how many entries {@link #expire} would visit. */
  public int queuedEntries() {
    return outbound().mapToInt(SendCircuit::entries).sum();
  }

  /** Ends the session: reports what was not acknowledged, and frees everything. */
  public void abandon() {
    for (int id = Circuits.COUNT - 1; id >= 0; id--) {
      if (inbound[id] != null) {
        clearBacklog(id);
        inbound(id).abandon();
      }
      if (outbound[id] != null) {
        outbound(id).abandon();
      }
    }
  }

  /** Delivers nothing more, not even the rest of the bundle in hand. The session must then end. */
  public void stopDelivering() {
    deliveryStopped = true;
  }

  /**
   * Returns how much input has been handled since output was last committed. It is a number of
   * bytes, in which each message counts for {@link #MESSAGE_WORK_BYTES} beyond its length.
   */
  public long workSinceFill() {
    return workSinceFill;
  }

  /** Returns whether {@link #fill} may have something to add. */
  public boolean mayHaveOutput() {
    return mayHaveData != 0 || !pulls.isEmpty() || hasUrgentAck();
  }

  /** Returns the one circuit that may have data, if the session has no other output. */
  public @Nullable SendCircuit circuitWithOnlyOutput() {
    return Integer.bitCount(mayHaveData) == 1
            && awaitingWrite == 0
            && pulls.isEmpty()
            && !hasUrgentAck()
        ? outbound[Integer.numberOfTrailingZeros(mayHaveData)]
        : null;
  }

  /**
   * Notes that the {@link #circuitWithOnlyOutput} has committed all that it had. The fast path
   * calls this where the general path calls {@link #fill}.
   */
  public void onAllCommitted() {
    awaitingWrite = mayHaveData;
    mayHaveData = 0;
    workSinceFill = 0;
  }

  /**
   * Fills an empty gather list with one round of output. Each circuit, the most urgent first, adds
   * up to its quantum, which is the number of bytes that it may send in one round.
   */
  public void fill(GatherList gather, long nowNanos) {
    workSinceFill = 0;
    addPulls(gather);
    int competing = Integer.bitCount(mayHaveData);
    boolean lone = competing == 1;
    int maxPieces =
        lone ? Pieces.CAPACITY : Pieces.CAPACITY / Math.max(COMPETING_CIRCUITS, competing + 1);
    for (int set = mayHaveData; set != 0; set ^= Integer.highestOneBit(set)) {
      int id = 31 - Integer.numberOfLeadingZeros(set);
      // An urgent message must wait for all that is already in flight. So once a session has used a
      // higher priority, the lower ones keep less in flight.
      boolean hasHigherPriority = (everUsed & Circuits.above(id)) != 0;
      int maxInFlight = hasHigherPriority ? Math.max(window / 8 * 3, MIN_WINDOW_BYTES) : window;
      int quantum =
          !lone
              ? COMPETING_QUANTA[Circuits.priorityOf(id)]
              : hasHigherPriority ? LONE_QUANTUM : Math.min(TOP_PRIORITY_QUANTUM, window / 4);
      SendCircuit circuit = outbound(id);
      boolean hadRoom = gather.hasRoom();
      boolean moved = circuit.commit(gather, quantum, maxInFlight, maxPieces, nowNanos);
      awaitingWrite |= moved ? 1 << id : 0;
      if (!circuit.hasOutput() || (hadRoom && !moved && gather.hasRoom())) {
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
      ReceiveCircuit circuit = inbound(Integer.numberOfTrailingZeros(set));
      if (circuit.owesAck()) {
        circuit.addAck(gather);
      }
    }
    mayOweAck = 0;
  }

  /** Returns whether an acknowledgement is being delayed so that it can travel with a message. */
  public boolean mayOweAck() {
    return mayOweAck != 0;
  }

  /**
   * The link has taken all of the last gather list, and may have finished reading some of the bulk
   * data that it had on loan.
   */
  public void onWritten() {
    int set = awaitingWrite;
    awaitingWrite = 0;
    for (; set != 0; set &= set - 1) {
      int id = Integer.numberOfTrailingZeros(set);
      SendCircuit circuit = outbound(id);
      circuit.onWritten();
      awaitingWrite |= circuit.hasLoans() ? 1 << id : 0;
      mayHaveData |= circuit.pollLoanLimitLifted() ? 1 << id : 0;
    }
  }

  /**
   * Has each receive window ask the ledger again for the memory behind its credit, since memory may
   * have been freed.
   */
  public void reviewWindows() {
    for (int set = receiving; set != 0; set &= set - 1) {
      int id = Integer.numberOfTrailingZeros(set);
      inbound(id).window.fund();
      mayOweAck |= inbound(id).owesAck() ? 1 << id : 0;
    }
  }

  /**
   * Drops the messages that have not started, and are withdrawn or past their deadlines. Returns
   * the earliest deadline of the rest.
   */
  public long expire(long nowNanos) {
    long next = MessageDescriptor.NO_DEADLINE;
    for (int id : idsIn(sending)) {
      next = Math.min(next, outbound(id).dropUnwanted(nowNanos, !synced));
      mayHaveData |= outbound(id).hasOutput() ? 1 << id : 0;
    }
    return next;
  }

  @Override
  public void admit(Header header) throws ProtocolException {
    int id = header.circuit();

    if (header.isControl()) {
      boolean isInPlace =
          switch (header.kind) {
            case Header.ACK, Header.DEMAND, Header.PULL -> header.frontLength >= POSITION_BYTES;
            case Header.OFFER -> header.frontLength >= Long.BYTES && isOffer(id, header.type);
            default -> header.kind == Header.RECALL;
          };
      if (!isInPlace) {
        throw new ProtocolException("a frame of kind 0x%X is out of place".formatted(header.kind));
      }
      return;
    }
    if (!limits.allow(header.frontLength - Header.idBytes(header.kind), header.dataLength)) {
      counters.add(Counter.MESSAGES_TOO_LARGE, 1);
      throw new ProtocolException(
          "a message with a front of %d bytes and data of %d is over the limits: maxFrontSize is %d and maxMessageSize %d"
              .formatted(
                  header.frontLength - Header.idBytes(header.kind),
                  header.dataLength,
                  limits.frontBytes(),
                  limits.dataBytes()));
    }
    if (header.kind >= Header.MESSAGE && !Circuits.carries(id, header.kind)) {
      throw new ProtocolException(
          "a frame of kind 0x%X is on circuit %d".formatted(header.kind, id));
    }
    Backlog backlog = backlogOf(id);
    if (backlog == null) {
      inbound(id).admit(header);
    } else {
      backlog.admit(header);
    }
  }

  @Override
  public void onFrame(Header header, ByteBuffer bytes, int frontAt) throws ProtocolException {
    int id = header.circuit();
    Backlog backlog = backlogOf(id);
    if (header.kind == Header.ACK) {
      outbound(id).onAck(bytes.getLong(frontAt), header.type, bytes.getLong(frontAt + Long.BYTES));
      mayHaveData |= outbound(id).hasUncommitted() ? 1 << id : 0;
    } else if (header.kind == Header.OFFER) {
      if (pulls.size() >= MAX_PULLS) {
        throw new ProtocolException("it does not take the answers to its offers");
      }
      receiveListener.onOffer(id, CallId.keyOf(bytes.getLong(frontAt)), header.type);
    } else if (header.kind == Header.PULL) {
      outbound(id).onPull(bytes.getLong(frontAt), header.type, bytes.getLong(frontAt + Long.BYTES));
      mayHaveData |= 1 << id;
    } else if (header.kind == Header.DEMAND) {
      mayOweAck |= 1 << id;
      long mostBytes = mostMessageBytes();
      long wantedLimit = bytes.getLong(frontAt);
      long returnedInAll = bytes.getLong(frontAt + Long.BYTES);
      if (backlog == null) {
        inbound(id).onDemand(wantedLimit, returnedInAll, mostBytes);
      } else {
        backlog.onDemand(wantedLimit, returnedInAll, mostBytes);
      }
    } else if (header.kind == Header.RECALL) {
      outbound(id).onRecall();
      mayHaveData |= 1 << id;
    } else if (backlog != null) {
      counters.onCopied(header.has(Header.FRAGMENTED) ? 0 : header.dataLength);
      backlog.onFrame(header, bytes, frontAt);
    } else {
      mayOweAck |= 1 << id;
      workSinceFill += MESSAGE_WORK_BYTES + header.frameBytes();

      inbound(id).onFrame(header, bytes, frontAt);
    }
  }

  @Override
  public void onBundle(int id, ByteBuffer bytes, int at, int end) throws ProtocolException {
    ReceiveCircuit circuit = admitBundle(id, bytes, at, end);
    if (circuit != null) {
      deliverBundled(circuit, bytes, at, end);
    }
  }

  /**
   * Checks a bundle against its circuit's window. Returns that circuit if the bundle's messages are
   * to be delivered now, or null if they have been kept to follow a one-sided transfer.
   */
  public @Nullable ReceiveCircuit admitBundle(int id, ByteBuffer bytes, int at, int end)
      throws ProtocolException {

    Backlog backlog = backlogOf(id);
    if (backlog != null) {
      counters.onCopied(Bundle.dataBytes(bytes, at, end));
      backlog.onBundle(id, bytes, at, end);
      return null;
    }
    ReceiveCircuit circuit = inbound(id);
    circuit.admitBundle(end - at);
    mayOweAck |= 1 << id;
    workSinceFill += end - at;
    return circuit;
  }

  /** Gives the listener the messages of an admitted bundle, from {@code at} on. */
  public void deliverBundled(ReceiveCircuit circuit, ByteBuffer bytes, int at, int end)
      throws ProtocolException {
    for (int next = at; next < end && !deliveryStopped; countDelivered(1)) {
      next += circuit.onBundled(bytes, next, end);
    }
  }

  /** Adds that many messages to {@link #workSinceFill}. */
  public void countDelivered(int messages) {
    workSinceFill += (long) messages * MESSAGE_WORK_BYTES;
  }

  @Override
  public ByteBuffer landing(Header fragment, int length) {
    int at = arrivingOffset(fragment);
    Block block = arrivingBlock(fragment);
    int from = block.offsetInPart(at);
    return workspace
        .view(block.partAt(at))
        .limit(from + Math.min(length, block.contiguousBytes(at)))
        .position(from);
  }

  @Override
  public Block landingBlock(Header fragment) {
    return arrivingBlock(fragment).partAt(arrivingOffset(fragment));
  }

  @Override
  public void onLanded(Header fragment, int length) throws IOException {
    Backlog backlog = backlogOf(fragment.circuit());
    if (backlog == null) {
      mayOweAck |= 1 << fragment.circuit();
      inbound(fragment.circuit()).onLanded(length, fragment.dataChecksum);
    } else {
      backlog.arriving().onLanded(length);
    }
  }

  @Override
  public Gap reserve(Header fragment, int length) {
    int id = fragment.circuit();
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

  /** Returns the block of the message that a fragment belongs to. */
  private Block arrivingBlock(Header fragment) {
    Backlog backlog = backlogOf(fragment.circuit());
    return backlog == null
        ? inbound(fragment.circuit()).assembly().block()
        : backlog.arriving().block();
  }

  /** Returns where in its message's block a fragment's next byte belongs. */
  private int arrivingOffset(Header fragment) {
    Backlog backlog = backlogOf(fragment.circuit());
    return backlog == null
        ? inbound(fragment.circuit()).assembly().filled()
        : backlog.arriving().offset();
  }

  private Backlog newBacklog(int id) {
    return new Backlog(
        inbound(id), workspace, () -> mayOweAck |= 1 << id, () -> deliveryStopped || !linked);
  }

  /** Returns null unless the circuit's frames must wait behind a one-sided transfer. */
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

  private void addPulls(GatherList gather) {
    while (!pulls.isEmpty() && gather.hasRoom()) {
      Pull pull = pulls.remove();
      ReceiveWindow credit = inbound(pull.circuit).window;
      Backlog backlog = backlogOf(pull.circuit);
      pull.from = backlog == null ? 0 : backlog.end();
      pull.window = credit;
      gather.addPull(pull.circuit, pull.key, pull.bytes, credit.addPulled(pull.bytes));
    }
  }

  private boolean isOffer(int id, int bytes) {
    return Circuits.carriesReplies(id)
        && id != Circuits.SIGNALS
        && bytes > 0
        && bytes <= mostMessageBytes();
  }

  /**
   * Returns the most bytes by which one message, or one batch of small ones, can advance a
   * circuit's position.
   */
  public long mostMessageBytes() {
    return (long) limits.dataBytes() + Header.MAX_WHOLE_FRAME_BYTES;
  }

  private SendCircuit outbound(int id) {
    SendCircuit circuit = outbound[id];
    return circuit != null ? circuit : newOutbound(id);
  }

  private SendCircuit newOutbound(int id) {
    SendCircuit circuit = new SendCircuit(id, workspace, sendListener, counters, peerLimits);
    outbound[id] = circuit;
    sending |= 1 << id;
    return circuit;
  }

  private ReceiveCircuit inbound(int id) {
    ReceiveCircuit circuit = inbound[id];
    return circuit != null ? circuit : newInbound(id);
  }

  private ReceiveCircuit newInbound(int id) {
    ReceiveCircuit circuit = new ReceiveCircuit(id, window, workspace, receiveListener);
    open(id, circuit);
    inbound[id] = circuit;
    receiving |= 1 << id;
    return circuit;
  }

  private void open(int id, ReceiveCircuit circuit) {
    MemoryLimit limit = workspace.limit;
    Use use =
        id == Circuits.SIGNALS
            ? Use.PASSING
            : Circuits.carriesReplies(id) ? Use.REPLIES : Use.RECEIVED;
    boolean isUsual = id == USUAL_CIRCUIT || id == Circuits.repliesTo(USUAL_CIRCUIT);
    circuit.window.open(
        limit.holdingOf(requireNonNull(peer), use, Circuits.depthOf(id), Circuits.priority(id)),
        isUsual && limit.usedBytes() < limit.freeBytes() / 8);
  }

  private Stream<SendCircuit> outbound() {
    return Arrays.stream(idsIn(sending)).mapToObj(this::outbound);
  }

  private Stream<ReceiveCircuit> inbound() {
    return Arrays.stream(idsIn(receiving)).mapToObj(this::inbound);
  }

  private static int[] idsIn(int set) {
    int[] ids = new int[Integer.bitCount(set)];
    for (int i = 0, left = set; left != 0; left &= left - 1) {
      ids[i++] = Integer.numberOfTrailingZeros(left);
    }
    return ids;
  }

  private boolean hasUrgentAck() {
    for (int set = mayOweAck; set != 0; set &= set - 1) {
      if (inbound(Integer.numberOfTrailingZeros(set)).mustAckNow()) {
        return true;
      }
    }
    return false;
  }
}
