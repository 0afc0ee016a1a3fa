package org.cuttle;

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
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeoutException;
import org.cuttle.internal.connection.ConnectionParts;
import org.cuttle.internal.connection.ConnectionStatus;
import org.cuttle.internal.connection.Outbox;
import org.cuttle.internal.connection.RequestSender;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.settings.Settings;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * The handle on one peer. It takes messages before, between and after links, until it ends. Any
 * thread may call any method, and only those that take a time-out to wait for can block.
 *
 * <p>{@code send} has copied the caller's bytes by the time it returns. {@code lend} borrows them.
 * A message or a request over the size limit of either end throws {@link IllegalArgumentException}.
 * Before the handshake the peer's limit is unknown, and the fate of one over that is {@link
 * Fate#NEVER_SENT}.
 */
public final class Connection implements AutoCloseable {
  /** Multiplying by this spreads keys that differ only in their low bits. */
  private static final long GOLDEN_RATIO = 0x9E3779B97F4A7C15L;

  final ConnectionParts parts;
  private final Messenger messenger;
  private final ConnectionStatus status;
  private final Outbox outbox;
  private volatile @Nullable Object attachment;

  Connection(Messenger messenger, ConnectionParts parts) {
    this.messenger = messenger;
    this.parts = parts;
    this.status = parts.status();
    this.outbox = parts.outbox();
  }

  /** Sends {@code data} at normal priority. */
  public SendResult send(int type, byte[] data) {
    return sendAndClear(spare().type(type).data(data));
  }

  /**
   * Sends the remaining bytes of {@code data} at normal priority, and leaves its position alone.
   */
  public SendResult send(int type, ByteBuffer data) {
    return sendAndClear(spare().type(type).data(data));
  }

  /** Sends {@code data} at normal priority. */
  public SendResult send(int type, MemorySegment data) {
    return sendAndClear(spare().type(type).data(data));
  }

  /** Sends a message. If it is never acknowledged, {@link Dispatcher#onUndelivered} says so. */
  public SendResult send(Envelope message) {
    return outbox.offer(message.seal(Header.MESSAGE, null));
  }

  /** Sends a message. If it is accepted, {@code receipt} learns its fate. */
  public SendResult send(Envelope message, Receipt receipt) {
    return outbox.offer(message.seal(Header.MESSAGE, requireNonNull(receipt)));
  }

  /**
   * Sends a message, waiting up to {@code timeout} for room. It suits virtual threads.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  public SendResult sendBlocking(Envelope message, Duration timeout) throws InterruptedException {
    return outbox.offerWithin(message.stream(), Settings.nanos(timeout), () -> send(message));
  }

  /**
   * Sends a message without copying its data. If it is accepted, the data must stay valid and
   * unchanged until {@code receipt} is called. Data that was written in place, into a chunk of
   * {@link Messenger#memory()}'s send Cluster, or that lies in {@linkplain Messenger#register
   * registered} memory, goes to an RDMA device as it is.
   *
   * <p>Memory that a worker cannot safely read is copied after all: the heap, a confined arena, or
   * a mapped file.
   */
  public SendResult lend(Envelope message, Receipt receipt) {
    return outbox.offer(
        message.sealLent(requireNonNull(receipt), messenger.engine.memory().registry()));
  }

  /** Sends a received message on as it is. Data larger than a chunk is shared, not copied. */
  public SendResult forward(Message message) {
    MessageDescriptor received = message.descriptor();
    return received.kind == Header.MESSAGE
        ? outbox.offer(received)
        : sendAndClear(spare().pointAt(message));
  }

