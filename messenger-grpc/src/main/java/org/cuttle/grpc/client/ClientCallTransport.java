package org.cuttle.grpc.client;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.grpc.Attributes;
import io.grpc.CallOptions;
import io.grpc.ClientStreamTracer;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.internal.ClientStream;
import io.grpc.internal.ClientTransportFactory.ClientTransportOptions;
import io.grpc.internal.ConnectionClientTransport;
import io.grpc.internal.GrpcAttributes;
import io.grpc.internal.GrpcUtil;
import io.grpc.internal.SimpleDisconnectError;
import io.grpc.internal.StatsTraceContext;
import java.io.IOException;
import java.net.NoRouteToHostException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.cuttle.Connection;
import org.cuttle.Message;
import org.cuttle.Priority;
import org.cuttle.grpc.call.CallTransport;
import org.cuttle.grpc.call.Router;
import org.cuttle.grpc.call.SerialTask;
import org.cuttle.grpc.call.Statuses;
import org.cuttle.grpc.call.TransportAttributes;
import org.cuttle.grpc.call.TransportSettings;
import org.cuttle.grpc.wire.FrameType;
import org.jspecify.annotations.Nullable;

/**
 * One of a channel's connections. It is ready once the server has answered a ping. Any thread may
 * call it.
 *
 * <p>When the connection's link breaks, this transport shuts down gracefully. So the channel makes
 * new calls on a new connection, or learns that the server is down, while the calls that are open
 * wait for the session to resume.
 */
final class ClientCallTransport extends CallTransport implements ConnectionClientTransport {
  /** Cuttle bounds the handshake. This bounds the wait for a server that is stuck after it. */
  private static final Duration FIRST_PING_TIME = Duration.ofMinutes(1);

  /** How long open calls wait for a server whose port refuses, or has another process. */
  private static final Duration PATIENCE = Duration.ofSeconds(1);

  private static final int MAX_CAUSES = 16;

  private record Shutdown(Status reason, SimpleDisconnectError error) {}

  final String authority;
  final String userAgent;

  private final Router router;
  private final Supplier<Connection> dial;
  private final Attributes addressAttributes;
  private final Runnable onTooManyPings;
  private final SerialTask reports = new SerialTask(this::report);
  private final AtomicInteger busyCalls = new AtomicInteger();
  private final AtomicReference<@Nullable Shutdown> shutdown = new AtomicReference<>();
  private volatile Attributes attributes = Attributes.EMPTY;
  private volatile boolean answered;
  private volatile boolean ended;

  /** Why this end has given the session up, which says more than the calls' own failures. */
  private volatile @Nullable Status gaveUpFor;

  // Only the reports use these.
  private @Nullable Listener listener;
  private boolean toldReady;
  private boolean toldBusy;
  private boolean toldShutdown;
  private boolean toldEnded;

  ClientCallTransport(
      Router router,
      Supplier<Connection> dial,
      String server,
      ClientTransportOptions options,
      TransportSettings settings,
      Runnable onTooManyPings) {
    super(settings, server);
    this.router = router;
    this.dial = dial;
    this.authority = options.getAuthority();
    this.userAgent = GrpcUtil.getGrpcUserAgent("cuttle", options.getUserAgent());
    this.addressAttributes = options.getEagAttributes();
    this.onTooManyPings = onTooManyPings;
  }

  @Override
  public Runnable start(Listener started) {
    listener = started;
    return this::connect;
  }

  @Override
  public ClientStream newStream(
      MethodDescriptor<?, ?> method,
      Metadata headers,
      CallOptions options,
      ClientStreamTracer[] tracers) {
    return new ClientCallStream(
        this,
        method,
        headers,
        options,
        StatsTraceContext.newClientContext(tracers, attributes, headers));
  }

  @Override
  public void ping(PingCallback callback, Executor executor) {
    long startNanos = System.nanoTime();
    var _ =
        sendPing(newPing(Priority.URGENT), UNLIMITED)
            .whenCompleteAsync(
                (_, failure) -> {
                  if (failure == null) {
                    callback.onSuccess(System.nanoTime() - startNanos);
                  } else {
                    callback.onFailure(statusOfLostCall(failure));
                  }
                },
                executor);
  }

  @Override
  public Attributes getAttributes() {
    return attributes;
  }

  @Override
  public void shutdown(Status reason) {
    shutdown(reason, SimpleDisconnectError.SUBCHANNEL_SHUTDOWN);
  }

  @Override
  public void shutdownNow(Status reason) {
    shutdown(reason);
    closeNow(reason);
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    onHeard();
    if (message.isRequest()) {
      answerPing(message);
      return;
    }
    Status reason = Status.UNAVAILABLE.withDescription(connection + " is closing the connection");
    if (message.type() == FrameType.TOO_MANY_PINGS) {
      onTooManyPings.run();
    }
    shutdown(reason, SimpleDisconnectError.UNKNOWN);
  }

  @Override
  public void onDraining(Connection connection) {
    shutdown(
        Status.UNAVAILABLE.withDescription(connection + " is draining"),
        SimpleDisconnectError.UNKNOWN);
  }

  @Override
  public void onInterrupted(Connection connection, IOException cause) {
    shutdown(Statuses.ofLostCall(cause), SimpleDisconnectError.CONNECTION_RESET);
    long reconnects = connection.reconnects();
    timers.after(PATIENCE, () -> checkResume(cause, reconnects));
  }

