package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import java.util.function.Supplier;
import org.cuttle.ReplyHandler;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.call.NeverSent;
import org.cuttle.internal.call.StreamEnd;
import org.cuttle.internal.call.StreamHost;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Watchdog;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Streams;
import org.cuttle.internal.worker.Handling;
import org.jspecify.annotations.Nullable;

/** Starts a connection's requests, on the caller's thread. Any thread may call it. */
public final class RequestSender {
  /** The caller's end of a stream, and what cancels its call. */
  public record Opened(StreamEnd stream, Runnable cancel) {}

  private final MessengerContext messenger;
  private final StreamHost streams;
  private final ConnectionStatus status;
  private final Requests requests;
  private final Outbox outbox;
  private final CallOutput output;
  private final MessageHandles handles;
  private final Function<String, IOException> backPressure;

  RequestSender(
      MessengerContext messenger,
      ConnectionStatus status,
      Requests requests,
      Outbox outbox,
      CallOutput output,
      MessageHandles handles,
      StreamHost streams) {
    this.streams = streams;
    this.output = output;
    this.handles = handles;
    this.backPressure = handles.backPressure();
    this.messenger = messenger;
    this.status = status;
    this.requests = requests;
    this.outbox = outbox;
  }

  /**
   * Sends a request whose tracker is its {@link ReplyHandler}. It is counted only once the worker
   * has it.
   */
  public SendResult send(MessageDescriptor message, long timeoutNanos) {
    if (message.stream == Streams.TOO_DEEP) {
      throw new IllegalStateException(tooDeep());
    }
    if (requests.count() >= messenger.settings().maxPendingRequests) {
      requests.onLimitReached();
      return SendResult.BACK_PRESSURED;
    }
    message.mayWait = false;
    message.replyTimeoutNanos = timeoutNanos;
    message.replyDeadlineNanos = messenger.clock().nanoTime() + timeoutNanos;
    return outbox.offer(message);
  }

  /** Sends a request. Its reply's data lands in {@code destination}, if there is one. */
  public CompletableFuture<RetainedMessage> start(
      MessageDescriptor message,
      long timeoutNanos,
      @Nullable Block destination,
      int destinationBytes) {
    try {
      PendingRequest request = newRequest(message.stream, timeoutNanos, false);
      return offerOnce(message, request, destination, destinationBytes);
    } catch (IOException refusal) {
      return CompletableFuture.failedFuture(refusal);
    }
  }

  /** Sends a request and waits for its reply. The message is asked for anew at each try. */
  public RetainedMessage sendAndWait(
      int stream, Supplier<MessageDescriptor> message, long timeoutNanos)
      throws IOException, TimeoutException, InterruptedException {
    PendingRequest request = newRequest(stream, timeoutNanos, true);
    request.awaitBy(Thread.currentThread());
    ReplyFuture future = offerWithin(stream, message, request);
    Handling.beforeWait();
    try {
      return await(request, future);
    } catch (InterruptedException e) {
      if (!future.cancel(false) && !future.isCompletedExceptionally()) {
        future.join().close();
      }
      throw e;
    } catch (ExecutionException e) {
      if (e.getCause() instanceof TimeoutException late) {
        throw late;
      }
      throw (IOException) requireNonNull(e.getCause());
    } finally {
      Handling.afterWait();
    }
  }

  /** Sends a request that opens a stream. */
  public Opened open(MessageDescriptor message, long timeoutNanos) {
    NewStream made = new NewStream(message.stream);
    try {
      return opened(made.end, offerOnce(message, made.request(timeoutNanos), null, 0));
    } catch (IOException refusal) {
      return opened(made.end, CompletableFuture.failedFuture(refusal));
    }
  }

  /** As {@link #open}, waiting for room. The message is asked for anew at each try. */
  public Opened openWithin(int stream, Supplier<MessageDescriptor> message, long timeoutNanos)
      throws InterruptedException {
    NewStream made = new NewStream(stream);
    try {
      return opened(made.end, offerWithin(stream, message, made.request(timeoutNanos)));
    } catch (IOException refusal) {
      return opened(made.end, CompletableFuture.failedFuture(refusal));
    }
  }

  public int pendingCount() {
    return requests.count();
  }

  /** Only closing a stream cancels its future, and that has ended the stream already. */
  private static Opened opened(StreamEnd stream, CompletableFuture<RetainedMessage> outcome) {
    var _ = outcome.whenComplete((_, failure) -> stream.end((Exception) failure));
    return new Opened(stream, () -> outcome.cancel(false));
  }

