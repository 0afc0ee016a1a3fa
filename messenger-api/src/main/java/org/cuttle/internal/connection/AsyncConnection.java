package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.function.BiConsumer;
import org.cuttle.Address;
import org.cuttle.Batch;
import org.cuttle.Connection;
import org.cuttle.DataBuffer;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.LinkInfo;
import org.cuttle.Message;
import org.cuttle.MessageStream;
import org.cuttle.Messenger;
import org.cuttle.Peer;
import org.cuttle.Placement;
import org.cuttle.Receipt;
import org.cuttle.RegionHandle;
import org.cuttle.ReplyHandler;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;
import org.cuttle.internal.answer.Replies;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.message.MessageView;
import org.cuttle.internal.message.OutgoingMessage;
import org.cuttle.internal.region.Publications;
import org.cuttle.internal.request.Requests;
import org.cuttle.internal.request.WorkerRequests;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.send.Outbox;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * The implementation of {@link Connection}. It makes and holds the connection's parts, and passes
 * each of the application's calls to the part that handles it. Any thread may call it.
 */
public final class AsyncConnection implements Connection {
  /** Multiplying by this spreads keys that differ only in their low bits. */
  private static final long GOLDEN_RATIO = 0x9E3779B97F4A7C15L;

  public final ConnectionStatus status;
  public final Requests requests;
  public final Outbox outbox;
  public final Replies replies;
  public final Calls calls;
  public final Inbox inbox;
  public final MessagePath path;
  public final Regions regions;

  /**
   * Presents received messages to the application without copying them. All the connections of a
   * worker use the same cursor.
   */
  final CallbackMessage.Cursor cursor;

  final Dispatcher dispatcher;
  private final RequestSender sender;
  private volatile @Nullable Object attachment;

  @SuppressWarnings("NullAway") // Each part uses only those that are made before it.
  public AsyncConnection(
      ConnectionStatus status,
      WorkerRequests workerRequests,
      CallbackMessage.Cursor cursor,
      Publications publications) {
    this.status = status;
    this.cursor = cursor;
    this.dispatcher = status.messenger.settings().dispatcher;
    this.requests = new Requests(status, workerRequests);
    this.outbox = new Outbox(status, requests);
    this.replies = new Replies(status, outbox);
    this.calls = new Calls(this);
    this.inbox = new Inbox(this);
    this.path = new MessagePath(this);
    this.regions = new Regions(this, publications);
    this.sender = new RequestSender(this);
    status.setHandle(this);
  }

  @Override
  public SendResult send(int type, byte[] data) {
    return sendAndClear(spare().type(type).data(data));
  }

  @Override
  public SendResult send(int type, ByteBuffer data) {
    return sendAndClear(spare().type(type).data(data));
  }

  @Override
  public SendResult send(int type, MemorySegment data) {
    return sendAndClear(spare().type(type).data(data));
  }

  @Override
  public SendResult send(Envelope message) {
    return path.send(OutgoingMessage.of(message).seal(Header.MESSAGE, null));
  }

  @Override
  public SendResult send(Envelope message, Receipt receipt) {
    return outbox.offer(OutgoingMessage.of(message).seal(Header.MESSAGE, requireNonNull(receipt)));
  }

  @Override
  public SendResult sendBlocking(Envelope message, Duration timeout) throws InterruptedException {
    return outbox.offerWithin(
        OutgoingMessage.of(message).messageCircuit(), Settings.nanos(timeout), () -> send(message));
  }

  @Override
  public SendResult lend(Envelope message, Receipt receipt) {
    return outbox.offer(
        OutgoingMessage.of(message).sealLent(requireNonNull(receipt), status.messenger.registry()));
  }

  @Override
  public boolean tryReserve(int bytes) {
    Settings.checkRange("A reservation", bytes, 0, Integer.MAX_VALUE);
    return outbox.target().tryReserve(bytes);
  }

  @Override
  public void unreserve(long bytes) {
    outbox.unreserve(bytes);
  }

  @Override
  public SendResult forward(Message message) {
    MessageDescriptor received = ((MessageView) message).descriptor();
    if (received.kind == Header.MESSAGE) {
      return path.send(received);
    }
    Envelope spare = spare();
    OutgoingMessage.of(spare).setAll(message);
    return sendAndClear(spare);
  }

  @Override
  public CompletableFuture<RetainedMessage> request(Envelope request, Duration timeout) {
    return sender.request(OutgoingMessage.of(request), Settings.nanos(timeout), null);
  }

  @Override
  public CompletableFuture<RetainedMessage> request(
      Envelope request, Duration timeout, DataBuffer replyData) {
    return sender.request(
        OutgoingMessage.of(request), Settings.nanos(timeout), requireNonNull(replyData));
  }

  @Override
  public SendResult call(Envelope request, Duration timeout, ReplyHandler handler) {
    return real()
        .sender
        .call(OutgoingMessage.of(request), Settings.nanos(timeout), requireNonNull(handler));
  }

  @Override
  public RetainedMessage requestBlocking(Envelope request, Duration timeout)
      throws IOException, TimeoutException, InterruptedException {
    return sender.requestBlocking(OutgoingMessage.of(request), Settings.nanos(timeout));
  }

  @Override
  public MessageStream openStream(Envelope request, Duration timeout) {
    return sender.openStream(OutgoingMessage.of(request), Settings.nanos(timeout), null);
  }