  /**
   * Sends a request, and returns its reply, which the caller must close. Requests are accepted up
   * to {@link MessengerBuilder#maxPendingRequests} and {@link MessengerBuilder#memoryLimit}, and up
   * to a {@linkplain Policy#withQueueLimit queue limit} only if you have set one. Replies that are
   * kept hold up only later replies, and only at the memory limit. The request survives a resume.
   * Cancelling the future or any stage that was derived from it, or its time-out, keeps the request
   * from being dispatched if it has not been, tells a handler that {@linkplain Message#onCancel
   * asks}, and drops a reply that comes later.
   *
   * <p>The future fails with {@link java.util.concurrent.TimeoutException}, {@link
   * RequestFailedException}, {@link BackPressureException}, or an {@link IOException} that says why
   * the session ended. {@link Fate#of} says whether the peer may have handled the request. A worker
   * must not wait for the future. It completes on the worker, or on the dispatch executor if there
   * is one.
   *
   * <p>Completing a derived stage from outside, as {@code orTimeout} does, cancels the request too.
   * To time out one wait and still get the reply, apply the time-out to a {@code copy()}.
   */
  public CompletableFuture<RetainedMessage> request(Envelope request, Duration timeout) {
    return parts.requests().start(seal(request, 0, null), Settings.nanos(timeout), null, 0);
  }

  /**
   * As {@link #request(Envelope, Duration)}, but the reply's data lands at the start of {@code
   * replyData}. If it does not fit, the future fails with a {@link RequestFailedException}. The
   * caller still closes that buffer. After a failure, part of a reply may be in it or still
   * arriving, so it should not be used again.
   */
  public CompletableFuture<RetainedMessage> request(
      Envelope request, Duration timeout, DataBuffer replyData) {
    return parts
        .requests()
        .start(
            seal(request, 0, null), Settings.nanos(timeout), replyData.block(), replyData.length());
  }

  /**
   * Sends a request whose reply is lent to a callback, which makes no garbage. {@code handler} is
   * called only if the request is accepted. It is pushed back where {@link #request(Envelope,
   * Duration)} would fail for want of room, as while {@link MessengerBuilder#maxPendingRequests}
   * are waiting. {@link Dispatcher#onWritable} then follows.
   *
   * @throws IllegalStateException if its chain of calls is too deep
   */
  public SendResult call(Envelope request, Duration timeout, ReplyHandler handler) {
    return real()
        .requests()
        .send(seal(request, 0, requireNonNull(handler)), Settings.nanos(timeout));
  }

  /**
   * Sends a request and waits for its reply, which the caller must close. If the queue is full it
   * waits for room too, all within {@code timeout}. It suits virtual threads. An interrupt cancels
   * the request.
   *
   * @throws IOException as the future of {@link #request(Envelope, Duration)} would fail
   * @throws IllegalStateException on a worker, which must not block
   */
  public RetainedMessage requestBlocking(Envelope request, Duration timeout)
      throws IOException, TimeoutException, InterruptedException {
    int stream = request.requestStream(messenger.engine.context());
    return parts
        .requests()
        .sendAndWait(stream, () -> request.sealRequest(stream, 0, null), Settings.nanos(timeout));
  }

  /**
   * Sends a request that opens a stream, and returns this end of that, which the caller must close.
   * The whole call has {@code timeout}. If the request fails, as one can that {@link
   * #request(Envelope, Duration)} sends, so does the stream.
   */
  public MessageStream openStream(Envelope request, Duration timeout) {
    return streamOf(
        parts.requests().open(seal(request, CallId.OPENS_STREAM, null), Settings.nanos(timeout)));
  }

  /**
   * As {@link #openStream}, but if the queue is full it waits for room, within {@code timeout}.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  public MessageStream openStreamBlocking(Envelope request, Duration timeout)
      throws InterruptedException {
    int stream = request.requestStream(messenger.engine.context());
    return streamOf(
        parts
            .requests()
            .openWithin(
                stream,
                () -> request.sealRequest(stream, CallId.OPENS_STREAM, null),
                Settings.nanos(timeout)));
  }

  /**
   * Returns the lane for a flow key, such as an object's hash. One key always gives one lane, so
   * order holds within a key. See {@link Policy#withLanes}.
   */
  public Connection lane(long flowKey) {
    List<Connection> all = lanes();
    return all.get((int) Math.unsignedMultiplyHigh(flowKey * GOLDEN_RATIO, all.size()));
  }

