package org.cuttle.grpc.server;

import static java.lang.System.Logger.Level.ERROR;
import static java.util.Objects.requireNonNull;

import io.grpc.Attributes;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.internal.KeepAliveEnforcer;
import io.grpc.internal.ServerTransport;
import io.grpc.internal.ServerTransportListener;
import io.grpc.internal.StatsTraceContext;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.MessageStream;
import org.cuttle.Priority;
import org.cuttle.Replier;
import org.cuttle.grpc.call.CallTransport;
import org.cuttle.grpc.call.Handoff;
import org.cuttle.grpc.call.Inbound;
import org.cuttle.grpc.call.Timers;
import org.cuttle.grpc.call.TransportAttributes;
import org.cuttle.grpc.call.TransportSettings;
import org.cuttle.grpc.wire.FrameType;
import org.cuttle.grpc.wire.Part.Headers;
import org.cuttle.metrics.Logs;
import org.jspecify.annotations.Nullable;

/**
 * A server's end of one client's connection. To shut down gracefully it asks the client to go away,
 * and serves the calls that were already on their way. The client then closes after its last call.
 * Any thread may call it.
 */
final class ServerCallTransport extends CallTransport implements ServerTransport {
  private static final System.Logger LOG = Logs.logger("org.cuttle.grpc.CuttleServerBuilder");

  /**
   * How long a client gets to go away when it is asked, or to come back when its link has been
   * closed. A client whose process has died does neither.
   */
  private static final Duration PATIENCE = Duration.ofSeconds(10);

  /** Connections that began together must not all end together. */
  private static final double AGE_JITTER = 0.1;

  private static final Status EXECUTOR_FULL =
      Status.RESOURCE_EXHAUSTED.withDescription("The server's executor refused the call");

  private final Listening server;
  private final ServerSettings limits;
  private final AtomicBoolean goingAway = new AtomicBoolean();

  /** Its own lock guards it. */
  private final @Nullable KeepAliveEnforcer pingLimits;

  private volatile Attributes attributes;
  private volatile @Nullable ServerTransportListener listener;
  private volatile boolean greeted;

  /** When the last call ended, or null while there is one. This object's lock guards it. */
  private @Nullable Long idleSinceNanos = System.nanoTime();

  ServerCallTransport(Listening server, Connection connection, ServerSettings limits) {
    super(limits.transport(), connection.toString());
    this.server = server;
    this.limits = limits;
    this.pingLimits = limits.pingLimits() == null ? null : limits.pingLimits().get();
    this.attributes = TransportAttributes.of(connection).build();
    attach(connection);
  }

  void start(ServerTransportListener started) {
    listener = started;
    try {
      attributes = started.transportReady(attributes);
    } catch (RuntimeException e) {
      LOG.log(ERROR, "A transport filter has thrown for " + connection(), e);
      shutdownNow(Status.UNAVAILABLE);
      return;
    }
    startKeepAlive();
    if (limits.maxIdleNanos() != TransportSettings.NEVER) {
      checkIdle();
    }
    if (limits.maxAgeNanos() != TransportSettings.NEVER) {
      double factor = 1 + ThreadLocalRandom.current().nextDouble(-AGE_JITTER, AGE_JITTER);
      timers.after(Duration.ofNanos((long) (factor * limits.maxAgeNanos())), this::retire);
    }
  }

  @Override
  public Attributes getAttributes() {
    return attributes;
  }

  @Override
  public ScheduledExecutorService getScheduledExecutorService() {
    return Timers.SHARED;
  }

  @Override
  public void shutdown() {
    goAway(FrameType.GO_AWAY);
    if (!server.canResume() && connection().transport().isEmpty()) {
      connection().markDown();
    }
  }

  @Override
  public void shutdownNow(Status reason) {
    shutdown();
    closeNow(reason);
    timers.after(GOODBYE_TIME, connection()::markDown);
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    onHeard();
    if (!message.isRequest()) {
      return;
    }
    if (message.type() != FrameType.PING) {
      serve(message);
    } else if (admitsPing()) {
      answerPing(message);
    } else {
      goAway(FrameType.TOO_MANY_PINGS);
      shutdownNow(
          Status.RESOURCE_EXHAUSTED.withDescription(
              "too_many_pings: the client pings more often than permitKeepAliveTime allows"));
    }
  }

  /** A client that has only fallen silent may be paused, and keeps its calls for longer. */
  @Override
  public void onInterrupted(Connection connection, IOException cause) {
    if (!server.canResume()) {
      connection.markDown();
    } else if (!(cause.getCause() instanceof SocketTimeoutException)) {
      long reconnects = connection.reconnects();
      timers.after(
          PATIENCE,
          () -> {
            if (connection.reconnects() == reconnects && connection.transport().isEmpty()) {
              connection.markDown();
            }
          });
    }
  }

