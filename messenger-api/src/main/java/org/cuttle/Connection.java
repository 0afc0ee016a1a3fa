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
 * The handle through which you send messages and requests to one peer. It comes from {@link
 * Messenger#connect}, or is passed to the {@link Dispatcher} when a peer dials. A connection runs
 * over a <i>link</i>, such as a socket, and its {@link Policy} says whether a broken link is
 * replaced. Until the connection ends it accepts messages even while it has no link, and queues
 * them.
 *
 * <p>Any thread may call any method. The only methods that wait for the peer are {@link
 * #awaitConnected} and those whose names end in {@code Blocking}.
 *
 * <p>{@code send} has copied the caller's bytes by the time it returns, unless the envelope
 * {@linkplain Envelope#share(DataBuffer) shares} them. {@link #lend} uses the bytes in place.
 * Sending a message or a request that is over the size limit of either end throws {@link
 * IllegalArgumentException}. Before the handshake the peer's limit is unknown, so a message over
 * that limit is accepted, and its fate is {@link Fate#NEVER_SENT}.
 */
public interface Connection extends AutoCloseable {
  /** What a connection can do just now. */
  enum State {
    /** The connection is dialling its peer to start a new session. Messages wait in its queue. */
    CONNECTING,
    /** The connection has a link to its peer, so messages can leave. */
    LINKED,
    /**
     * The connection has lost its link, and will resume its session on a new one. Messages wait in
     * its queue.
     */
    WAITING,
    /**
     * The connection has a link, but its peer is {@linkplain Messenger#drain draining}, so new
     * requests fail.
     */
    DRAINING,
    /** The connection accepts no more messages, because it has ended or is being closed. */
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

  /**
   * Queues a message for the peer without waiting for room, and returns whether the message was
   * accepted. The envelope can be used again as soon as this returns. If an accepted message is
   * never acknowledged, it is passed to {@link Dispatcher#onUndelivered}.
   */
  SendResult send(Envelope message);

  /**
   * As {@link #send(Envelope)}, but an accepted message's {@link Fate} is reported to {@code
   * receipt}, whatever that fate is. The receipt is not called if the message is not accepted.
   */
  SendResult send(Envelope message, Receipt receipt);

  /**
   * Sends a message, waiting up to {@code timeout} for room in the queue. If the time runs out, the
   * result is {@link SendResult#BACK_PRESSURED} and the message is not sent, so check the result.
   * This method suits virtual threads.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  SendResult sendBlocking(Envelope message, Duration timeout) throws InterruptedException;

  /**
   * Sends a message without copying its data. If the message is accepted, the data must stay valid
   * and unchanged until {@code receipt} is called. Data that was written in place, into a chunk of
   * {@link Messenger#memory()}'s send Cluster, or that lies in {@linkplain Messenger#register
   * registered} memory, goes to an RDMA device as it is.
   *
   * <p>Memory that a worker cannot safely read is copied after all: the heap, a confined arena, or
   * a mapped file.
   */
  SendResult lend(Envelope message, Receipt receipt);

  /**
   * Counts bytes that you keep for this peer, in a queue of your own, against {@link
   * MessengerBuilder#memoryLimit}. You must {@link #unreserve} them later, even if the connection
   * has ended.
   *
   * @return false if the limit has no room for the bytes. Nothing is reserved then, and {@link
   *     Dispatcher#onWritable} is called when it is worth another try
   */
  boolean tryReserve(int bytes);

  /**
   * Gives back bytes that {@link #tryReserve} has counted.
   *
   * @throws IllegalArgumentException if fewer are reserved
   */
  void unreserve(long bytes);

  /**
   * Sends a received message to this connection's peer, with the same type, priority, front, data
   * and context. It goes as a plain message, even if it arrived as a request. Data that is larger
   * than a {@linkplain MessengerBuilder#chunkSize chunk} is shared by reference count, not copied.
   */
  SendResult forward(Message message);

  /**
   * Sends a request, and returns a future of its reply. The caller must close the reply. To send
   * several requests and wait for the first few replies, add the futures to a {@link Quorum}.
   *
   * <p>This method does not wait for room. A request is accepted while the connection has fewer
   * than {@link MessengerBuilder#maxPendingRequests} and there is room under {@link
   * MessengerBuilder#memoryLimit}. A {@linkplain Policy#withQueueLimit queue limit} applies only if
   * you have set one. Replies that you keep open delay nothing but later replies, and only once the
   * memory limit is reached. If the link breaks and the session resumes on a new one, the request
   * goes on.
   *
   * <p>The request is given up when it times out, or when you cancel the future or any stage that
   * was derived from it. The peer then does not dispatch the request if it has not done so yet, a
   * handler that has called {@link Message#onCancel} is told, and a reply that comes later is
   * dropped. Completing a derived stage from outside, as {@code orTimeout} does, cancels the
   * request too. To time out one wait and still get the reply, apply the time-out to a {@code
   * copy()} of the future.
   *
   * <p>The future fails with {@link TimeoutException}, {@link RequestFailedException}, {@link
   * BackPressureException}, or an {@link IOException} that says why the session ended. {@link
   * Fate#of} says whether the peer may have handled the request. The future completes on the
   * connection's worker, or on the {@linkplain MessengerBuilder#dispatchOn dispatch executor} if
   * there is one. A worker must not wait for the future.
   *
   * @param timeout how long the whole request may take, from this call until the reply has arrived
   */
  CompletableFuture<RetainedMessage> request(Envelope request, Duration timeout);

  /**
   * As {@link #request(Envelope, Duration)}, but the reply's data is written to the start of {@code
   * replyData}. If the data does not fit, the future fails with a {@link RequestFailedException}.
   * The caller must close both the reply and {@code replyData}.
   *
   * <p>Once the future is done, for whatever reason, Cuttle no longer writes to the buffer, so you
   * can use the buffer again. After a failure or a cancel, the buffer may hold part of the reply.
   *
   * <p>To keep that promise, {@code cancel} waits until a reply that is arriving has stopped
   * landing in the buffer. That can take up to about a second on RDMA, if the peer is frozen. A
   * worker must not block, so on a worker {@code cancel} does not wait, and may return false
   * although the future is cancelled soon after. On other threads {@code cancel} stops waiting
   * after 5 s, which happens only if a callback is holding the worker up, and then returns false
   * too. A stage that is derived from the future promises none of this: it can be done while bytes
   * are still landing.
   *
   * @throws IllegalArgumentException if {@code replyData} {@linkplain Messenger#wrap(ByteBuffer[],
   *     Runnable) wraps memory} that cannot receive data
   */
  CompletableFuture<RetainedMessage> request(
      Envelope request, Duration timeout, DataBuffer replyData);

  /**
   * Sends a request whose reply is passed to a callback, and is valid only during that callback.
   * Unlike {@link #request(Envelope, Duration)}, this makes no garbage. {@code handler} is called
   * only if the result is {@link SendResult#ACCEPTED}.
   *
   * <p>The result is {@link SendResult#BACK_PRESSURED} wherever {@code request} would fail for want
   * of room, for example while {@link MessengerBuilder#maxPendingRequests} requests are waiting for
   * replies. {@link Dispatcher#onWritable} then says when to try again.
   *
   * @throws IllegalStateException if the request would make a chain of calls, each {@linkplain
   *     Envelope#onBehalfOf on behalf of} the one before, deeper than 8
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
   * close. {@code timeout} bounds the whole call, from now until the stream ends. The request can
   * fail in the same ways as in {@link #request(Envelope, Duration)}, and then the stream fails
   * too.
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
   * handler runs at the peer. A large batch uses all the {@linkplain #lanes lanes}. If a link
   * breaks and the session resumes on a new one, the batch goes on.
   *
   * <p>Once the future is done, for whatever reason, Cuttle no longer touches the batch's memory.
   * To keep that promise, {@code cancel} waits until no device is using the memory, and {@code
   * orTimeout} takes effect only then. On a worker {@code cancel} does not wait, and may return
   * false although the future is cancelled soon after. A stage that is derived from the future
   * promises none of this, and cancelling it does not stop the batch.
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
   * have landed. Later messages of the same priority on this lane wait behind that message. The
   * batch completes when the peer has acknowledged the message. If the bytes do not all land, the
   * message is never sent.
   */
  CompletableFuture<Void> get(RegionHandle region, Batch batch, Duration timeout, Envelope message);

  /**
   * As {@link #get(RegionHandle, Batch, Duration)}, but copies from this process's memory to the
   * region. After a put has failed, some of its bytes may still be on their way. Only the region's
   * owner can stop those bytes from landing, by {@linkplain PublishedRegion#revoke revoking} the
   * region.
   */
  CompletableFuture<Void> put(RegionHandle region, Batch batch, Duration timeout);

  /**
   * As {@link #put(RegionHandle, Batch, Duration)}, and ends with a message, as a {@linkplain
   * #get(RegionHandle, Batch, Duration, Envelope) get} can.
   */
  CompletableFuture<Void> put(RegionHandle region, Batch batch, Duration timeout, Envelope message);

  /**
   * Returns the lane for a flow key, such as an object's hash. Lanes are parallel connections to
   * the same peer, which {@link Policy#withLanes} asks for. One key always gives the same lane, so
   * the messages that are sent under one key keep their order.
   */
  Connection lane(long flowKey);

  /**
   * Returns all the {@linkplain Policy#withLanes lanes} to this peer, this one included. If this
   * end only accepted the connection, and never called {@link Messenger#connect} for it, the list
   * has this lane alone.
   */
  List<Connection> lanes();

  /**
   * Waits until the connection has a link, and returns this connection. It returns at once if there
   * is a link already. You need not call this before sending.
   *
   * @throws IOException if the connection has ended, if it ends during the wait, or if the time
   *     runs out. The exception gives the latest reason why there is no link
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

  /** Returns the messenger that this connection belongs to. */
  Messenger messenger();

  /**
   * Returns the peer's address. If this end dialled, that is the address which it dialled.
   * Otherwise it is the address that the peer listens on, or else the one that the peer dialled
   * from.
   */
  Address address();

  /** Returns who the peer is, once the handshake is done. */
  Optional<Peer> peer();

  /** Returns the scheme of the current link, such as {@code rdma}, if there is a link. */
  Optional<String> transport();

  /** Describes the current link, or the last one if it is lost. It is empty before the first. */
  Optional<LinkInfo> lastLink();

  /** Returns how many links this connection has had after its first one. */
  long reconnects();

  /** Returns a snapshot of this connection's counters. */
  Map<Counter, Long> counters();

  /** Returns the state of this lane, which can change at any moment. */
  State state();

  /**
   * Returns whether the connection still accepts messages, which it does in every state but {@link
   * State#CLOSED}.
   */
  boolean isOpen();

  /** Keeps an object of the application's with this connection. */
  void attach(@Nullable Object attachment);

  /** Returns the object that was last given to {@link #attach}, or null if there is none. */
  @Nullable Object attachment();

  /**
   * Ends the connection and its other lanes gracefully. The connection accepts no more messages. It
   * stays up, for at most {@link MessengerBuilder#closeTimeout}, until the messages that it has
   * accepted are acknowledged and its requests are answered. This method returns at once, and
   * {@link Dispatcher#onClosed} follows.
   *
   * <p>Answer the peer's requests before you call this. Afterwards {@code reply} returns CLOSED,
   * unless this end is still waiting for replies of its own.
   */
  @Override
  void close();

  /**
   * Ends the connection and its other lanes at once, without waiting for acknowledgements or
   * replies. Each unacknowledged message is reported to its {@link Receipt} or to {@link
   * Dispatcher#onUndelivered}, and {@link Dispatcher#onClosed} follows.
   */
  void markDown();
}
