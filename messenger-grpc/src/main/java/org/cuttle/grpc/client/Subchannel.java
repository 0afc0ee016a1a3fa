package org.cuttle.grpc.client;

import static io.grpc.ConnectivityState.CONNECTING;
import static io.grpc.ConnectivityState.IDLE;
import static io.grpc.ConnectivityState.READY;
import static io.grpc.ConnectivityState.SHUTDOWN;
import static io.grpc.ConnectivityState.TRANSIENT_FAILURE;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.grpc.ConnectivityState;
import io.grpc.Status;
import java.io.IOException;
import java.net.ConnectException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Message;
import org.cuttle.grpc.call.MessengerLease;
import org.cuttle.grpc.call.SerialTask;
import org.cuttle.grpc.call.SharedThreads;
import org.cuttle.grpc.call.Statuses;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a connection to a channel's address, and holds calls while there is none or it has no room.
 * Cuttle redials a broken link by itself, so this dials only when a whole connection has ended. Any
 * thread may call it. It calls no exchange with its lock held.
 */
final class Subchannel {
  private static final long REDIAL_MILLIS = 1000;

  /** A call that waits counts as its request and this much more. */
  private static final long CALL_BYTES = 4096;

  private static final long MAX_WAITING_BYTES = 1L << 30;

  private final MessengerLease lease;
  private final Address address;
  private final Runnable onClosed;
  private final SerialTask serveWaiting =
      new SerialTask(Runnable::run, this::serveWaiting, _ -> {});

  /** With what each counts as. */
  private final LinkedHashMap<Exchange, Long> waiting = new LinkedHashMap<>();

  private final List<Runnable> watchers = new ArrayList<>();
  private long waitingBytes;
  private ConnectivityState state = IDLE;
  private Status failure = Status.UNAVAILABLE;
  private @Nullable ChannelConnection current;
  private int openConnections;
  private boolean interrupted;
  private boolean showsShutdown;
  private boolean closed;
  private boolean messengerHasClosed;

  /** The current connection, while it has a link and no call waits. Calls then take no lock. */
  private volatile @Nullable ChannelConnection clear;

  Subchannel(MessengerLease lease, Address address, Runnable onClosed) {
    this.lease = lease;
    this.address = address;
    this.onClosed = onClosed;
  }

  /** Begins an exchange, now or later, or fails it. */
  void route(Exchange exchange) {
    ChannelConnection connection = clear;
    if (connection != null && exchange.begin(connection)) {
      return;
    }
    if (hold(exchange, CALL_BYTES + exchange.requestBytes())) {
      serveWaiting.signal();
    } else {
      exchange.fail(
          Status.RESOURCE_EXHAUSTED.withDescription(
              "1 GiB of calls are waiting to be sent to " + address));
    }
  }

  /** An exchange has ended, which may have made room for another. */
  void onEnded(Exchange exchange) {
    if (clear == null) {
      synchronized (this) {
        release(exchange);
        dropIfNothingToResume();
      }
      serveWaiting.signal();
    }
  }

  /**
   * The server takes no more calls on this connection. If that has happened to the call before, it
   * takes none at all for now.
   */
  void onRefused(ChannelConnection connection, Status cause, boolean again) {
    synchronized (this) {
      if (connection == current) {
        drop();
        if (again) {
          backOff(cause);
        } else {
          dialIfWanted();
        }
      }
    }
    serveWaiting.signal();
  }

  ConnectivityState state(boolean connect) {
    ConnectivityState before;
    synchronized (this) {
      before = showsShutdown ? SHUTDOWN : state;
      if (connect && before == IDLE) {
        dial();
      }
    }
    return before;
  }

  synchronized void watch(ConnectivityState source, Runnable callback) {
    if (source == state(false)) {
      watchers.add(callback);
    } else {
      SharedThreads.CALLBACKS.execute(callback);
    }
  }

  synchronized void redial() {
    if (state == TRANSIENT_FAILURE && current == null) {
      dial();
    }
  }

  synchronized void enterIdle() {
    drop();
    dialIfWanted();
  }

  /** From now on the state reads as SHUTDOWN, though the calls that have begun go on. */
  synchronized void showShutdown() {
    tellWatchers();
    showsShutdown = true;
  }

  synchronized void close() {
    if (!closed) {
      closed = true;
      drop();
      if (openConnections == 0) {
        onClosed.run();
      }
    }
  }

  private synchronized boolean hold(Exchange exchange, long bytes) {
    if (waitingBytes + bytes > MAX_WAITING_BYTES && !waiting.isEmpty()) {
      return false;
    }
    // An exchange that ends reads these two in the other order, so one of us removes it.
    clear = null;
    if (!exchange.hasEnded()) {
      waiting.put(exchange, bytes);
      waitingBytes += bytes;
      if (state == IDLE) {
        dial();
      }
    }
    return true;
  }

  private void release(Exchange exchange) {
    Long bytes = waiting.remove(exchange);
    waitingBytes -= bytes == null ? 0 : bytes;
  }

