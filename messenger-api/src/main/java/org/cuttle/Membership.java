package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.frame.Checksum;
import org.cuttle.frame.DatagramHeader;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Endpoint;
import org.cuttle.worker.Signal;
import org.cuttle.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * A messenger's place in one group. It keeps an endpoint, and makes a new one when what that had
 * resolved no longer holds. Owned by its worker, but for the requests.
 */
final class Membership implements Endpoint.Handler {
  private static final long TICK_NANOS = 1_000_000_000;

  /** While others are being heard the path evidently works, and is looked at only this often. */
  private static final int TICKS_BETWEEN_CHECKS = 30;

  final Station station;
  final Address address;
  final int number;
  final long id;
  final Checksum checksum = new Checksum();
  final Reception reception;
  final Flow toAll;
  final CompletableFuture<Boolean> firstJoin = new CompletableFuture<>();

  /** Datagrams in the worker's ring. */
  final AtomicInteger onTheirWay = new AtomicInteger();

  volatile int maxDataBytes;

  /** Counts the endpoints that it has had, so that other members know to find it anew. */
  int incarnation;

  long sentDirectly;

  private final String scheme;
  private final InetSocketAddress group;
  private final Timer timer;
  private final Signal review;
  private @Nullable Endpoint endpoint;
  private @Nullable LocalPath path;
  private @Nullable IOException sendFailure;
  private boolean joined;
  private int ticks;
  private volatile boolean ended;

  @SuppressWarnings("NullAway") // The parts read only the fields that are set before them.
  Membership(Station station, Address address, String scheme, InetSocketAddress group) {
    this.station = station;
    this.address = address;
    this.scheme = scheme;
    this.group = group;
    this.number = DatagramHeader.groupNumber(station.engine.settings.cluster, group);
    this.id = station.engine.newToken().low();
    this.timer = station.worker.newTimer(this::tick);
    this.review = station.worker.newSignal(this::review);
    this.toAll = new Flow(this, null);
    this.reception = new Reception(this);
  }

  boolean hasEnded() {
    return ended;
  }

  /** Leaves once the datagrams that were accepted have gone. Any thread may call it. */
  void requestEnd() {
    ended = true;
    review.raise();
  }

  /** A datagram is no longer on its way. Any thread may call it. */
  void onSettled() {
    if (onTheirWay.decrementAndGet() == 0 && ended) {
      review.raise();
    }
  }

  void start() {
    if (!ended) {
      station.add(this);
      tick();
    }
  }

  @Nullable Endpoint joinedEndpoint() {
    return joined ? endpoint : null;
  }

  /** The endpoint may be in the middle of delivering, so it is replaced later. */
  void onSendFailed(IOException cause) {
    sendFailure = cause;
    review.raise();
  }

  @Override
  public void onJoined(int maxDatagramBytes) {
    joined = true;
    maxDataBytes = maxDatagramBytes - DatagramHeader.BYTES;
    if (!firstJoin.complete(true)) {
      station.counters.add(Counter.GROUP_REJOINS, 1);
    }
  }

  @Override
  public void onDatagram(ByteBuffer buffer, int offset, int length) {
    reception.onDatagram(requireNonNull(endpoint), buffer, offset, length);
  }

  @Override
  public void onFailure(IOException cause) {
    leave();
    if (!firstJoin.completeExceptionally(cause)) {
      station.engine.warnings.warn(
          Warnings.Kind.GROUP_LEFT,
          "Out of the group " + address + ": " + Causes.describe(cause) + ". Trying again.");
    }
  }

  private void review() {
    if (ended && onTheirWay.get() == 0) {
      timer.cancel();
      leave();
      firstJoin.completeExceptionally(new IOException("the messenger is closed"));
      station.remove(this);
    } else if (sendFailure != null) {
      onFailure(sendFailure);
    }
  }

  private void tick() {
    long now = station.worker.nowNanos();
    timer.fireAt(now + TICK_NANOS);
    reception.forgetSilentMembers(now);
    if (joined
        && now - reception.lastHeardOthersNanos < TICK_NANOS
        && ++ticks < TICKS_BETWEEN_CHECKS) {
      return;
    }
    ticks = 0;
    try {
      LocalPath current = LocalPath.to(group, station.engine.settings.sourceAddress);
      if (endpoint == null || !current.equals(path)) {
        leave();
        path = current;
        incarnation++;
        endpoint = station.driver(scheme).join(group, current.source(), this);
      }
    } catch (IOException e) {
      onFailure(e);
    }
  }

  private void leave() {
    joined = false;
    sendFailure = null;
    if (endpoint != null) {
      reception.dropRoutes();
      endpoint.leave();
      endpoint = null;
    }
  }
}