  private ReplyFuture offerOnce(
      MessageDescriptor message,
      PendingRequest request,
      @Nullable Block destination,
      int destinationBytes)
      throws IOException {
    SendResult result = SendResult.CLOSED;
    try {
      if (destination != null) {
        request.setDestination(destination, destinationBytes);
      }
      result = offer(message, request, false);
    } finally {
      undoUnless(result, request);
    }
    return checkAccepted(result, message.stream, request);
  }

  private ReplyFuture offerWithin(
      int stream, Supplier<MessageDescriptor> message, PendingRequest request)
      throws IOException, InterruptedException {
    SendResult result = SendResult.CLOSED;
    try {
      result =
          outbox.offerWithin(
              stream, request.timeoutNanos, () -> offer(message.get(), request, true));
    } finally {
      undoUnless(result, request);
    }
    return checkAccepted(result, stream, request);
  }

  private String tooDeep() {
    return "Cannot send a request to %s: its chain of calls is too deep. A chain may have a depth of %d. If this request is not made on behalf of another, use Envelope.onBehalfOf(null)."
        .formatted(status, Streams.MAX_DEPTH);
  }

  private PendingRequest newRequest(int stream, long timeoutNanos, boolean awaited)
      throws IOException {
    if (stream == Streams.TOO_DEEP) {
      throw NeverSent.mark(new IOException(tooDeep()));
    }
    IOException refusal = status.isOpen() ? requests.refusal() : null;
    if (refusal != null) {
      throw refusal;
    }
    PendingRequest request =
        new PendingRequest()
            .reset(requests, timeoutNanos, messenger.clock().nanoTime() + timeoutNanos);
    request.future = new ReplyFuture(request, messenger.workers(), awaited);
    int most = messenger.settings().maxPendingRequests;
    if (request.count() > most) {
      request.uncount();
      requests.onLimitReached();
      throw backPressure.apply(
          "Cannot send a request to %s: %d requests are waiting for their replies (maxPendingRequests)"
              .formatted(status, most));
    }
    return request;
  }

  private SendResult offer(MessageDescriptor message, PendingRequest request, boolean mayWait) {
    message.mayWait = mayWait;
    message.tracker = request;

    try {
      return outbox.offer(message);
    } finally {
      message.tracker = null; // An envelope that is kept must not keep the reply reachable.
    }
  }

  /** The caller keeps the time itself, since a callback may be holding the worker up. */
  private RetainedMessage await(PendingRequest request, ReplyFuture future)
      throws InterruptedException, ExecutionException {
    if (Thread.currentThread().isVirtual()
        && request.deadlineNanos - messenger.clock().nanoTime() > 4 * Watchdog.TICK_NANOS) {
      messenger.watchdog().await(requireNonNull(future.wait));
    }
    try {
      return future.get(request.deadlineNanos - messenger.clock().nanoTime(), TimeUnit.NANOSECONDS);
    } catch (TimeoutException e) {
      future.timeOut();
      return future.get();
    }
  }

  private ReplyFuture checkAccepted(SendResult result, int stream, PendingRequest request)
      throws IOException {
    return switch (result) {
      case ACCEPTED -> requireNonNull(request.future);
      case CLOSED ->
          throw NeverSent.mark(
              status.explain(
                  "Cannot send a request to " + status + ": it is closed", IOException::new));
      case BACK_PRESSURED ->
          throw status.explain(
              "Cannot send a request to " + status + ": " + outbox.describeRefusal(stream),
              backPressure);
    };
  }

  private static void undoUnless(SendResult result, PendingRequest request) {
    if (result != SendResult.ACCEPTED) {
      request.uncount();
      request.dropDestination();
    }
  }

  /**
   * The caller's end of a stream. It is made even if its request is refused, so that it can fail.
   */
  private final class NewStream {
    private final int stream;
    private final UnreadMessages unread = new UnreadMessages(messenger.allocator(), handles);
    private CallOutput.@Nullable Route route;
    final StreamEnd end;

    NewStream(int stream) {
      this.stream = stream;
      int usable = Math.max(0, stream);
      this.end =
          new StreamEnd(
              streams,
              Streams.depthOf(usable),
              wake -> route = output.routeOf(usable, wake),
              unread);
    }

    PendingRequest request(long timeoutNanos) throws IOException {
      PendingRequest request = newRequest(stream, timeoutNanos, true);
      request.stream = end;

      return request;
    }
  }
}
