package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.agrona.collections.Long2ObjectHashMap;
import org.cuttle.buffer.Block;
import org.cuttle.frame.Header;
import org.cuttle.frame.Text;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Parcel;
import org.cuttle.session.ReceiveStream;
import org.cuttle.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * A connection's requests that await their replies. Owned by its worker, but for {@link #start}.
 */
final class Requests {

  /** One request. It is its message's tracker. */
  static final class Pending {
    final CompletableFuture<RetainedMessage> reply = new CompletableFuture<>();
    final long id;
    final long timeoutNanos;
    final long deadlineNanos;
    @Nullable Timer timer;

    /** Where the reply's data is to land, with a reference, and how much fits there. */
    @Nullable Block landing;

    int landingBytes;

    Pending(long id, long timeoutNanos, long nowNanos) {
      this.id = id;
      this.timeoutNanos = timeoutNanos;
      this.deadlineNanos = nowNanos + timeoutNanos;
    }

    void dropLanding() {
      Block held = landing;
      landing = null;
      if (held != null) {
        held.release();
      }
    }
  }

  private final Connection connection;
  private final AtomicLong lastId = new AtomicLong();
  private final AtomicInteger count = new AtomicInteger();
  private @Nullable Long2ObjectHashMap<Pending> byId;

  Requests(Connection connection) {
    this.connection = connection;
  }

  CompletableFuture<RetainedMessage> start(
      Envelope request, Duration timeout, @Nullable DataBuffer landing) {
    long timeoutNanos = Settings.nanos(timeout);
    long now = connection.station.engine.clock.nanoTime();
    Pending pending = new Pending(lastId.incrementAndGet(), timeoutNanos, now);
    Parcel parcel = request.seal(Header.REQUEST, request.priority().stream(false), pending);
    parcel.requestId = pending.id;
    parcel.deadlineNanos = Math.min(parcel.deadlineNanos, timeoutNanos);
    Engine engine = connection.station.engine;
    if (count.get() >= engine.settings.maxPendingRequests) {
      engine.sharedCounters.addShared(Counter.REQUESTS_REFUSED, 1);
      return refused(count.get() + " requests are waiting for their replies (maxPendingRequests)");
    }
    if (landing != null) {
      pending.landing = landing.block().retain();
      pending.landingBytes = landing.length();
    }
    SendResult result = SendResult.CLOSED;
    try {
      result = connection.outbox.offer(parcel);
    } finally {
      if (result != SendResult.ACCEPTED) {
        pending.dropLanding();
      }
    }
    return switch (result) {
      case ACCEPTED -> watch(pending);
      case BACK_PRESSURED -> refused("its queue is full");
      case CLOSED ->
          CompletableFuture.failedFuture(
              new IOException("Cannot send a request to " + connection + ": it is closed"));
    };
  }

  int count() {
    return count.get();
  }

  /** The request has reached the worker. */
  void register(Pending pending) {
    if (pending.reply.isDone()) {
      pending.dropLanding();
      return;
    }
    if (byId == null) {
      byId = new Long2ObjectHashMap<>();
    }
    byId.put(pending.id, pending);
    pending.timer = connection.station.worker.newTimer(() -> timeOut(pending));
    pending.timer.fireAt(pending.deadlineNanos);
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
  void onReply(Parcel reply, ReceiveStream stream) {
    Pending pending = byId == null ? null : byId.get(reply.requestId);
    if (pending == null) {
      return;
    }
    if (reply.kind == Header.FAILURE) {
      ByteBuffer text = reply.front.buffer().slice(reply.front.offset(), reply.front.length());
      String reason = Text.inert(UTF_8.decode(text).toString());
      fail(pending, new RequestFailedException(connection + " failed the request: " + reason));
      return;
    }
    forget(pending);
    // A small reply is a copy on the heap, and was asked for: it need not hold the window shut.
    ReceiveStream window = reply.data.block() == null ? null : stream;
    RetainedMessage message =
        new RetainedMessage(new Hold(connection, connection.outbox.epoch(), reply, window));
    connection.delivery.complete(
        () -> {
          if (!pending.reply.complete(message)) {
            message.close();
          }
        });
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
    if (byId != null) {
      for (Pending pending : new ArrayList<>(byId.values())) {
        fail(pending, cause);
      }
    }
  }

  private CompletableFuture<RetainedMessage> watch(Pending pending) {
    count.incrementAndGet();
    var _ =
        pending.reply.whenComplete(
            (_, _) -> {
              count.decrementAndGet();
              if (pending.reply.isCancelled()) {
                connection.station.worker.post(() -> forget(pending));
              }
            });
    return pending.reply;
  }

  private CompletableFuture<RetainedMessage> refused(String why) {
    return CompletableFuture.failedFuture(
        new BackPressureException("Cannot send a request to " + connection + ": " + why));
  }

  private void timeOut(Pending pending) {
    long millis = TimeUnit.NANOSECONDS.toMillis(pending.timeoutNanos);
    fail(pending, new TimeoutException("No reply from " + connection + " in " + millis + " ms"));
  }

  /** A request fails once: by the time its message is reported, its session's end has failed it. */
  private void fail(Pending pending, Exception cause) {
    boolean neverRegistered = pending.timer == null;
    if (forget(pending) || neverRegistered) {
      connection.delivery.complete(() -> pending.reply.completeExceptionally(cause));
    }
  }

  private boolean forget(Pending pending) {
    pending.dropLanding();
    if (pending.timer != null) {
      pending.timer.cancel();
    }
    return byId != null && byId.remove(pending.id) != null;
  }
}
