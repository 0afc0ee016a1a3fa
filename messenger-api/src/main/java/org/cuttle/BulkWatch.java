package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.net.SocketTimeoutException;
import org.cuttle.session.Session;
import org.cuttle.worker.Timer;
import org.jspecify.annotations.Nullable;

/** Takes the bulk budget back from messages that have stopped arriving, when others are waiting. */
final class BulkWatch {
  private static final long TICK_NANOS = 500_000_000;

  private final Connection connection;
  private final Station station;
  private final Timer timer;
  private @Nullable Session session;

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
