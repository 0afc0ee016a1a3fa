package org.cuttle.micrometer;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.EnumSet;
import java.util.Locale;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.ToDoubleFunction;
import java.util.stream.LongStream;
import org.cuttle.Messenger;
import org.cuttle.metrics.Counter;
import org.cuttle.metrics.Histogram;
import org.cuttle.metrics.PeerMetrics;

/**
 * Publishes a messenger's metrics to a Micrometer registry: {@code new
 * MessengerMetrics(messenger).bindTo(registry)}. Every meter's name starts with {@code cuttle.},
 * and its tag {@code messenger} is the messenger's name. So messengers that use the same registry
 * need different names. Close this binder when the messenger has closed. Any thread may use it.
 */
public final class MessengerMetrics implements MeterBinder, AutoCloseable {
  /**
   * The counters that get one meter for each combination of peer type and transport. They get no
   * meter for the whole messenger, since that would only be the sum of the others.
   */
  private static final Set<Counter> BY_PEER =
      EnumSet.of(
          Counter.REQUESTS_TIMED_OUT,
          Counter.PUSH_BACKS,
          Counter.QUEUED_BYTES,
          Counter.PENDING_REQUESTS);

  private static final Duration[] BUCKETS =
      LongStream.of(
              10,
              25,
              50,
              100,
              250,
              500,
              1_000,
              2_500,
              5_000,
              10_000,
              25_000,
              50_000,
              100_000,
              250_000,
              500_000,
              1_000_000,
              2_500_000,
              10_000_000)
          .mapToObj(micros -> Duration.of(micros, ChronoUnit.MICROS))
          .toArray(Duration[]::new);

  private final Messenger messenger;
  private final Queue<Runnable> removals = new ConcurrentLinkedQueue<>();

  /** Makes a binder for one messenger. */
  public MessengerMetrics(Messenger messenger) {
    this.messenger = requireNonNull(messenger);
  }

  @Override
  public void bindTo(MeterRegistry registry) {
    Tags own = Tags.of("messenger", messenger.name());
    CounterSnapshot counters = new CounterSnapshot(messenger);
    for (Counter counter : EnumSet.complementOf(EnumSet.copyOf(BY_PEER))) {
      register(registry, counter, own, counters, snapshot -> snapshot.get(counter));
    }
    messenger.observe(
        peers -> {
          Tags tags = own.and("peer.type", peers.peerType(), "transport", peers.transport());
          follow(registry, "cuttle.request.latency", tags, peers.requestLatency());
          follow(registry, "cuttle.request.queue.time", tags, peers.queueTime());
          register(registry, Counter.REQUESTS_TIMED_OUT, tags, peers, PeerMetrics::timeouts);
          register(registry, Counter.PUSH_BACKS, tags, peers, PeerMetrics::pushBacks);
          register(registry, Counter.QUEUED_BYTES, tags, peers, PeerMetrics::queuedBytes);
          register(registry, Counter.PENDING_REQUESTS, tags, peers, PeerMetrics::pendingRequests);
        });
  }

  /** Removes its meters, so that a new messenger of the same name can have them. */
  @Override
  public void close() {
    for (Runnable next; (next = removals.poll()) != null; ) {
      next.run();
    }
  }

  /**
   * A meter holds its source weakly and its function strongly. So the function captures the source,
   * which then lives as long as the meter, whichever other meters a filter has denied.
   */
  private <T> void register(
      MeterRegistry registry, Counter counter, Tags tags, T source, ToDoubleFunction<T> read) {
    String name = "cuttle." + counter.name().toLowerCase(Locale.ROOT).replace('_', '.');
    ToDoubleFunction<T> keeping = _ -> read.applyAsDouble(source);
    Meter meter =
        counter.isLevel()
            ? Gauge.builder(name, source, keeping).tags(tags).register(registry)
            : FunctionCounter.builder(name, source, keeping).tags(tags).register(registry);
    removals.add(() -> registry.remove(meter));
  }

  private void follow(MeterRegistry registry, String name, Tags tags, Histogram times) {
    Timer timer = Timer.builder(name).tags(tags).serviceLevelObjectives(BUCKETS).register(registry);
    removals.add(() -> registry.remove(timer));
    times.follow(nanos -> timer.record(nanos, NANOSECONDS));
  }
}
