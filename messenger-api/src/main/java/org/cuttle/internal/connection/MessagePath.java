package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.cuttle.SendResult;
import org.cuttle.internal.answer.Replies;
import org.cuttle.internal.answer.ServedCall;
import org.cuttle.internal.budget.Throttle;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Destination;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.link.Liveness;
import org.cuttle.internal.request.PendingCall;
import org.cuttle.internal.request.Requests;
import org.cuttle.internal.send.Outbox;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.GatherList;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveCircuit;
import org.cuttle.internal.session.ReceiveListener;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.session.SendCircuit;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.worker.Flush;
import org.cuttle.internal.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * Moves one connection's messages between its link and the application. Only its worker may use it,
 * except where a method says otherwise.
 *
 * <p>Receiving, sending and writing each have a <i>fast path</i> here, for small messages while
 * nothing unusual is going on, and each falls back on a <i>general path</i> that takes anything.
 * The fast path does nothing that the general one would not. It only skips checks that are known to
 * pass, for three reasons:
 *
 * <ul>
 *   <li>Whatever another thread, a timer or a callback does to the connection requests a review (a
 *       pass of the connection's state machine), and the fast path is closed while one is due.
 *   <li>Everything else that could hold a received message up is checked once for each bundle.
 *   <li>When the general path has queued a small message, it works out how many more bytes would
 *       pass the same checks. The fast path appends up to that limit.
 * </ul>
 */
public final class MessagePath extends ConnectionPart implements FramedLink.Owner, ReceiveListener {
  /** The connection's state machine, as the message path sees it. The worker calls it. */
  public interface Owner {
    void onGoodbye(int reason);

    /** The link has failed, and is closed. */
    void onLinkFailed(IOException cause);

    /** Called after each round of output, on a connection that takes no more messages. */
    void onFlushedWhileClosing();
  }

  /** How long an acknowledgement waits for a message to travel with. */
  private static final long ACK_DELAY_NANOS = 20_000_000;

  /** Acknowledgements that nobody is waiting for travel with messages no more often than this. */
  private static final long ACK_INTERVAL_NANOS = ACK_DELAY_NANOS / 2;

  /**
   * When this much input has been handled since the last write, the answers so far leave at once,
   * so that the peer works on them while this end handles the rest of the read. The answers then
   * about fill a 64 KiB packet, which costs the kernel little more than a small one.
   */
  private static final int EARLY_FLUSH_WORK_BYTES = 66 * 1024;

  /**
   * Handlers that take microseconds each can spend this long on one small bundle. Their answers
   * then leave early too. It is several times what a write costs.
   */
  private static final long EARLY_FLUSH_NANOS = 25_000;

  /** How many messages of a bundle are handled before the first look at the clock. */
  private static final int FIRST_STRIDE = 4;

  private final AsyncConnection connection;
  private final Requests requests;
  private final Outbox outbox;
  private final Replies replies;
  private final Calls calls;
  private final Inbox inbox;
  private final Fates fates;
  private final Placements placements;

  /** Shows each received message to the application, for the length of one callback. */
  private final CallbackMessage.Cursor cursor;

  private final Counters counters;
  private final Flush flush;
  private final Timer ackDelay;
  private final @Nullable BooleanSupplier forcesGeneralPath;

  /** Whether handlers run on the worker, with no placement or throttle before them. */
  private boolean dispatchesDirectly;

  /**
   * Whether any plain message or request has ever been retained or queued. Only such messages take
   * memory, so until then their windows cannot be overdrawn, and the check for that is skipped.
   */
  private boolean hasKept;

  private Session session;

  // These three are null while there is no link.
  private @Nullable Owner owner;
  private @Nullable FramedLink link;
  private @Nullable Liveness liveness;

  private long nextAckNanos;
  private boolean ackDue;
  private boolean keepaliveDue;

  @SuppressWarnings("NullAway") // Nothing is called back before the connection is used.
  MessagePath(AsyncConnection connection) {
    super(connection.status);
    this.connection = connection;
    this.requests = connection.requests;
    this.outbox = connection.outbox;
    this.replies = connection.replies;
    this.calls = connection.calls;
    this.inbox = connection.inbox;
    this.cursor = connection.cursor;
    this.fates = new Fates(connection);
    this.placements = new Placements(status, requests, replies.served);
    this.counters = status.counters();
    this.flush = worker.newFlush(this::flush);
    this.ackDelay = worker.newTimer(this::sendAcks);
    this.forcesGeneralPath = messenger.settings().forcesGeneralPath;
    this.session = startSession();
  }

  // The fast path, in the order in which a request and its reply take it.

  @Override
  public void onBundle(int id, ByteBuffer bytes, int start, int end) throws ProtocolException {
    ReceiveCircuit circuit = session.admitBundle(id, bytes, start, end);
    if (circuit == null) {
      return;
    }
    FramedLink reading = link;
    int at = start;
    long sinceNanos = 0;
    int stride = FIRST_STRIDE;
    while (mayDeliverAtOnce(id)) {
      int from = at;
      at = deliverInPlace(circuit, bytes, from, end, stride);
      if (at == from || at == end) {
        break;
      }
      long now = worker.readClock();
      if (from == start) {
        sinceNanos = now;
      } else if (now - sinceNanos < EARLY_FLUSH_NANOS || !session.mayHaveOutput()) {
        stride *= 2;
      } else {
        flush();
        if (link != reading) {
          return; // The bytes went with the link, and the peer will send the rest again.
        }
        sinceNanos = now;
        stride = FIRST_STRIDE;
      }
    }
    if (at < end) {
      session.deliverBundled(circuit, bytes, at, end);
    }
    flushIfOverdue();
  }

  /**
   * Delivers up to {@code most} of a bundle's messages on the fast path, for as long as it can.
   * Returns the offset of the first message that it has not delivered, or {@code end}.
   */
  private int deliverInPlace(ReceiveCircuit circuit, ByteBuffer bytes, int start, int end, int most)
      throws ProtocolException {
    MessageDescriptor message = circuit.pointInto(bytes);
    cursor.over(connection, message, circuit.window, status.epoch());
    int at = start;
    int count = 0;
    for (; at < end && count < most && isUndisturbed(); count++) {
      int length = circuit.readBundled(message, bytes, at, end);
      if (!tryToDeliver(message, circuit.window)) {
        break;
      }
      circuit.onDelivered(length);
      at += length;
    }
    session.countDelivered(count);
    return at;
  }

  /**
   * Returns whether a bundle's messages may go straight to the application. They may not if
   * somebody observes the metrics. Replies may not while the peer has an offer open, since a reply
   * may have to count against the memory that was found for that offer. Other messages may not if
   * an executor, a placement or a throttle is set, if earlier messages wait in the inbox, if a
   * cancel has overtaken its request, or during a drain. Requests about regions are never for the
   * application.
   */
  private boolean mayDeliverAtOnce(int circuit) {
    return !messenger.peerGroups().isOn()
        && (Circuits.carriesReplies(circuit)
            ? calls.offers.isEmpty()
            : dispatchesDirectly
                && circuit != Circuits.REGIONS
                && inbox.isEmpty()
                && !replies.served.hasEarlyCancels()
                && !messenger.workers().isDraining());
  }

  private boolean isUndisturbed() {
    return !supervisor.isReviewDue()
        && (forcesGeneralPath == null || !forcesGeneralPath.getAsBoolean());
  }

  /** Returns false if the general path must take the message. */
  private boolean tryToDeliver(MessageDescriptor message, ReceiveWindow window) {
    assert forcesGeneralPath == null || mayDeliverAtOnce(message.circuit);
    if (!message.hasSoundContext()) {
      return false;
    }
    if (message.kind == Header.REPLY) {
      PendingCall call = requests.findWaiting(message.requestId);
      if (call == null || call.hasDestination()) {
        return false;
      }
      counters.onReceived(message.payloadBytes());
      deliverReply(call);
      return true;
    }
    if (message.kind > Header.REQUEST || (hasKept && window.isOverdrawn(0))) {
      return false;
    }
    if (message.kind == Header.REQUEST) {
      // Room for the answer is checked for each request, since one answer may fill the queue.
      if (!replies.output.hasRoomToAnswer(message, status.epoch())) {
        return false;
      }
      message.replyDeadlineNanos = worker.nowNanos() + CallId.nanosOf(message.requestId);
    }
    assert forcesGeneralPath == null || (isLive() && inbox.letsPass(message));
    counters.onReceived(message.payloadBytes());
    cursor.open().dispatch(connection, message, worker.handling());
    boolean wasRetained = cursor.close(null);
    if (wasRetained) {
      hasKept = true;
    }
    return true;
  }

  /** Gives a call its reply, which the caller must have passed to {@code cursor.over}. */
  void deliverReply(PendingCall call) {
    try {
      requests.succeed(call, cursor.open());
    } finally {
      cursor.close(null);
    }
  }

  /**
   * Queues a reply from the handler of its request, or returns false if the general path must. Any
   * thread may call it, but only the worker succeeds.
   */
  boolean tryToReply(ServedCall call, MessageDescriptor reply) {
    reply.circuit = call.circuit;
    SendCircuit out = circuitWithRoomFor(reply);
    if (out == null || !call.isOpenInPlace()) {
      return false;
    }
    assert forcesGeneralPath == null || replies.output.isSimple(call);
    reply.requestId = call.requestId;
    append(out, reply);
    call.onAnsweredInPlace();
    return true;
  }

  /** Sends a plain message that has no tracker. Any thread may call it. */
  SendResult send(MessageDescriptor message) {
    SendCircuit out = circuitWithRoomFor(message);
    if (out == null) {
      return outbox.offer(message);
    }
    append(out, message);
    return SendResult.ACCEPTED;
  }

  /**
   * Sends a request. Its tracker is its call or its handler, which the session tells when the
   * request leaves. One that will leave in this pass needs no tracker, and so can take the fast
   * path. Any thread may call it.
   */
  SendResult sendRequest(MessageDescriptor request) {
    SendCircuit out = circuitWithRoomFor(request);
    if (out != null && outbox.leavesAtOnce(request)) {
      request.deadlineNanos = MessageDescriptor.NO_DEADLINE;
      PendingCall call = requests.prepare(request, true);
      if (request.tracker == null) {
        append(out, request);
        outbox.register(call);
        return SendResult.ACCEPTED;
      }
    }
    return outbox.offer(request);
  }

  /**
   * Returns a message's circuit if the message can be appended to it in place, and otherwise null.
   */
  private @Nullable SendCircuit circuitWithRoomFor(MessageDescriptor message) {
    if (!worker.isCurrent()
        || message.payloadBytes() > Bundle.MAX_MESSAGE_BYTES
        || message.timeoutNanos != MessageDescriptor.NO_DEADLINE) {
      return null;
    }
    SendCircuit out = session.outboundIfUsed(message.circuit);
    return out != null && out.mayAppend(message.bundledBytes()) && isUndisturbed() ? out : null;
  }

  private void append(SendCircuit out, MessageDescriptor message) {
    assert forcesGeneralPath == null || (message.tracker == null && outbox.wouldEnqueue(message));
    out.append(message);
    session.onAppended(message.circuit);
    flush.request();
    counters.onSent(message.payloadBytes());
  }

  /** Writes one round of output, after which the worker's other links get their turn. */
  private void flush() {
    FramedLink to = link;
    try {
      if (to != null && !to.isBlocked()) {
        write(to);
      }
      if (!status.takesMessages() && owner != null) {
        owner.onFlushedWhileClosing();
      }
    } catch (Throwable e) {
      supervisor.onFailure(e);
    }
  }

  private void write(FramedLink to) {
    long now = worker.nowNanos();
    try {
      SendCircuit out = ackDue || keepaliveDue ? null : session.circuitWithOnlyOutput();
      if (out != null && out.hasOnlyOneRun() && isUndisturbed()) {
        GatherList gather = to.gather();
        out.commitRun(gather);
        session.onAllCommitted();
        assert forcesGeneralPath == null || !session.mayHaveOutput();
        addAcksIfDue(gather, now);
        if (to.write()) {
          session.onWritten();
        }
      } else {
        writeAnything(to, now);
      }
    } catch (IOException e) {
      to.onFailure(e);
      return;
    }
    if (session.mayOweAck()) {
      ackDelay.fireBy(now + ACK_DELAY_NANOS);
    }
  }

  // The general path.

  @Override
  public void admit(Header header) throws ProtocolException {
    if (header.isAboutAuthentication()) {
      requireNonNull(link).admitAuthentication(header);
    } else if (header.kind != Header.KEEPALIVE && header.kind != Header.GOODBYE) {
      session.admit(header);
    }
  }

  @Override
  public void onFrame(Header header, ByteBuffer bytes, int frontAt) throws IOException {
    if (header.kind == Header.GOODBYE) {
      requireNonNull(owner).onGoodbye(header.type);
    } else if (header.kind == Header.KEEPALIVE) {
      requireNonNull(liveness).onKeepalive(header.type);
    } else if (header.isAboutAuthentication()) {
      requireNonNull(link).onAuthentication(header.kind, FramedLink.body(header, bytes, frontAt));
    } else {
      session.onFrame(header, bytes, frontAt);
      flushIfOverdue();
    }
  }

  /**
   * Takes any message from the session. A message that this end has pulled counts against the
   * memory that was found for its offer, and not against its window.
   */
  @Override
  public void onMessage(MessageDescriptor message, ReceiveWindow window) {
    if (message.kind == Header.SIGNAL && message.circuit == Circuits.SIGNALS) {
      calls.onSignal(message);
    } else if (calls.offers.isEmpty() || !Circuits.carriesReplies(message.circuit)) {
      deliver(message, window);
    } else {
      calls.offers.beforeDelivery(message);
      try {
        deliver(message, window);
      } finally {
        calls.offers.afterDelivery(message);
      }
    }
  }

  /**
   * Passes an answer, a signal or a stream's message to its call, and any other message to the
   * dispatcher. What cannot be dispatched at once goes through the {@link Inbox}.
   */
  private void deliver(MessageDescriptor message, ReceiveWindow window) {
    if (message.kind == Header.SIGNAL) {
      calls.onSignal(message);
      return;
    }
    counters.onReceived(message.payloadBytes());
    if (!calls.admit(message)) {
      return;
    }
    if (message.circuit == Circuits.REGIONS) {
      connection.regions.onRequest(message, window);
      return;
    }
    Block placed = placements.moveSmall(message);
    try {
      if (message.kind == Header.STREAM) {
        calls.onStreamMessage(message, window);
      } else if (Circuits.carriesReplies(message.circuit)) {
        calls.onAnswer(message, window);
      } else if (messenger.executor() == null
          && !(hasKept && window.isOverdrawn(0))
          && inbox.letsPass(message)) {
        cursor.over(connection, message, window, status.epoch()).open().dispatchIfWanted(false);
        hasKept |= cursor.close(inbox.throttlesOf(message.circuit));
      } else {
        counters.onCopied(HeldMessage.bytesCopied(message));
        hasKept = true;
        if (message.kind == Header.REQUEST) {
          replies.served.onQueued(message);
        }
        inbox.add(message, window);
      }
    } finally {
      if (placed != null) {
        message.placed = false;
        placed.release();
      }
    }
  }

  @Override
  public void onOffer(int circuit, long key, int bytes) {
    calls.offers.onOffer(circuit, key, bytes);
  }

  @Override
  public @Nullable Block place(MessageDescriptor message, int length) {
    return placements.place(message, length);
  }

  @Override
  public @Nullable Destination destinationOf(MessageDescriptor message, int length) {
    return placements.destinationOf(message, length);
  }

  @Override
  public void onWindowMayOpen() {
    supervisor.requestReview();
  }

  private void writeAnything(FramedLink to, long now) throws IOException {
    session.onWritten();
    if (!ackDue && !keepaliveDue && !session.mayHaveOutput()) {
      return;
    }
    GatherList gather = to.gather();
    session.fill(gather, now);
    if (ackDue || !gather.isEmpty()) {
      addAcksIfDue(gather, now);
    }
    if (keepaliveDue && gather.isEmpty()) {
      gather.addControl(Header.KEEPALIVE, 0);
    }
    keepaliveDue = false;
    if (to.write()) {
      session.onWritten();
      if (session.mayHaveOutput()) {
        flush.request();
      }
    }
  }

  private void addAcksIfDue(GatherList gather, long now) {
    if (ackDue || now >= nextAckNanos) {
      session.addAcks(gather);
      ackDue = false;
      nextAckNanos = now + ACK_INTERVAL_NANOS;
      ackDelay.cancel();
    }
  }

  private void flushIfOverdue() {
    if (session.workSinceFill() >= EARLY_FLUSH_WORK_BYTES && session.mayHaveOutput()) {
      flush();
    }
  }

  private void sendAcks() {
    ackDue = true;
    flush.request();
  }

  private void sendKeepalive() {
    keepaliveDue = true;
    flush.request();
  }

  private boolean isLive() {
    return link != null && !status.markedDown && !supervisor.hasFailed();
  }

  // What the link reports.

  @Override
  public void onActivity() {
    flush.request();
  }

  @Override
  public void onFailure(IOException cause) {
    supervisor.run(() -> requireNonNull(owner).onLinkFailed(cause));
  }

  @Override
  public void onEngineFailure(Throwable thrown) {
    supervisor.abort(thrown);
  }

  // The methods that the connection's state machine calls.

  public Session session() {
    return session;
  }

  /** Replaces the session with a new one, and returns that. The caller abandons the old one. */
  public Session startSession() {
    session =
        new Session(
            status.context.workspace(),
            fates,
            this,
            counters,
            status.policy().windowBytes(),
            messenger.settings().sizes());
    outbox.setSession(session);
    return session;
  }

  /** Starts to use a link whose handshake is done. */
  public void attach(Owner owner, FramedLink link, Greeting peer) {
    this.owner = owner;
    this.link = link;
    liveness = new Liveness(status, link, peer, this::sendKeepalive);
    nextAckNanos = 0;
    ackDue = false;
    keepaliveDue = false;
    outbox.onLinked(link, flush, peer.sizes());
    link.handTo(this, session);
    flush.request();
  }

  /** Takes the limits that the settings now have for a peer of this type. */
  public void applyLimits(@Nullable String peerType) {
    List<Throttle> throttles = peerType == null ? List.of() : messenger.throttles().of(peerType);
    inbox.applyLimits(throttles);
    dispatchesDirectly =
        messenger.executor() == null
            && messenger.settings().placement == null
            && throttles.isEmpty();
    session.setWindow(status.policy().windowBytes());
    if (liveness != null) {
      liveness.reconfigure();
    }
  }

  /** Lets go of the link, if there is one. The caller closes or mutes it. */
  public void detach() {
    if (liveness != null) {
      liveness.stop();
    }
    ackDelay.cancel();
    owner = null;
    link = null;
    liveness = null;
  }

  /**
   * Sends the last acknowledgements and a GOODBYE, and closes the link. If a frame is half written
   * or a one-sided transfer is under way, it only closes the link.
   */
  public void sayGoodbye(int reason) {
    FramedLink last = requireNonNull(link);
    detach();
    if (last.isBlocked() || session.hasLoans()) {
      last.close();
    } else {
      session.addAcks(last.gather());
      last.gather().addControl(Header.GOODBYE, reason);
      last.closeAfterPeer();
    }
  }

  public void requestFlush() {
    if (link != null) {
      flush.request();
    }
  }

  /** Delivers nothing more, not even the rest of the read in hand. The session must then end. */
  void stopDelivering() {
    if (link != null) {
      link.stopReading();
      session.stopDelivering();
    }
  }
}
