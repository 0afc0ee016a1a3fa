package org.cuttle.grpc.call;

import static java.util.Objects.requireNonNull;

import com.google.common.util.concurrent.Futures;
import com.google.common.util.concurrent.ListenableFuture;
import io.grpc.Attributes;
import io.grpc.InternalChannelz.SocketStats;
import io.grpc.InternalInstrumented;
import io.grpc.InternalLogId;
import io.grpc.Status;
import io.grpc.internal.KeepAliveManager;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Priority;
import org.cuttle.RetainedMessage;
import org.cuttle.grpc.wire.FrameType;
import org.jspecify.annotations.Nullable;

/**
 * The client's or the server's end of one connection that carries calls. gRPC names this a
 * transport. It keeps the set of open calls, and can be told to close once the last of them has
 * ended. It also runs gRPC's keepalives, and keeps the figures for channelz, gRPC's monitoring
 * service. Any thread may call it.
 */
public abstract class CallTransport implements Dispatcher, InternalInstrumented<SocketStats> {
  /**
   * gRPC keeps its own deadlines. Cuttle needs one too, and this is about the longest that it
   * carries.
   */
  public static final Duration UNLIMITED = Duration.ofDays(200);

  /** How long a peer gets to hear that calls were cancelled, before the connection is dropped. */
  protected static final Duration GOODBYE_TIME = Duration.ofSeconds(1);

  public final TransportSettings settings;
  public final Figures figures = new Figures();
  protected final Timers timers = new Timers();

  final Line line = new Line();
  final Set<Outbound> awaitingMemory = ConcurrentHashMap.newKeySet();

  private final InternalLogId logId;

  private volatile @Nullable Connection connection;
  private volatile @Nullable KeepAliveManager keepAlive;

  // This object's lock guards these.
  private final Set<CallStream> calls = new HashSet<>();
  private boolean closesWhenIdle;
  private boolean takesCalls = true;

  protected CallTransport(TransportSettings settings, String peer) {
    this.settings = settings;
    this.logId = InternalLogId.allocate(getClass(), peer);
  }

  /** Ends every call with this status, and then the connection. */
  public abstract void shutdownNow(Status reason);

  public abstract Attributes getAttributes();

  /** The last call has ended, and no other is to come. It is called once. */
  protected abstract void close();

  /** The first call has begun, or the last has ended. It is called with this object's lock. */
  protected void onActivity(boolean hasCalls) {}

  public final Connection connection() {
    return requireNonNull(connection);
  }

  /** Returns false if the transport takes no more calls. */
  public final synchronized boolean add(CallStream call) {
    if (takesCalls && calls.add(call) && calls.size() == 1) {
      noteActivity(true);
    }
    return takesCalls;
  }

  /** Says that a call needs the connection no longer. It may be called again. */
  public final void remove(CallStream call) {
    synchronized (this) {
      if (!calls.remove(call) || !calls.isEmpty()) {
        return;
      }
      noteActivity(false);
      if (!closesWhenIdle) {
        return;
      }
    }
    closeWhenIdle();
  }

  public final void countClosedCall(Status status) {
    (status.isOk() ? figures.callsSucceeded : figures.callsFailed).increment();
  }

  /** Any word from the peer puts off the next keepalive. */
  public final void onHeard() {
    KeepAliveManager manager = keepAlive;
    if (manager != null) {
      manager.onDataReceived();
    }
  }

  @Override
  public final InternalLogId getLogId() {
    return logId;
  }

  @Override
  public final ListenableFuture<SocketStats> getStats() {
    return Futures.immediateFuture(TransportAttributes.statsOf(getAttributes(), figures.toStats()));
  }

  @Override
  public final void onWritable(Connection writable) {
    line.retry();
    awaitingMemory.forEach(Outbound::wakeWaiters);
  }

  @Override
  public void onClosed(Connection closed) {
    synchronized (this) {
      takesCalls = false;
    }
    timers.cancel();
    KeepAliveManager manager = keepAlive;
    if (manager != null) {
      manager.onTransportTermination();
    }
    onWritable(closed);
  }

  @Override
  public final String toString() {
    return logId.toString();
  }

  protected final boolean isAttached() {
    return connection != null;
  }

  protected final void attach(Connection attached) {
    connection = attached;
  }

  protected final void startKeepAlive() {
    if (settings.keepAliveNanos() != TransportSettings.NEVER) {
      KeepAliveManager manager =
          new KeepAliveManager(
              new Pinger(),
              Timers.SHARED,
              settings.keepAliveNanos(),
              settings.keepAliveTimeoutNanos(),
              settings.keepAliveWithoutCalls());
      synchronized (this) {
        if (takesCalls) {
          keepAlive = manager;
          manager.onTransportStarted();
        }
      }
    }
  }

  /**
   * A keepalive is urgent, so that it passes the calls that wait for memory. But once a session has
   * sent anything urgent, it keeps less of its other data in flight, which slows large streams. So
   * a client's first ping, which no call can hold up, has normal priority.
   */
  protected static Envelope newPing(Priority priority) {
    return new Envelope(FrameType.PING).priority(priority).onBehalfOf(null);
  }

  /** The result says whether the peer speaks gRPC. It fails as the request does. */
  protected final CompletableFuture<Boolean> sendPing(Envelope ping, Duration timeout) {
    return connection()
        .request(ping, timeout)
        .thenApply(
            answer -> {
              try (RetainedMessage pong = answer) {
                onHeard();
                return pong.type() == FrameType.PING;
              }
            });
  }

  /**
   * An answer that is pushed back is not given again. The queue is then full of other messages, and
   * each of those shows the peer that this end is alive.
   */
  protected final void answerPing(Message ping) {
    var _ = ping.reply(new Envelope(FrameType.PING));
  }

  protected final synchronized List<CallStream> calls() {
    return List.copyOf(calls);
  }

  protected final void closeWhenIdle() {
    synchronized (this) {
      closesWhenIdle = true;
      if (!takesCalls || !calls.isEmpty()) {
        return;
      }
      takesCalls = false;
    }
    close();
  }

  /** Ends every call, and closes with no wait for their listeners. */
  protected final void closeNow(Status reason) {
    boolean wasOpen;
    synchronized (this) {
      wasOpen = takesCalls;
      takesCalls = false;
    }
    calls().forEach(call -> call.abort(reason));
    if (wasOpen) {
      close();
    }
  }

  protected void onMessageSent() {
    figures.messagesSent.add();
  }

  final void onMessageReceived() {
    figures.messagesReceived.add();
    onHeard();
  }

  private void noteActivity(boolean hasCalls) {
    KeepAliveManager manager = keepAlive;
    if (manager != null && hasCalls) {
      manager.onTransportActive();
    } else if (manager != null) {
      manager.onTransportIdle();
    }
    onActivity(hasCalls);
  }

  private final class Pinger implements KeepAliveManager.KeepAlivePinger {
    /** A peer that turns the ping down, as a draining one does, is alive too. */
    @Override
    public void ping() {
      figures.keepAlivesSent.increment();
      var _ =
          sendPing(newPing(Priority.URGENT), UNLIMITED)
              .exceptionally(
                  _ -> {
                    onHeard();
                    return false;
                  });
    }

    @Override
    public void onPingTimeout() {
      shutdownNow(
          Status.UNAVAILABLE.withDescription(
              "Keepalive failed. The connection to " + connection() + " is likely gone"));
    }
  }
}
