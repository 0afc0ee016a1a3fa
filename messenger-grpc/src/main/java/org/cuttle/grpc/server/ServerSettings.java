package org.cuttle.grpc.server;

import io.grpc.internal.KeepAliveEnforcer;
import java.util.function.Supplier;
import org.cuttle.grpc.call.Handoff;
import org.cuttle.grpc.call.TransportSettings;
import org.jspecify.annotations.Nullable;

/**
 * The options of a server's transports. A time may be {@link TransportSettings#NEVER}.
 *
 * @param handoff null for a direct executor
 * @param pingLimits makes the object that checks how often one client pings, or is null if the
 *     application has set no limit
 */
public record ServerSettings(
    TransportSettings transport,
    @Nullable Handoff handoff,
    long maxIdleNanos,
    long maxAgeNanos,
    long graceNanos,
    @Nullable Supplier<KeepAliveEnforcer> pingLimits) {}