  @Override
  public void onReset(Connection connection, IOException cause) {
    giveUp(Statuses.ofLostCall(cause));
  }

  @Override
  public void onRemoteReset(Connection connection) {
    giveUp(
        Status.UNAVAILABLE.withDescription(connection + " has restarted, or has lost the session"));
  }

  @Override
  public void onClosed(Connection connection) {
    super.onClosed(connection);
    shutdown(closedStatus(connection), SimpleDisconnectError.CONNECTION_ABORTED);
    calls().forEach(call -> ((ClientCallStream) call).onConnectionClosed());
    ended = true;
    reports.signal();
  }

  /** A server that has stopped answering must not keep the channel from terminating. */
  @Override
  protected void close() {
    if (!isAttached()) {
      return;
    }
    if (connection().transport().isPresent()) {
      connection().close();
      timers.after(GOODBYE_TIME, connection()::markDown);
    } else {
      connection().markDown();
    }
  }

  /** Counts the calls that keep the channel from going idle. */
  void addBusyCalls(int change) {
    int count = busyCalls.addAndGet(change);
    if (count == 0 || count == change) {
      reports.signal();
    }
  }

  Status reasonForShutdown() {
    Shutdown known = shutdown.get();
    return known == null ? closedStatus(connection()) : known.reason();
  }

  Status statusOfLostCall(Throwable cause) {
    Status known = gaveUpFor;
    return known != null
        ? known
        : Statuses.ofLostCall(
            cause instanceof CompletionException ? requireNonNull(cause.getCause()) : cause);
  }

  private static Status closedStatus(Connection connection) {
    return Status.UNAVAILABLE.withDescription("The connection to " + connection + " has closed");
  }

  private void connect() {
    reports.start();
    try {
      router.connect(
          () -> {
            attach(dial.get());
            return connection();
          },
          this);
    } catch (RuntimeException e) {
      shutdown(Statuses.ofLostCall(e), SimpleDisconnectError.SOCKET_ERROR);
      ended = true;
      reports.signal();
      return;
    }
    if (shutdown.get() != null) {
      connection().markDown();
      return;
    }
    var _ =
        sendPing(newPing(Priority.NORMAL).failFast(), FIRST_PING_TIME)
            .whenComplete(this::onFirstAnswer);
  }

  private void onFirstAnswer(@Nullable Boolean speaksGrpc, @Nullable Throwable failure) {
    if (failure != null) {
      // The channel's user has made no request, so a failed dial is reported on its own.
      Throwable ofPing = requireNonNullElse(failure.getCause(), failure);
      giveUp(statusOfLostCall(ofPing.getCause() instanceof IOException dial ? dial : ofPing));
    } else if (!requireNonNull(speaksGrpc)) {
      giveUp(Status.UNAVAILABLE.withDescription(connection() + " does not speak gRPC over Cuttle"));
    } else {
      startKeepAlive();
      answered = true;
      reports.signal();
    }
  }

  private void shutdown(Status reason, SimpleDisconnectError error) {
    if (shutdown.compareAndSet(null, new Shutdown(reason, error))) {
      reports.signal();
      closeWhenIdle();
    }
  }

  /** Each call then fails by its own fate, so that gRPC tries those again that were never sent. */
  private void giveUp(Status reason) {
    if (gaveUpFor == null) {
      gaveUpFor = reason;
    }
    shutdown(reason, SimpleDisconnectError.SOCKET_ERROR);
    connection().markDown();
  }

  /**
   * Gives the session up if a dial has shown that the server is gone. While dials get no answer at
   * all, it may be the network that is broken, and the calls wait for {@code sessionTimeout}.
   */
  private void checkResume(IOException linkLoss, long reconnects) {
    try {
      if (connection().reconnects() == reconnects) {
        connection().awaitConnected(Duration.ZERO);
      }
    } catch (IOException e) {
      boolean mayComeBack =
          Stream.<Throwable>iterate(e, Objects::nonNull, Throwable::getCause)
              .limit(MAX_CAUSES)
              .anyMatch(
                  cause ->
                      cause == linkLoss
                          || cause instanceof SocketTimeoutException
                          || cause instanceof NoRouteToHostException);
      if (mayComeBack) {
        timers.after(PATIENCE, () -> checkResume(linkLoss, reconnects));
      } else {
        giveUp(Statuses.ofLostCall(e));
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** Tells the channel of each change once, in the order that it expects. */
  private void report() {
    Listener channel = requireNonNull(listener);
    boolean hasEnded = ended;
    if (answered && !toldReady && shutdown.get() == null) {
      toldReady = true;
      reportReady(channel);
    }
    if (!toldEnded && toldBusy != busyCalls.get() > 0) {
      toldBusy = !toldBusy;
      channel.transportInUse(toldBusy);
    }
    Shutdown known = shutdown.get();
    if (known != null && !toldShutdown) {
      toldShutdown = true;
      channel.transportShutdown(known.reason(), known.error());
    }
    if (hasEnded && !toldEnded) {
      toldEnded = true;
      channel.transportTerminated();
    }
  }

  private void reportReady(Listener channel) {
    try {
      attributes =
          channel.filterTransport(
              TransportAttributes.of(connection())
                  .set(GrpcAttributes.ATTR_CLIENT_EAG_ATTRS, addressAttributes)
                  .build());
    } catch (RuntimeException e) {
      giveUp(Status.UNAVAILABLE.withDescription("A transport filter has thrown").withCause(e));
      return;
    }
    channel.transportReady();
  }
}
