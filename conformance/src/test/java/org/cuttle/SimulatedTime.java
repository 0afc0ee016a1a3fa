package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.cuttle.rdma.Personality;
import org.cuttle.rdma.RdmaProvider;
import org.cuttle.rdma.SimulatedVerbs;
import org.cuttle.rdma.Timing;
import org.cuttle.transport.memory.InMemoryNetwork;

/**
 * Messengers with no threads on a simulated device, and the clock that they all use. Time passes
 * only while all are idle.
 */
final class SimulatedTime implements AutoCloseable {
  private static final long MAX_STEP_NANOS = 1_000_000;
  private static final long MAX_WAIT_NANOS = 300_000_000_000L;

  final SimulatedVerbs verbs;
  long nowNanos;

  private final InMemoryNetwork tcp = new InMemoryNetwork("tcp", 10, 64 * 1024);
  private final List<Messenger> messengers = new ArrayList<>();

  SimulatedTime(Personality personality, Timing timing) {
    verbs = new SimulatedVerbs(personality, timing, () -> nowNanos);
  }

  Messenger start(MessengerBuilder builder) throws IOException {
    messengers.add(
        Internals.stepped(
            builder.transport(new RdmaProvider(verbs)).transport(tcp), () -> nowNanos));
    return messengers.getLast();
  }

  /** Gives each messenger one pass, and returns how much work they did. */
  int step() {
    return messengers.stream().mapToInt(Internals::step).sum();
  }

  /** Returns how long it took. */
  Duration runUntil(BooleanSupplier done) {
    long start = nowNanos;
    for (int idle = 0; !done.getAsBoolean(); ) {
      idle = step() == 0 ? idle + 1 : 0;
      if (idle > 1) {
        nowNanos = Math.clamp(verbs.nextEventNanos(), nowNanos + 1, nowNanos + MAX_STEP_NANOS);
        idle = 0;
      }
      if (nowNanos - start > MAX_WAIT_NANOS) {
        throw new AssertionError("It never happened");
      }
    }
    return Duration.ofNanos(nowNanos - start);
  }

  @Override
  public void close() {
    messengers.forEach(Messenger::markDownAll);
    messengers.forEach(Internals::beginClose);
    runUntil(() -> messengers.stream().allMatch(Internals::hasStopped));
    messengers.forEach(Internals::free);
    assertThat(verbs.problems()).isEmpty();
  }
}
