package org.cuttle.grpc.client;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptors;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.cuttle.Messenger;
import org.cuttle.grpc.call.MessengerLease;
import org.cuttle.grpc.call.SharedThreads;
import org.jspecify.annotations.Nullable;

/**
 * A channel to one address. It knows its calls, and ends when the last of them has. Any thread may
 * call it.
 */
public final class CuttleChannel extends ManagedChannel {
  private static final Status SHUT_DOWN =
      Status.UNAVAILABLE.withDescription("Channel shutdown invoked");
  private static final Status SHUT_DOWN_NOW =
      Status.UNAVAILABLE.withDescription("Channel shutdownNow invoked");

  final ChannelSettings settings;
  final Messenger messenger;
  final Subchannel subchannel;
  final String acceptedEncodings;

  private final Channel intercepted;
  private final Set<CuttleClientCall<?, ?>> calls = ConcurrentHashMap.newKeySet();
  private final CountDownLatch terminated = new CountDownLatch(1);
  private volatile boolean shutdown;
  private volatile boolean usedLately;
  private volatile @Nullable Future<?> idleCheck;

  private CuttleChannel(ChannelSettings settings, MessengerLease lease) {
    this.settings = settings;
    this.messenger = lease.messenger();
    this.acceptedEncodings =
        String.join(",", settings.calls().decompressors().getAdvertisedMessageEncodings());
    this.subchannel =
        new Subchannel(
            lease,
            settings.address(),
            () ->
                Thread.startVirtualThread(
                    () -> {
                      lease.release().accept(Duration.ZERO);
                      terminated.countDown();
                    }));
    this.intercepted =
        ClientInterceptors.intercept(new BeneathInterceptors(), settings.interceptors());
  }

  public static ManagedChannel open(ChannelSettings settings, MessengerLease lease) {
    CuttleChannel channel = new CuttleChannel(settings, lease);
    long periodMillis = settings.idleTimeout().toMillis();
    channel.idleCheck =
        SharedThreads.TIMER.scheduleWithFixedDelay(
            channel::checkIdle, periodMillis, periodMillis, MILLISECONDS);
    return channel;
  }

  @Override
  public <Q, R> ClientCall<Q, R> newCall(MethodDescriptor<Q, R> method, CallOptions options) {
    return intercepted.newCall(method, options);
  }

  @Override
  public String authority() {
    return settings.authority();
  }

  @Override
  public ManagedChannel shutdown() {
    shutdown = true;
    requireNonNull(idleCheck).cancel(false);
    subchannel.showShutdown();
    closeIfDone();
    return this;
  }

  @Override
  public ManagedChannel shutdownNow() {
    shutdown();
    calls.forEach(call -> call.abort(SHUT_DOWN_NOW));
    return this;
  }

  @Override
  public boolean isShutdown() {
    return shutdown;
  }

  @Override
  public boolean isTerminated() {
    return terminated.getCount() == 0;
  }

  @Override
  public boolean awaitTermination(long timeout, TimeUnit unit) throws InterruptedException {
    return terminated.await(timeout, unit);
  }

  @Override
  public ConnectivityState getState(boolean requestConnection) {
    return subchannel.state(requestConnection);
  }

  @Override
  public void notifyWhenStateChanged(ConnectivityState source, Runnable callback) {
    subchannel.watch(source, callback);
  }

  @Override
  public void resetConnectBackoff() {
    subchannel.redial();
  }

  @Override
  public void enterIdle() {
    subchannel.enterIdle();
  }

  @Override
  public String toString() {
    return "Cuttle channel to " + settings.address();
  }

  /**
   * A call is added before the flag is read, so that a shutdown either sees the call or is seen by
   * it.
   */
  void onStarted(CuttleClientCall<?, ?> call) {
    calls.add(call);
    if (shutdown) {
      call.abort(SHUT_DOWN);
    }
  }

  void onEnded(CuttleClientCall<?, ?> call) {
    calls.remove(call);
    if (!usedLately) {
      usedLately = true;
    }
    closeIfDone();
  }

  private void closeIfDone() {
    if (shutdown && calls.isEmpty()) {
      subchannel.close();
    }
  }

  private void checkIdle() {
    if (!usedLately && calls.isEmpty()) {
      subchannel.enterIdle();
    }
    usedLately = false;
  }

  private final class BeneathInterceptors extends Channel {
    @Override
    public <Q, R> ClientCall<Q, R> newCall(MethodDescriptor<Q, R> method, CallOptions options) {
      return new CuttleClientCall<>(CuttleChannel.this, method, options);
    }

    @Override
    public String authority() {
      return settings.authority();
    }
  }
}
