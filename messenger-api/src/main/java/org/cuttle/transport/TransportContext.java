package org.cuttle.transport;

import java.net.InetAddress;
import java.time.Duration;
import org.cuttle.memory.MemoryManager;
import org.jspecify.annotations.Nullable;

/**
 * What a messenger tells its transports. Immutable, and the messenger owns the memory.
 *
 * @param memory the messenger's send and receive Clusters
 * @param workers how many workers the messenger has, and so how many drivers may use those Clusters
 * @param sourceAddress where to dial from, or null to let the system choose
 * @param trafficClass the IP traffic class byte of every link
 * @param handshakeTimeout how long a link may take to come up
 * @param maxHandshakes how many incoming links a driver may hold before it hands them over
 */
public record TransportContext(
    MemoryManager memory,
    int workers,
    @Nullable InetAddress sourceAddress,
    int trafficClass,
    Duration handshakeTimeout,
    int maxHandshakes) {}
