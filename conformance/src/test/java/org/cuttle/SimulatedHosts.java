package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.BooleanSupplier;
import java.util.function.UnaryOperator;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Incoming;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;
import org.cuttle.transport.fault.Faults;
import org.cuttle.transport.memory.InMemoryNetwork;

/**
 * Messengers with no threads on an in-memory network, in simulated time and with default time-outs.
 * A test says what each name resolves to, and where each dial really goes.
 */
final class SimulatedHosts implements AutoCloseable {
  /** For how long the resolver says that it may repeat an answer. */
  static final Duration CACHE = Duration.ofSeconds(30);

  final Map<String, List<String>> names = new HashMap<>();

  /** Every address that has been dialled, as the dialler saw it. */
  final List<InetSocketAddress> dials = new ArrayList<>();

  UnaryOperator<InetSocketAddress> route = UnaryOperator.identity();

  private final InMemoryNetwork network = new InMemoryNetwork("tcp", 10, 64 * 1024);
  private final Map<Messenger, Faults> messengers = new LinkedHashMap<>();
  private long nowNanos;

  Messenger start(MessengerBuilder builder) throws IOException {
    Faults faults = new Faults(1);
    Internals.resolveInPlace(
        builder, CACHE, name -> names.get(name).stream().map(InetAddress::ofLiteral).toList());
    builder.transport(faults.wrap(routed())).receiveMemory(512 * 1024).sendMemory(64 * 1024);
    SplittableRandom random = new SplittableRandom(messengers.size());
    Messenger messenger = Internals.stepped(builder, () -> nowNanos, random);
    messengers.put(messenger, faults);
    return messenger;
  }

  Faults faultsOf(Messenger messenger) {
    return messengers.get(messenger);
  }

  /** Stops a messenger, whose peers hear its farewell. */
  void stop(Messenger messenger) {
    Internals.beginClose(messenger);
    runUntil(() -> Internals.hasStopped(messenger));
  }

  /** Stops a messenger, whose peers only see their links break. */
  void kill(Messenger messenger) {
    faultsOf(messenger).refuse(true).breakAll();
    Internals.stopListeningSoon(messenger);
    runUntil(() -> messenger.connections().stream().allMatch(each -> each.transport().isEmpty()));
    messenger.markDownAll();
    stop(messenger);
  }

  void runFor(Duration time) {
    long end = nowNanos + time.toNanos();
    runUntil(() -> nowNanos >= end);
  }

  /** Returns how long it took. Time passes only while all are idle. */
  Duration runUntil(BooleanSupplier done) {
    long start = nowNanos;
    for (int idle = 0; !done.getAsBoolean(); ) {
      idle = messengers.keySet().stream().mapToInt(Internals::step).sum() == 0 ? idle + 1 : 0;
      nowNanos += idle > 1 ? 5_000_000 : 0;
      assertThat(nowNanos - start).as("the time waited").isLessThan(400_000_000_000L);
    }
    return Duration.ofNanos(nowNanos - start);
  }

  @Override
  public void close() {
    messengers.keySet().forEach(Messenger::markDownAll);
    messengers.keySet().forEach(this::stop);
    messengers.keySet().forEach(Internals::free);
  }

  /** The network's driver, with its dials sent where {@link #route} says. */
  private final class RoutedDriver {
    final Driver inner;
    final Driver outer;

    RoutedDriver(Transport transport, DriverHost host) throws IOException {
      inner = transport.newDriver(Tap.intercept(DriverHost.class, host, this::unwrap, it -> it));
      outer = Tap.intercept(Driver.class, inner, this::reroute, it -> it);
    }

    private void reroute(String method, Object[] arguments) {
      if (method.equals("dial")) {
        dials.add((InetSocketAddress) arguments[0]);
        arguments[0] = route.apply(dials.getLast());
      }
    }

    /** An accepted link must be opened on the network's own driver. */
    private void unwrap(String method, Object[] arguments) {
      if (method.equals("accept")) {
        arguments[1] =
            Tap.intercept(Incoming.class, (Incoming) arguments[1], this::unwrap, it -> it);
      } else if (method.equals("open")) {
        arguments[0] = inner;
      }
    }
  }

  private TransportProvider routed() {
    return new TransportProvider() {
      @Override
      public String scheme() {
        return network.scheme();
      }

      @Override
      public int rank() {
        return network.rank();
      }

      @Override
      public Transport open(TransportContext context) {
        Transport transport = network.open(context);
        return host -> new RoutedDriver(transport, host).outer;
      }
    };
  }
}
