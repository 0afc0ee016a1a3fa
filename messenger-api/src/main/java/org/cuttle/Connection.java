package org.cuttle;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeoutException;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * The handle on one peer. It takes messages before, between and after links, until it ends. Any
 * thread may call any method, and only those that take a time-out to wait for can block.
 *
 * <p>{@code send} has copied the caller's bytes by the time it returns. {@code lend} borrows them.
 * A message or a request over the size limit of either end throws {@link IllegalArgumentException}.
 * Before the handshake the peer's limit is unknown, so a message over that limit is accepted, and
 * its fate is {@link Fate#NEVER_SENT}.
 */
public interface Connection extends AutoCloseable {
  /** What a connection can do just now. */
  enum State {
    /** It is dialling for a new session. Messages wait in its queue. */
    CONNECTING,
    /** It has a link. */
    LINKED,
    /** Its session has lost its link, and waits for another. Messages wait in its queue. */
    WAITING,
    /**
     * It has a link, but its peer is {@linkplain Messenger#drain draining}, so new requests fail.
     */
    DRAINING,
    /** It takes no more messages, because it has ended or is being closed. */
    CLOSED
  }

  /** Sends {@code data} at normal priority. */
  SendResult send(int type, byte[] data);

  /**
   * Sends the remaining bytes of {@code data} at normal priority, and leaves its position alone.
   */
  SendResult send(int type, ByteBuffer data);

  /** Sends {@code data} at normal priority. */
  SendResult send(int type, MemorySegment data);

  /** Sends a message. If it is never acknowledged, {@link Dispatcher#onUndelivered} says so. */
  SendResult send(Envelope message);

  /** Sends a message. If it is accepted, {@code receipt} learns its fate. */
  SendResult send(Envelope message, Receipt receipt);

  /**
   * Sends a message, waiting up to {@code timeout} for room. It suits virtual threads.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  SendResult sendBlocking(Envelope message, Duration timeout) throws InterruptedException;

  /**
   * Sends a message without copying its data. If it is accepted, the data must stay valid and
   * unchanged until {@code receipt} is called. Data that was written in place, into a chunk of
   * {@link Messenger#memory()}'s send Cluster, or that lies in {@linkplain Messenger#register
   * registered} memory, goes to an RDMA device as it is.
   *
   * <p>Memory that a worker cannot safely read is copied after all: the heap, a confined arena, or
   * a mapped file.
   */
  SendResult lend(Envelope message, Receipt receipt);

  /**
   * Counts bytes that you keep for this peer, in a queue of your own, against {@link
   * MessengerBuilder#memoryLimit}. You must {@link #unreserve} them, even if the connection has
   * ended. Returns false if there is no memory for them, and then {@link Dispatcher#onWritable}
   * follows when it is worth another try.
   */
  boolean tryReserve(int bytes);

  /**
   * Gives back bytes that {@link #tryReserve} has counted.
   *
   * @throws IllegalArgumentException if fewer are reserved
   */
  void unreserve(long bytes);

  /** Sends a received message on as it is. Data larger than a chunk is shared, not copied. */
  SendResult forward(Message message);

  /**
   * Sends a request, and returns its reply, which the caller must close. Requests are accepted up
   * to {@link MessengerBuilder#maxPendingRequests} and {@link MessengerBuilder#memoryLimit}, and up
   * to a {@linkplain Policy#withQueueLimit queue limit} only if you have set one. Replies that are
   * kept hold up only later replies, and only at the memory limit. The request survives a resume.
   * The request is given up when it times out, or when you cancel the future or any stage that was
   * derived from it. It is then not dispatched if it has not been yet, a handler that {@linkplain
   * Message#onCancel asks} is told, and a reply that comes later is dropped.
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
  CompletableFuture<RetainedMessage> request(Envelope request, Duration timeout);

  /**
   * As {@link #request(Envelope, Duration)}, but the reply's data lands at the start of {@code
   * replyData}. If it does not fit, the future fails with a {@link RequestFailedException}. The
   * caller still closes that buffer. After a failure, part of a reply may be in it or still
   * arriving, so it should not be used again.
   */
  CompletableFuture<RetainedMessage> request(
      Envelope request, Duration timeout, DataBuffer replyData);

  /**
   * Sends a request whose reply is lent to a callback, which makes no garbage. {@code handler} is
   * called only if the request is accepted. It is pushed back where {@link #request(Envelope,
   * Duration)} would fail for want of room, as while {@link MessengerBuilder#maxPendingRequests}
   * are waiting. {@link Dispatcher#onWritable} then follows.
   *
   * @throws IllegalStateException if its chain of calls is too deep
   */
  SendResult call(Envelope request, Duration timeout, ReplyHandler handler);

  /**
   * Sends a request and waits for its reply, which the caller must close. If the queue is full it
   * waits for room too, all within {@code timeout}. It suits virtual threads. An interrupt cancels
   * the request.
   *
   * @throws BackPressureException if the time ran out before the queue had room
   * @throws TimeoutException if the time ran out after the request was queued
   * @throws IOException as the future of {@link #request(Envelope, Duration)} would fail
   * @throws IllegalStateException on a worker, which must not block
   */
  RetainedMessage requestBlocking(Envelope request, Duration timeout)
      throws IOException, TimeoutException, InterruptedException;

  /**
   * Sends a request that opens a stream, and returns this end of the stream, which the caller must
   * close. The whole call has {@code timeout}. The request can fail in the same ways as in {@link
   * #request(Envelope, Duration)}, and then the stream fails too.
   */
  MessageStream openStream(Envelope request, Duration timeout);

  /**
   * As {@link #openStream(Envelope, Duration)}, and {@code placement} chooses where the data of the
   * handler's messages lands.
   */
  MessageStream openStream(Envelope request, Duration timeout, Placement placement);

  /**
   * As {@link #openStream(Envelope, Duration)}, but if the queue is full it waits for room, within
   * {@code timeout}.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  MessageStream openStreamBlocking(Envelope request, Duration timeout) throws InterruptedException;

  /**
   * As {@link #openStreamBlocking(Envelope, Duration)}, with a placement for the handler's
   * messages.
   */
  MessageStream openStreamBlocking(Envelope request, Duration timeout, Placement placement)
      throws InterruptedException;

  /**
   * Copies a batch's ranges from a region that the peer has published to this process's memory. No
   * handler runs at the peer. A large batch uses all the {@linkplain #lanes lanes}, and a batch
   * survives a resume.
   *
   * <p>Once the future is done, for whatever reason, Cuttle no longer touches the batch's memory.
   * So {@code cancel} waits for a device to let go, and {@code orTimeout} takes effect only when
   * the device has. On a worker {@code cancel} does not wait, and may return false although the
   * future is cancelled soon after. A stage that is derived from the future promises none of this,
   * and cancelling it does not stop the batch.
   *
   * <p>The future fails with {@link BatchFailedException}, {@link TimeoutException}, {@link
   * BackPressureException} if {@link MessengerBuilder#maxPendingRequests} batches are under way, or
   * an {@link IOException} that says why the session ended. Any part of a batch that has failed may
   * have been copied. A worker must not wait for the future.
   */
  CompletableFuture<Void> get(RegionHandle region, Batch batch, Duration timeout);

  /**
   * As {@link #get(RegionHandle, Batch, Duration)}, and the batch ends with a message. The message
   * is copied and queued now, as by {@link #send(Envelope)}, but leaves only when all the bytes
   * have landed. Later messages of its priority on this lane wait behind it. The batch completes
   * when the peer has acknowledged the message. If the bytes do not all land, the message is never
   * sent.
   */
  CompletableFuture<Void> get(RegionHandle region, Batch batch, Duration timeout, Envelope message);

  /**
   * As {@link #get(RegionHandle, Batch, Duration)}, but copies from this process's memory to the
   * region. After a put has failed, some of its bytes may still be on their way. Only a {@linkplain
   * PublishedRegion#revoke revocation} stops those.
   */
  CompletableFuture<Void> put(RegionHandle region, Batch batch, Duration timeout);

  /**
   * As {@link #put(RegionHandle, Batch, Duration)}, and ends with a message, as a {@linkplain
   * #get(RegionHandle, Batch, Duration, Envelope) get} can.
   */
  CompletableFuture<Void> put(RegionHandle region, Batch batch, Duration timeout, Envelope message);

  /**
   * Returns the lane for a flow key, such as an object's hash. One key always gives one lane, so
   * order holds within a key. See {@link Policy#withLanes}.
   */
  Connection lane(long flowKey);

  /**
   * Returns all the lanes, this one included. A connection that was only accepted has no others.
   */
  List<Connection> lanes();

  /**
   * Waits until the connection has a link, and returns at once if it has one. Sending need not wait
   * for that.
   *
   * @throws IOException if the connection has ended, or ends first, or if the time runs out, with
   *     the last cause
   */
  Connection awaitConnected(Duration timeout) throws IOException, InterruptedException;

  /**
   * Runs {@code task} on this connection's worker, after whatever this thread has sent before.
   *
   * @throws RejectedExecutionException if 4,096 tasks are waiting for that worker, or the messenger
   *     is closed
   */
  void execute(Runnable task);

  /**
   * Runs {@code task} on this connection's worker after {@code delay}, unless the future is
   * cancelled or the messenger closes first. It throws {@link RejectedExecutionException} where
   * {@link #execute} would.
   */
  Future<?> schedule(Runnable task, Duration delay);

  /** Returns the messenger that it belongs to. */
  Messenger messenger();

  /** Returns the address that was dialled, or the one that the peer listens on or dialled from. */
  Address address();

  /** Returns who the peer is, once the handshake is done. */
  Optional<Peer> peer();

  /** Returns the scheme of the current link, such as {@code rdma}, if there is a link. */
  Optional<String> transport();

  /** Describes the current link, or the last one if it is lost. It is empty before the first. */
  Optional<LinkInfo> lastLink();

  /** Returns how many links there have been since the first. */
  long reconnects();

  /** Returns a snapshot of this connection's counters. */
  Map<Counter, Long> counters();

  /** Returns the state of this lane, which can change at any moment. */
  State state();

  /**
   * Returns whether the connection still takes messages, which it does in every state but CLOSED.
   */
  boolean isOpen();

  /** Keeps an object of the application's with this connection. */
  void attach(@Nullable Object attachment);

  /** Returns the attached object. */
  @Nullable Object attachment();

  /**
   * Ends the connection and its other lanes gracefully. It takes no more messages. Those that it
   * has accepted get until the close time-out to be acknowledged, and its requests to be answered.
   * It returns at once, and {@link Dispatcher#onClosed} follows.
   *
   * <p>Answer the peer's requests before you call this. Afterwards {@code reply} returns CLOSED,
   * unless this end is still waiting for replies of its own.
   */
  @Override
  void close();

  /**
   * Ends the connection now. Unacknowledged messages are reported, and {@code onClosed} follows.
   */
  void markDown();
}
