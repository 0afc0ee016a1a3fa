package org.cuttle.internal.runtime;

import java.util.random.RandomGenerator;
import org.agrona.concurrent.NanoClock;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.frame.InstanceKey;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.PeerGroups;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.memory.LeakDetector;
import org.jspecify.annotations.Nullable;

/**
 * What all of a messenger's workers share. Any thread may use any of it.
 *
 * @param random for what a peer must not guess
 * @param jitter for the delays before redials
 * @param instance a random number that tells this run of the messenger from any other
 * @param key proves to peers that a link comes from this run
 * @param counters for events that happen off the workers
 * @param executor null if callbacks run on the workers
 */
public record MessengerContext(
    Settings settings,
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
    Transports transports,
    Workers workers,
    Watchdog watchdog,
    @Nullable DispatchExecutor executor,
    @Nullable LeakDetector leaks) {}
