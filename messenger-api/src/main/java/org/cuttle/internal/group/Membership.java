package org.cuttle.internal.group;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import org.cuttle.Address;
import org.cuttle.internal.frame.DatagramHeader;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.text.Text;
import org.cuttle.internal.worker.Timer;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Endpoint;
import org.jspecify.annotations.Nullable;

/**
 * A messenger's membership of one multicast group. It keeps the transport's endpoint for the group,
 * and makes a new endpoint when the route or the network interface changes. Only its worker may
 * call it, except where a method says otherwise.
 */
public final class Membership implements Endpoint.Handler {
  private static final long TICK_NANOS = 1_000_000_000;

  /**
   * While other members are being heard, the local route and interface evidently work, so they are
   * checked only once in this many ticks.
   */
  private static final int TICKS_BETWEEN_CHECKS = 30;

  private final MessengerContext messenger;
  private final WorkerContext context;
  private final Address address;
  private final String scheme;
  private final InetSocketAddress group;
  private final long id;
  private final DatagramReceiver receiver;
  private final DatagramSender sender;
  private final CompletableFuture<Boolean> firstJoin = new CompletableFuture<>();
  private final Timer timer;
  private @Nullable Endpoint endpoint;
  private @Nullable LocalPath path;
  private int ticks;

  Membership(
      MessengerContext messenger,
      WorkerContext context,
      Address address,
      String scheme,
      InetSocketAddress group) {
    this.messenger = messenger;
    this.context = context;
    this.address = address;
    this.scheme = scheme;
    this.group = group;
    this.id = messenger.random().nextLong();
    int number = DatagramHeader.groupNumber(messenger.settings().cluster, group);
    this.receiver = new DatagramReceiver(context, number, id);
    this.timer = context.worker().newTimer(this::tick);
    this.sender =
        new DatagramSender(
            messenger,
            context,
            address,
            number,
            id,
            receiver,
            context.worker().newSignal(this::review));
  }

  public DatagramReceiver receiver() {
    return receiver;
  }

  public @Nullable Endpoint endpoint() {
    return endpoint;
  }

  /** Any thread may call it. */
  Subscription subscribe(Consumer<Subscription> leave) {
    Subscription added = new Subscription(messenger, context.worker(), address, id, sender, leave);
    receiver.add(added);
    return added;
  }

  /** Any thread may call it. */
  void awaitFirstJoin() throws IOException, InterruptedException {
    try {
      firstJoin.get(messenger.settings().handshakeNanos, TimeUnit.NANOSECONDS);
    } catch (ExecutionException | TimeoutException e) {
      throw new IOException(
          "Cannot join "
              + address
              + ": "
              + (e.getCause() == null ? "no answer in time" : e.getCause().getMessage()),
          e.getCause());
    }
  }

  /** Leaves once the datagrams that were accepted have gone. Any thread may call it. */
  void requestEnd() {
    sender.end();
  }

  void start() {
    if (!sender.hasEnded()) {
      context.shutdown().await(this);
      tick();
    }
  }

  @Override
  public void onJoined(int maxDatagramBytes) {
    sender.onJoined(requireNonNull(endpoint), maxDatagramBytes);
    if (!firstJoin.complete(true)) {
      context.counters().add(Counter.GROUP_REJOINS, 1);
    }
  }

  @Override
  public void onDatagram(ByteBuffer buffer, int offset, int length) {
    receiver.onDatagram(requireNonNull(endpoint), buffer, offset, length);
  }

  @Override
  public void onFailure(IOException cause) {
    leave();
    if (!firstJoin.completeExceptionally(cause)) {
      messenger
          .warnings()
          .warn(
              Warning.GROUP_LEFT,
              "Out of the group " + address + ": " + Text.describe(cause) + ". Trying again.");
    }
  }

  private void review() {
    IOException failure = sender.failure();
    if (sender.hasEnded() && sender.isIdle()) {
      timer.cancel();
      leave();
      firstJoin.completeExceptionally(new IOException("the messenger is closed"));
      context.shutdown().onDrained(this);
    } else if (failure != null) {
      onFailure(failure);
    }
  }

  private void tick() {
    long now = context.worker().nowNanos();
    timer.fireAt(now + TICK_NANOS);
    receiver.forgetSilentMembers(now);
    if (sender.isJoined()
        && now - receiver.lastHeardOthersNanos() < TICK_NANOS
        && ++ticks < TICKS_BETWEEN_CHECKS) {
      return;
    }
    ticks = 0;
    try {
      LocalPath current = LocalPath.to(group, messenger.settings().sourceAddress);
      if (endpoint == null || !current.equals(path)) {
        leave();
        path = current;
        endpoint = context.drivers().get(scheme).join(group, current.source(), this);
      }
    } catch (IOException e) {
      onFailure(e);
    }
  }

  private void leave() {
    sender.onLeft();
    if (endpoint != null) {
      receiver.dropRoutes();
      endpoint.leave();
      endpoint = null;
    }
  }
}