  /**
   * Returns all the lanes, this one included. A connection that was only accepted has no others.
   */
  public List<Connection> lanes() {
    return status.lanes();
  }

  /**
   * Waits until the first handshake is done. Sending need not wait for that.
   *
   * @throws IOException if the connection ends first or the time runs out, with the last cause
   */
  public Connection awaitConnected(Duration timeout) throws IOException, InterruptedException {
    messenger.engine.context().workers().checkMayBlock();
    long start = System.nanoTime();
    status.awaitConnected(timeout);
    if (status.original() != null) {
      real().status().handle().awaitConnected(timeout.minusNanos(System.nanoTime() - start));
    }
    return this;
  }

  /**
   * Runs {@code task} on this connection's worker, after whatever this thread has sent before.
   *
   * @throws RejectedExecutionException if 4,096 tasks are waiting for that worker, or the messenger
   *     is closed
   */
  public void execute(Runnable task) {
    real().worker().tasks().execute(requireNonNull(task));
  }

  /**
   * Runs {@code task} on this connection's worker after {@code delay}, unless the future is
   * cancelled or the messenger closes first. It is refused as by {@link #execute}.
   */
  public Future<?> schedule(Runnable task, Duration delay) {
    return real().worker().tasks().schedule(requireNonNull(task), Settings.nanos(delay));
  }

  /** Returns the messenger that it belongs to. */
  public Messenger messenger() {
    return messenger;
  }

  /** Returns the address that was dialled, or the one that the peer listens on or dialled from. */
  public Address address() {
    return status.address();
  }

  /** Returns who the peer is, once the handshake is done. */
  public Optional<Peer> peer() {
    return Optional.ofNullable(real().status().peer());
  }

  /** Returns the scheme of the current link, such as {@code rdma}, if there is a link. */
  public Optional<String> transport() {
    return Optional.ofNullable(real().status().transport());
  }

  /** Returns how many links there have been since the first. */
  public long reconnects() {
    return Math.max(0, real().status().links() - 1);
  }

  /** Returns a snapshot of this connection's counters. */
  public Map<Counter, Long> counters() {
    return real().status().counters().addTo(new EnumMap<>(Counter.class));
  }

  /** Returns whether the connection still takes messages. */
  public boolean isOpen() {
    return status.isOpen();
  }

  /** Keeps an object of the application's with this connection. */
  public void attach(@Nullable Object attachment) {
    this.attachment = attachment;
  }

  /** Returns the attached object. */
  public @Nullable Object attachment() {
    return attachment;
  }

  /**
   * Ends the connection, and its other lanes, in order: it takes no more messages, and those it has
   * accepted get until the close time-out to be acknowledged, and its requests to be answered. It
   * takes replies only while it waits for some itself, so first answer the peer's requests. Returns
   * at once; {@link Dispatcher#onClosed} follows.
   */
  @Override
  public void close() {
    lanes().forEach(each -> each.real().lifecycle().requestClose(false));
  }

  /**
   * Ends the connection now. Unacknowledged messages are reported, and {@code onClosed} follows.
   */
  public void markDown() {
    lanes().forEach(each -> each.real().lifecycle().requestClose(true));
  }

  @Override
  public String toString() {
    return status.toString();
  }

  /**
   * Returns the parts of the connection that has the session, which is another if this is an alias.
   */
  private ConnectionParts real() {
    ConnectionStatus original = status.original();
    return original == null ? parts : original.handle().real();
  }

  private MessageDescriptor seal(Envelope request, long flags, @Nullable ReplyHandler handler) {
    return request.sealRequest(request.requestStream(messenger.engine.context()), flags, handler);
  }

  private static MessageStream streamOf(RequestSender.Opened opened) {
    return new MessageStream(opened.stream(), opened.cancel());
  }

  private Envelope spare() {
    return parts.worker().worker().isCurrent() ? parts.worker().spareEnvelope() : Envelope.spare();
  }

  private SendResult sendAndClear(Envelope spare) {
    try {
      return send(spare);
    } finally {
      spare.clear();
    }
  }
}