  /** An exchange leaves the queue before it begins, since beginning may route it again. */
  private void serveWaiting() {
    failThoseThatDoNotWait();
    while (true) {
      ChannelConnection connection;
      Map.Entry<Exchange, Long> first;
      synchronized (this) {
        connection = state == READY ? current : null;
        if (connection == null || waiting.isEmpty()) {
          clear = connection;
          return;
        }
        first = requireNonNull(waiting.firstEntry());
        release(first.getKey());
      }
      if (!first.getKey().begin(connection) && putBack(first.getKey(), first.getValue())) {
        return;
      }
    }
  }

  private synchronized boolean putBack(Exchange exchange, long bytes) {
    if (exchange.hasEnded()) {
      return false;
    }
    waiting.putFirst(exchange, bytes);
    waitingBytes += bytes;
    return true;
  }

  private void failThoseThatDoNotWait() {
    List<Exchange> failed;
    Status cause;
    synchronized (this) {
      if (state != TRANSIENT_FAILURE) {
        return;
      }
      cause = failure;
      failed =
          waiting.keySet().stream()
              .filter(each -> messengerHasClosed || !each.waitsForReady())
              .toList();
      failed.forEach(this::release);
    }
    failed.forEach(each -> each.fail(cause));
  }

  /** As in gRPC, a channel that has failed stays so until it is ready again. */
  private void dial() {
    if (closed) {
      return;
    }
    try {
      current =
          new ChannelConnection(lease.router().connect(lease.messenger(), address, new Events()));
      openConnections++;
      setState(state == TRANSIENT_FAILURE ? state : CONNECTING);
    } catch (IllegalArgumentException e) {
      backOff(Statuses.ofLostCall(e));
    } catch (IllegalStateException e) {
      messengerHasClosed = true;
      failure = Statuses.ofLostCall(e);
      setState(TRANSIENT_FAILURE);
      SharedThreads.CALLBACKS.execute(serveWaiting::signal);
    }
  }

  private void dialIfWanted() {
    setState(IDLE);
    if (!waiting.isEmpty()) {
      dial();
    }
  }

  private void backOff(Status cause) {
    failure = cause;
    setState(TRANSIENT_FAILURE);
    if (!closed) {
      var _ = SharedThreads.TIMER.schedule(this::redial, REDIAL_MILLIS, MILLISECONDS);
    }
  }

  /**
   * A new dial soon shows whether the server has gone, where waiting for a resume would take the
   * whole session time-out.
   */
  private void dropIfNothingToResume() {
    if (interrupted && current != null && !current.hasCalls()) {
      enterIdle();
    }
  }

  private void drop() {
    interrupted = false;
    clear = null;
    if (current != null) {
      current.retire();
      current = null;
    }
  }

  private void setState(ConnectivityState next) {
    if (next != state) {
      state = next;
      clear = null;
      tellWatchers();
    }
  }

  private void tellWatchers() {
    if (!showsShutdown) {
      watchers.forEach(SharedThreads.CALLBACKS::execute);
      watchers.clear();
    }
  }

  private final class Events implements Dispatcher {
    /**
     * Why its connection has failed, unless that has since connected. The subchannel's lock guards
     * it.
     */
    private @Nullable Status trouble;

    /** The router gives messages to others. */
    @Override
    public void onMessage(Connection connection, Message message) {}

    @Override
    public void onConnected(Connection connection) {
      ifCurrent(
          connection,
          () -> {
            trouble = null;
            interrupted = false;
            setState(READY);
          });
    }

    @Override
    public void onResumed(Connection connection) {
      onConnected(connection);
    }

    @Override
    public void onInterrupted(Connection connection, IOException cause) {
      ifCurrent(
          connection,
          () -> {
            interrupted = true;
            setState(CONNECTING);
            dropIfNothingToResume();
          });
    }

    /**
     * A link that broke during its handshake is dialled again, and that gets a moment before any
     * call fails.
     */
    @Override
    public void onRefused(Connection connection, IOException cause) {
      ifCurrent(
          connection,
          () -> trouble = Status.UNAVAILABLE.withDescription(cause.getMessage()).withCause(cause));
      if (cause instanceof ConnectException || cause.getCause() instanceof ConnectException) {
        showTrouble(connection);
      } else {
        var _ =
            SharedThreads.TIMER.schedule(
                () -> showTrouble(connection), REDIAL_MILLIS, MILLISECONDS);
      }
    }

    @Override
    public void onReset(Connection connection, IOException cause) {
      onRefused(connection, cause);
    }

    @Override
    public void onWritable(Connection connection) {
      serveWaiting.signal();
    }

    @Override
    public void onClosed(Connection connection) {
      ifCurrent(
          connection,
          () -> {
            drop();
            if (trouble != null) {
              backOff(trouble);
            } else {
              dialIfWanted();
            }
          });
      synchronized (Subchannel.this) {
        if (--openConnections == 0 && closed) {
          onClosed.run();
        }
      }
    }

    private void showTrouble(Connection connection) {
      ifCurrent(
          connection,
          () -> {
            if (trouble != null) {
              failure = trouble;
              setState(TRANSIENT_FAILURE);
            }
          });
    }

    private void ifCurrent(Connection connection, Runnable change) {
      synchronized (Subchannel.this) {
        if (current != null && current.connection == connection) {
          change.run();
        }
      }
      serveWaiting.signal();
    }
  }
}
