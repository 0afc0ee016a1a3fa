package org.cuttle.internal.runtime;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.internal.text.Text;
import org.cuttle.internal.worker.Signal;
import org.cuttle.internal.worker.Worker;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Incoming;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportMemory;
import org.jspecify.annotations.Nullable;

/** One worker's driver for each transport, made on first use. Only that worker may call it. */
public final class Drivers {
  /** Passes an incoming link to the worker that is to have it. */
  public interface Acceptor {
    void accept(String scheme, int workerHint, Incoming incoming);
  }

  private final Worker worker;
  private final MessengerContext messenger;
  private final Transports transports;
  private final Warnings warnings;
  private final Counters counters;
  private final ByteBuffer readBuffer;
  private final IntFunction<@Nullable TransportMemory> memory;
  private final MemoryLimit limit;
  private final Acceptor acceptor;
  private final Map<String, Driver> drivers = new HashMap<>();
  private final List<Runnable> listenerStops = new ArrayList<>();

  public Drivers(
      MessengerContext messenger,
      Worker worker,
      Counters counters,
      ByteBuffer readBuffer,
      IntFunction<@Nullable TransportMemory> memory,
      MemoryLimit limit,
      Acceptor acceptor) {
    this.memory = memory;
    this.limit = limit;
    this.worker = worker;
    this.messenger = messenger;
    this.transports = messenger.transports();
    this.warnings = messenger.warnings();
    this.counters = counters;
    this.readBuffer = readBuffer;
    this.acceptor = acceptor;
  }

  public Driver get(String scheme) throws IOException {
    Driver driver = drivers.get(scheme);
    if (driver == null) {
      driver = transports.open(scheme).newDriver(new Host(scheme));
      drivers.put(scheme, driver);
      worker.add(driver);
    }
    return driver;
  }

  /** Returns the port that was bound. */
  public int listen(String scheme, InetAddress host, int port) throws IOException {
    Driver driver = get(scheme);
    InetSocketAddress bound = driver.listen(new InetSocketAddress(host, port));
    listenerStops.add(() -> driver.stopListening(bound));
    return bound.getPort();
  }

  public void stopListening() {
    listenerStops.forEach(Runnable::run);
    listenerStops.clear();
  }

  /** Counts and logs that an incoming link was turned away. */
  public void reportRefusal(Counter counter, Object remote, String cause) {
    counters.add(counter, 1);
    warnings.refused(counter, "Turned away " + remote + ": " + Text.inert(cause));
  }

  private final class Host implements DriverHost {
    private final String scheme;
    private final Signal wake = worker.newSignal(() -> {});

    Host(String scheme) {
      this.scheme = scheme;
    }

    @Override
    public long nowNanos() {
      return worker.nowNanos();
    }

    @Override
    public TransportContext context() {
      return transports.contextOf(messenger.settings());
    }

    @Override
    public void wake() {
      wake.raise();
    }

    @Override
    public ByteBuffer readBuffer() {
      return readBuffer;
    }

    @Override
    public @Nullable TransportMemory allocate(int bytes) {
      return memory.apply(bytes);
    }

    @Override
    public boolean tryCharge(int bytes) {
      return limit.tryTakeForTransport(bytes);
    }

    @Override
    public void refund(int bytes) {
      limit.giveBackFromTransport(bytes);
    }

    @Override
    public void accept(int workerHint, Incoming incoming) {
      acceptor.accept(scheme, workerHint, incoming);
    }

    @Override
    public void reportRefusal(Counter counter, String remote, String cause) {
      Drivers.this.reportRefusal(counter, remote, cause);
    }
  }
}