  @Override
  public MessageStream openStream(Envelope request, Duration timeout, Placement placement) {
    return sender.openStream(
        OutgoingMessage.of(request), Settings.nanos(timeout), requireNonNull(placement));
  }

  @Override
  public MessageStream openStreamBlocking(Envelope request, Duration timeout)
      throws InterruptedException {
    return sender.openStreamBlocking(OutgoingMessage.of(request), Settings.nanos(timeout), null);
  }

  @Override
  public MessageStream openStreamBlocking(Envelope request, Duration timeout, Placement placement)
      throws InterruptedException {
    return sender.openStreamBlocking(
        OutgoingMessage.of(request), Settings.nanos(timeout), requireNonNull(placement));
  }

  @Override
  public CompletableFuture<Void> get(RegionHandle region, Batch batch, Duration timeout) {
    return regions.submit(region, batch, false, Settings.nanos(timeout), null);
  }

  @Override
  public CompletableFuture<Void> get(
      RegionHandle region, Batch batch, Duration timeout, Envelope message) {
    return regions.submit(region, batch, false, Settings.nanos(timeout), requireNonNull(message));
  }

  @Override
  public CompletableFuture<Void> put(RegionHandle region, Batch batch, Duration timeout) {
    return regions.submit(region, batch, true, Settings.nanos(timeout), null);
  }

  @Override
  public CompletableFuture<Void> put(
      RegionHandle region, Batch batch, Duration timeout, Envelope message) {
    return regions.submit(region, batch, true, Settings.nanos(timeout), requireNonNull(message));
  }

  @Override
  public Connection lane(long flowKey) {
    List<Connection> all = lanes();
    return all.get((int) Math.unsignedMultiplyHigh(flowKey * GOLDEN_RATIO, all.size()));
  }

  @Override
  public List<Connection> lanes() {
    return status.lanes();
  }

  @Override
  public Connection awaitConnected(Duration timeout) throws IOException, InterruptedException {
    status.messenger.workers().checkMayBlock();
    long start = System.nanoTime();
    status.awaitConnected(timeout);
    if (status.original() != null) {
      real().awaitConnected(timeout.minusNanos(System.nanoTime() - start));
    }
    return this;
  }

  @Override
  public void execute(Runnable task) {
    real().status.context.tasks().execute(requireNonNull(task));
  }

  @Override
  public Future<?> schedule(Runnable task, Duration delay) {
    return real().status.context.tasks().schedule(requireNonNull(task), Settings.nanos(delay));
  }

  @Override
  public Messenger messenger() {
    return status.messenger.owner();
  }

  @Override
  public Address address() {
    return status.address();
  }

  @Override
  public Optional<Peer> peer() {
    return Optional.ofNullable(real().status.peer());
  }

  @Override
  public Optional<String> transport() {
    return Optional.ofNullable(real().status.transport());
  }

  @Override
  public Optional<LinkInfo> lastLink() {
    return Optional.ofNullable(real().status.lastLink());
  }

  @Override
  public long reconnects() {
    return Math.max(0, real().status.links() - 1);
  }

  @Override
  public Map<Counter, Long> counters() {
    return real().status.counters().addTo(new EnumMap<>(Counter.class));
  }

  @Override
  public State state() {
    return status.state();
  }

  @Override
  public boolean isOpen() {
    return status.isOpen();
  }

  @Override
  public void attach(@Nullable Object attachment) {
    this.attachment = attachment;
  }

  @Override
  public @Nullable Object attachment() {
    return attachment;
  }

  @Override
  public void close() {
    lanes().forEach(each -> ((AsyncConnection) each).real().requestClose(false));
  }

  @Override
  public void markDown() {
    lanes().forEach(each -> ((AsyncConnection) each).real().requestClose(true));
  }

  @Override
  public String toString() {
    return status.toString();
  }

  /** Has the state machine end this one lane. */
  public void requestClose(boolean atOnce) {
    if (atOnce) {
      status.markedDown = true;
    }
    status.closeRequested = true;
    outbox.stopTaking(atOnce);
    if (atOnce && status.context.worker().isCurrent()) {
      path.stopDelivering();
    }
    status.supervisor.requestReview();
  }

  /** Makes one of the dispatcher's calls for this connection, and logs whatever that throws. */
  public void raise(BiConsumer<Dispatcher, Connection> event) {
    try {
      event.accept(dispatcher, this);
    } catch (Throwable e) {
      logCallbackFailure(e);
    }
    Callbacks.clearInterrupt();
  }

  void logCallbackFailure(Throwable thrown) {
    status
        .messenger
        .warnings()
        .warn(Warning.CALLBACK_THREW, "A callback for " + status + " threw", thrown);
  }

  /**
   * Returns the connection that has the session, which is another if this one is an alias: a second
   * handle on a peer that already had a connection.
   */
  private AsyncConnection real() {
    ConnectionStatus original = status.original();
    return original == null ? this : ((AsyncConnection) original.handle()).real();
  }

  private Envelope spare() {
    WorkerContext context = status.context;
    return context.worker().isCurrent() ? context.spareEnvelope() : OutgoingMessage.spareEnvelope();
  }

  private SendResult sendAndClear(Envelope spare) {
    try {
      return send(spare);
    } finally {
      spare.clear();
    }
  }
}
