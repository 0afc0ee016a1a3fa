package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.SocketTimeoutException;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Session;
import org.cuttle.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * Takes memory back from one connection's messages that have stopped arriving, when others need it.
 */
final class BulkWatch {
  private static final long TICK_NANOS = 500_000_000;

  private final Connection connection;
  private final Station station;
  private final Timer timer;
  private @Nullable Session session;
  private long partialBytes;
  private long parkedSerial;
  private long progressSeen;

  BulkWatch(Connection connection) {
    this.connection = connection;
    this.station = connection.station;
    this.timer = station.worker.newTimer(this::tick);
  }

  /** Keeps an eye on {@code session} for as long as it has a reservation. */
  void watch(Session session) {
    this.session = session;
    if (session.hasReservation()) {
      timer.fireBy(station.worker.nowNanos() + TICK_NANOS);
    }
  }

  void afterRead(Session session, int parkedBytes) {
    if (account(session, parkedBytes) > 0) {
      station.partials.enforce(connection);
    }
  }

  /** Notes what is held outside the bulk budget, and returns how much that has grown. */
  long account(Session session, int parkedBytes) {
    long change = session.partialBytes() + parkedBytes - partialBytes;
    if (partialBytes + change > 0
        && (partialBytes == 0 || progressSeen != connection.delivery.progress())) {
      this.session = session;
      parkedSerial = station.workspace.nextSerial();
      progressSeen = connection.delivery.progress();
    }
    partialBytes += change;
    station.partials.add(change);
    return change;
  }

  boolean holdsPartial() {
    return partialBytes > 0;
  }

  /** Finishing other messages does not make a stalled one any younger. */
  long oldestPartial() {
    return Math.min(parkedSerial, requireNonNull(session).oldestPartial());
  }

  /**
   * A lossless peer sends the data again when it resumes. Fronts can go only with their session.
   */
  void evict() {
    Session held = requireNonNull(session);
    Lifecycle lifecycle = connection.lifecycle;
    long before = partialBytes;
    String cause = "its half-received message was the oldest when partialMemory was used up";
    connection.counters.add(Counter.PARTIALS_DROPPED, 1);
    lifecycle.failLink(new IOException(cause));
    if (!lifecycle.isGreeting()) {
      held.dropPartialData();
      account(held, 0);
    }
    if (partialBytes == before) {
      lifecycle.reset(new IOException("Gave up on " + connection + ": " + cause));
    }
  }

  private void tick() {
    Session watched = requireNonNull(session);
    Lifecycle lifecycle = connection.lifecycle;
    long stalledNanos = watched.countStalledTicks() * TICK_NANOS;
    if (stalledNanos > 0 && station.engine.bulk.isContended()) {
      if (stalledNanos >= station.engine.settings.silenceNanos) {
        lifecycle.failLink(new SocketTimeoutException("it has stalled inside a large message"));
      }
      // Once this end has sent a SYNC, the positions in it must stand.
      if (!lifecycle.isLinked() && !lifecycle.isGreeting()) {
        watched.dropReservations();
      }
    }
    watch(watched);
  }
}
