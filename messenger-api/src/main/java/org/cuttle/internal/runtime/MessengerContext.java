package org.cuttle.internal.runtime;

import java.util.List;
import java.util.function.Function;
import java.util.random.RandomGenerator;
import org.agrona.concurrent.NanoClock;
import org.cuttle.Messenger;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.Throttle;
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
 * @param owner the application's object for the messenger
 * @param random for what a peer must not guess
 * @param jitter for the delays before redials
 * @param instance a random number that tells this run of the messenger from any other
 * @param key proves to peers that a link comes from this run
 * @param counters for events that happen off the workers
 * @param throttles gives the throttles for a type of peer
 * @param executor null if callbacks run on the workers
 */
public record MessengerContext(
    Messenger owner,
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
    MemoryRegistry registry,
    Function<String, List<Throttle>> throttles,
    Transports transports,
    Workers workers,
    Watchdog watchdog,
    @Nullable DispatchExecutor executor,
    @Nullable LeakDetector leaks) {}
