package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.agrona.collections.Long2ObjectHashMap;
import org.cuttle.buffer.Block;
import org.cuttle.frame.Header;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Parcel;
import org.cuttle.session.ReceiveWindow;
import org.cuttle.text.Text;
import org.cuttle.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * A connection's requests that await their replies. Owned by its worker, but for {@link #start} and
 * {@link #call}.
 */
final class Requests {

  /** One request: its reply's future, and its message's tracker. */
  static final class Pending extends CompletableFuture<RetainedMessage> {
    /**
     * Changes, with the id, only if its connection becomes an alias before the request has left.
     */
    private volatile Requests owner;

    private long id;
    private final long timeoutNanos;
    private final long deadlineNanos;

    /**
     * Whether a thread only waits for it, so that completing it runs no code of the application's.
     */
    private final boolean awaited;

    /** Where the reply's data is to land, with a reference, and how much fits there. */
    private @Nullable Block landing;

    private int landingBytes;
    private boolean forgotten;

    /** Whether it still counts against maxPendingRequests. */
    private boolean counted = true;

    private Pending(Requests owner, long timeoutNanos, boolean awaited) {
      this.owner = owner;
      this.id = owner.lastId.incrementAndGet();
      this.awaited = awaited;
      this.timeoutNanos = timeoutNanos;
      this.deadlineNanos = owner.connection.station.engine.clock.nanoTime() + timeoutNanos;
    }

    @Override
    public boolean cancel(boolean mayInterruptIfRunning) {
      return completeExceptionally(new CancellationException()) || isCancelled();
    }

    @Override
    public boolean complete(RetainedMessage substitute) {
      return super.complete(substitute) && withdraw();
    }

    @Override
    public boolean completeExceptionally(Throwable failure) {
      return super.completeExceptionally(failure) && withdraw();
    }

    @Override
    public RetainedMessage join() {
      checkMayWait();
      return super.join();
    }

    @Override
    public RetainedMessage get() throws InterruptedException, ExecutionException {
      checkMayWait();
      return super.get();
    }

    private void checkMayWait() {
      if (!isDone()) {
        owner.connection.station.engine.checkMayBlock();
      }
    }

    /**
     * The caller has given up. Its place is free at once, and not only when the worker has heard.
     */
    private boolean withdraw() {
      uncount();
      postWithdrawal();
      return true;
    }

    private void postWithdrawal() {
      Requests current = owner;
      current.connection.station.worker.post(
          current.connection.guard(
              () -> {
                if (owner == current) {
                  current.onWithdrawn(this);
                } else {
                  postWithdrawal();
                }
              }));
    }

    private synchronized void uncount() {
      if (counted) {
        counted = false;
        owner.count.decrementAndGet();
      }
    }

    private void succeed(RetainedMessage reply) {
      uncount();
      if (!super.complete(reply)) {
        reply.close();
      }
    }

    private void fail(Exception cause) {
      uncount();
      super.completeExceptionally(cause);
    }

    private void dropLanding() {
      Block held = landing;
      landing = null;
      if (held != null) {
        held.release();
      }
    }
  }

  /**
   * Searches for overdue requests are this far apart for each that waits, which bounds their cost.
   */
  private static final long SEARCH_GRAIN_NANOS = 500;

  /**
   * After this many cancels the queue is searched for their messages, which bounds both their
   * memory and the cost.
   */
  private static final int WITHDRAWALS_BETWEEN_SEARCHES = 1024;

  private final Connection connection;

  private final AtomicLong lastId = new AtomicLong();
  private final AtomicInteger count = new AtomicInteger();

  private final Timer timer;
  private @Nullable Long2ObjectHashMap<Pending> byId;
  private long nextSearchNanos;
  private int withdrawals;

  @SuppressWarnings("NullAway") // The timer stores this reference, and uses it only later.
  Requests(Connection connection) {
    this.connection = connection;
    this.timer = connection.station.worker.newTimer(connection.guard(this::timeOutOverdue));
  }

  CompletableFuture<RetainedMessage> start(
      Envelope request, Duration timeout, @Nullable DataBuffer landing) {
    Pending pending = new Pending(this, Settings.nanos(timeout), false);
    IOException refusal = admit();
    if (refusal != null) {
      return CompletableFuture.failedFuture(refusal);
    }
    SendResult result = SendResult.CLOSED;
    try {
      if (landing != null) {
        pending.landing = landing.block().retain();
        pending.landingBytes = landing.length();
      }
      result = offer(request, pending);
    } finally {
      undoUnless(result, pending);
    }
    return result == SendResult.ACCEPTED
        ? pending
        : CompletableFuture.failedFuture(refusal(result));
  }

  RetainedMessage call(Envelope request, Duration timeout)
      throws IOException, TimeoutException, InterruptedException {
    Pending pending = new Pending(this, Settings.nanos(timeout), true);
    IOException refusal = admit();
    if (refusal != null) {
      throw refusal;
    }
    SendResult result = SendResult.CLOSED;
    try {
      result =
          connection.outbox.offerWithin(
              request.priority().stream(false),
              pending.timeoutNanos,
              () -> offer(request, pending));
    } finally {
      undoUnless(result, pending);
    }
    if (result != SendResult.ACCEPTED) {
      throw refusal(result);
    }
    try {
      return await(pending);
    } catch (InterruptedException e) {
      if (!pending.cancel(false) && !pending.isCompletedExceptionally()) {
        pending.join().close();
      }
      throw e;
    } catch (ExecutionException e) {
      if (e.getCause() instanceof TimeoutException late) {
        throw late;
      }
      throw (IOException) requireNonNull(e.getCause());
    }
  }

  /**
   * Takes over a request of an alias, before it is queued here. Returns its new id. Any thread may
   * call it.
   */
  long adopt(Pending pending) {
    synchronized (pending) {
      if (pending.counted) {
        pending.owner.count.decrementAndGet();
        count.incrementAndGet();
      }
      pending.id = lastId.incrementAndGet();
      pending.owner = this;
      return pending.id;
    }
  }

  /** The connection is becoming an alias, and each of its requests will be adopted. */
  void disownAll() {
    timer.cancel();
    byId = null;
  }

  boolean isAwaitingReplies() {
    return byId != null && !byId.isEmpty();
  }

  int count() {
    return count.get();
  }

  /**
   * Readies a request's message for the queue. One that leaves in this pass counts as started, so
   * it needs no tracker, and can share a bundle.
   */
  void prepare(Parcel message, Pending pending, boolean leavesAtOnce) {
    if (leavesAtOnce
        && message.deadlineNanos == Parcel.NO_DEADLINE
        && !pending.isDone()
        && connection.station.worker.nowNanos() < pending.deadlineNanos) {
      message.tracker = null;
    } else {
      message.deadlineNanos = Math.min(message.deadlineNanos, pending.deadlineNanos);
    }
  }

  /** The request is in the queue. */
  void register(Pending pending) {
    if (pending.forgotten) {
      return;
    }
    if (byId == null) {
      byId = new Long2ObjectHashMap<>();
    }
    byId.put(pending.id, pending);
    timer.fireBy(Math.max(pending.deadlineNanos, nextSearchNanos));
  }

  /**
   * Returns the buffer that a request named for its reply, with a new reference, if the data fits.
   */
  @Nullable Block landingFor(long requestId, int length) {
    Pending pending = byId == null ? null : byId.get(requestId);
    return pending == null || pending.landing == null || length > pending.landingBytes
        ? null
        : pending.landing.retain();
  }

  /** A reply that nobody is waiting for any more is dropped. */
  void onReply(Parcel reply, ReceiveWindow window) {
    Pending pending = byId == null ? null : byId.get(reply.requestId);
    if (pending == null) {
      return;
    }
    if (reply.kind == Header.FAILURE) {
      ByteBuffer text = reply.front.buffer().slice(reply.front.offset(), reply.front.length());
      String reason = Text.inert(UTF_8.decode(text).toString());
      fail(pending, new RequestFailedException(connection, reason));
      return;
    }
    connection.counters.onCopied(Hold.bytesCopied(reply));
    RetainedMessage message =
        new RetainedMessage(
            new Hold(
                connection,
                connection.outbox.epoch(),
                reply,
                window,
                connection.station.allocator));
    forget(pending);
    complete(pending, () -> pending.succeed(message));
  }

  /** The request was dropped before it started. */
  void onUndelivered(Pending pending) {
    if (connection.station.worker.nowNanos() >= pending.deadlineNanos) {
      timeOut(pending);
    } else {
      fail(pending, new IOException("The request to " + connection + " was never sent"));
    }
  }

  void failAll(IOException cause) {
    timer.cancel();
    if (byId != null) {
      for (Pending pending : new ArrayList<>(byId.values())) {
        fail(pending, cause);
      }
    }
  }

  /** The caller keeps the time itself, since a callback may be holding the worker up. */
  private RetainedMessage await(Pending pending) throws InterruptedException, ExecutionException {
    try {
      return pending.get(
          pending.deadlineNanos - connection.station.engine.clock.nanoTime(), TimeUnit.NANOSECONDS);
    } catch (TimeoutException e) {
      pending.completeExceptionally(timeoutOf(pending));
      return pending.get();
    }
  }

  private void onWithdrawn(Pending pending) {
    forget(pending);
    if (++withdrawals % WITHDRAWALS_BETWEEN_SEARCHES == 0) {
      connection.lifecycle.dropWithdrawn();
    }
  }

  private void timeOutOverdue() {
    long now = connection.station.worker.nowNanos();
    List<Pending> waiting = new ArrayList<>(requireNonNull(byId).values());
    nextSearchNanos = now + waiting.size() * SEARCH_GRAIN_NANOS;
    for (Pending pending : waiting) {
      if (now >= pending.deadlineNanos) {
        timeOut(pending);
      } else {
        timer.fireBy(Math.max(pending.deadlineNanos, nextSearchNanos));
      }
    }
  }

  private SendResult offer(Envelope request, Pending pending) {
    Parcel parcel = request.seal(Header.REQUEST, request.priority().stream(false), pending);
    parcel.requestId = pending.id;
    return connection.outbox.offer(parcel);
  }

  /** Counts a new request. Returns why it is refused, if it is. */
  private @Nullable IOException admit() {
    Engine engine = connection.station.engine;
    if (count.incrementAndGet() <= engine.settings.maxPendingRequests) {
      return null;
    }
    count.decrementAndGet();
    engine.sharedCounters.addShared(Counter.REQUESTS_REFUSED, 1);
    return new BackPressureException(
        "Cannot send a request to %s: %d requests are waiting for their replies (maxPendingRequests)"
            .formatted(connection, engine.settings.maxPendingRequests));
  }

  private void undoUnless(SendResult result, Pending pending) {
    if (result != SendResult.ACCEPTED) {
      pending.uncount();
      pending.dropLanding();
    }
  }

  private IOException refusal(SendResult result) {
    String start = "Cannot send a request to " + connection + ": ";
    return result == SendResult.CLOSED
        ? new IOException(start + "it is closed")
        : new BackPressureException(start + "its queue is full");
  }

  private void complete(Pending pending, Runnable completion) {
    if (pending.awaited) {
      completion.run();
    } else {
      connection.delivery.complete(completion);
    }
  }

  private void timeOut(Pending pending) {
    fail(pending, timeoutOf(pending));
  }

  private TimeoutException timeoutOf(Pending pending) {
    long millis = TimeUnit.NANOSECONDS.toMillis(pending.timeoutNanos);
    return new TimeoutException("No reply from " + connection + " in " + millis + " ms");
  }

  /** A request fails once: by the time its message is reported, its session's end has failed it. */
  private void fail(Pending pending, Exception cause) {
    if (forget(pending)) {
      complete(pending, () -> pending.fail(cause));
    }
  }

  private boolean forget(Pending pending) {
    if (pending.forgotten) {
      return false;
    }
    pending.forgotten = true;
    pending.dropLanding();
    if (byId != null) {
      byId.remove(pending.id);
    }
    if (!connection.isOpen()) {
      connection.lifecycle.requestReview();
    }
    return true;
  }
}
