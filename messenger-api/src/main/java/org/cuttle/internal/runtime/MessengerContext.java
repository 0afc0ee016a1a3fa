package org.cuttle.internal.runtime;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.atomic.AtomicReference;
import java.util.random.RandomGenerator;
import org.agrona.concurrent.NanoClock;
import org.cuttle.Messenger;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.ThrottleTable;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.frame.InstanceKey;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.PeerGroups;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.memory.LeakDetector;
import org.jspecify.annotations.Nullable;

/**
 * The services and state that all of a messenger's workers have in common. Any thread may use any
 * of them.
 *
 * @param owner the application's object for the messenger
 * @param current the settings, which {@link Messenger#reconfigure} replaces as a whole
 * @param random for what a peer must not guess
 * @param jitter for the delays before redials
 * @param instance a random number that tells this run of the messenger from any other
 * @param key proves to peers that a link comes from this run
 * @param counters for events that happen off the workers
 * @param executor null if callbacks run on the workers
 */
public record MessengerContext(
    Messenger owner,
    AtomicReference<Settings> current,
    NanoClock clock,
    RandomGenerator random,
    RandomGenerator jitter,
    long instance,
    InstanceKey key,
    Counters counters,
    Warnings warnings,
    PeerGroups peerGroups,
    EngineFailures failures,
    MemoryLimit limit,
    Allocator allocator,
    MemoryRegistry registry,
    ThrottleTable throttles,
    Transports transports,
    Workers workers,
    Watchdog watchdog,
    @Nullable DispatchExecutor executor,
    @Nullable LeakDetector leaks) {

  /** Returns the settings in effect. Do not keep them, or their limits and time-outs go stale. */
  public Settings settings() {
    return requireNonNull(current.get());
  }
}