  @Override
  public void onClosed(Connection connection) {
    super.onClosed(connection);
    closeNow(Status.CANCELLED.withDescription("The connection to " + connection + " has closed"));
    try {
      requireNonNull(listener).transportTerminated();
    } finally {
      server.onTerminated();
    }
  }

  @Override
  protected void close() {
    connection().close();
  }

  @Override
  protected void onActivity(boolean hasCalls) {
    if (limits.maxIdleNanos() != TransportSettings.NEVER) {
      idleSinceNanos = hasCalls ? null : System.nanoTime();
    }
    if (pingLimits != null) {
      synchronized (pingLimits) {
        if (hasCalls) {
          pingLimits.onTransportActive();
        } else {
          pingLimits.onTransportIdle();
        }
      }
    }
  }

  @Override
  protected void onMessageSent() {
    super.onMessageSent();
    if (pingLimits != null) {
      synchronized (pingLimits) {
        pingLimits.resetCounters();
      }
    }
  }

  @Nullable Handoff handoff() {
    return limits.handoff();
  }

  private void serve(Message request) {
    Replier replier = request.replier();
    // Taking the replier fails and cancels a call that is over maxPendingRequests. The client may
    // try such a call again, so its method must not run.
    if (replier.isCancelled()) {
      return;
    }
    MessageStream stream = request.isStream() ? request.stream() : null;
    Inbound inbound = new Inbound(settings.maxMetadataBytes(), Status.OK);
    Headers headers;
    StatsTraceContext tracers;
    try {
      inbound.begin(request.retain(), stream);
      if (!(inbound.next(false) instanceof Headers first)) {
        throw Status.INTERNAL.withDescription("The call has no headers").asRuntimeException();
      }
      headers = first;
      tracers =
          StatsTraceContext.newServerContext(server.tracers, first.method(), first.metadata());
    } catch (RuntimeException e) {
      inbound.discard();
      ServerCallStream.cancel(replier, statusOf(e));
      return;
    }
    ServerCallStream call =
        new ServerCallStream(this, replier, stream, inbound, headers.authority(), tracers);
    if (!add(call)) {
      inbound.discard();
      replier.fail(FrameType.REFUSED, "its gRPC server is shutting down");
      tracers.streamClosed(Status.UNAVAILABLE);
      return;
    }
    figures.callsServed.add();
    Handoff handoff = limits.handoff();
    if (handoff == null) {
      begin(call, headers);
    } else {
      handoff.batch(() -> begin(call, headers), _ -> call.abort(EXECUTOR_FULL));
    }
  }

  private void begin(ServerCallStream call, Headers headers) {
    call.prepare();
    try {
      requireNonNull(listener).streamCreated(call, headers.method(), headers.metadata());
    } catch (RuntimeException | Error e) {
      call.abort(statusOf(e));
    }
    call.start();
  }

  /**
   * Returns the status of a call that could not begin. A malformed call throws its own status.
   * Anything else has come from a tracer or an executor, and is logged.
   */
  private Status statusOf(Throwable thrown) {
    if (thrown instanceof StatusRuntimeException known && !known.getStatus().isOk()) {
      return known.getStatus();
    }
    LOG.log(ERROR, "Cannot begin a call from " + connection(), thrown);
    return Status.INTERNAL.withDescription("The server cannot begin the call").withCause(thrown);
  }

  /** The ping with which a client opens is not a keepalive. */
  private boolean admitsPing() {
    if (pingLimits == null || !greeted) {
      greeted = true;
      return true;
    }
    synchronized (pingLimits) {
      return pingLimits.pingAcceptable();
    }
  }

  private void goAway(int type) {
    if (!goingAway.getAndSet(true)) {
      var _ = connection().send(new Envelope(type).priority(Priority.URGENT));
      timers.after(PATIENCE, this::closeWhenIdle);
    }
  }

  private void retire() {
    shutdown();
    if (limits.graceNanos() != TransportSettings.NEVER) {
      timers.after(
          Duration.ofNanos(limits.graceNanos()),
          () ->
              shutdownNow(
                  Status.UNAVAILABLE.withDescription(
                      "The connection has passed maxConnectionAge and its grace")));
    }
  }

  private void checkIdle() {
    long leftNanos = limits.maxIdleNanos();
    synchronized (this) {
      leftNanos -= idleSinceNanos == null ? 0 : System.nanoTime() - idleSinceNanos;
    }
    if (leftNanos <= 0) {
      shutdown();
    } else {
      timers.after(Duration.ofNanos(leftNanos), this::checkIdle);
    }
  }
}
