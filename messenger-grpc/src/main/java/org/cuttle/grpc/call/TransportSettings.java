package org.cuttle.grpc.call;

import static java.util.concurrent.TimeUnit.DAYS;

import io.grpc.internal.GrpcUtil;
import java.util.concurrent.TimeUnit;

/**
 * The options that a channel's and a server's transports both have.
 *
 * @param keepAliveNanos how long a peer may be quiet before it is pinged, or {@link #NEVER}
 */
public record TransportSettings(
    int maxMessageBytes,
    int maxMetadataBytes,
    long keepAliveNanos,
    long keepAliveTimeoutNanos,
    boolean keepAliveWithoutCalls) {
  public static final long NEVER = Long.MAX_VALUE;

  /** gRPC takes a time from here on to mean never. */
  private static final long AS_GOOD_AS_NEVER_NANOS = DAYS.toNanos(1000);

  public static TransportSettings defaults() {
    return new TransportSettings(
        GrpcUtil.DEFAULT_MAX_MESSAGE_SIZE,
        GrpcUtil.DEFAULT_MAX_HEADER_LIST_SIZE,
        NEVER,
        GrpcUtil.DEFAULT_KEEPALIVE_TIMEOUT_NANOS,
        false);
  }

  /** Checks the time that a builder's {@code option} was given, and returns it or NEVER. */
  public static long nanosOf(String option, long value, TimeUnit unit) {
    if (value <= 0) {
      throw new IllegalArgumentException(option + " must be positive, and is " + value);
    }
    return unit.toNanos(value) >= AS_GOOD_AS_NEVER_NANOS ? NEVER : unit.toNanos(value);
  }

  public TransportSettings withMaxMessageBytes(int bytes) {
    if (bytes < 0) {
      throw new IllegalArgumentException("maxInboundMessageSize must not be negative");
    }
    return new TransportSettings(
        bytes, maxMetadataBytes, keepAliveNanos, keepAliveTimeoutNanos, keepAliveWithoutCalls);
  }

  public TransportSettings withMaxMetadataBytes(int bytes) {
    if (bytes <= 0) {
      throw new IllegalArgumentException("maxInboundMetadataSize must be positive");
    }
    return new TransportSettings(
        maxMessageBytes, bytes, keepAliveNanos, keepAliveTimeoutNanos, keepAliveWithoutCalls);
  }

  public TransportSettings withKeepAlive(long nanos) {
    return new TransportSettings(
        maxMessageBytes, maxMetadataBytes, nanos, keepAliveTimeoutNanos, keepAliveWithoutCalls);
  }

  public TransportSettings withKeepAliveTimeout(long nanos) {
    return new TransportSettings(
        maxMessageBytes, maxMetadataBytes, keepAliveNanos, nanos, keepAliveWithoutCalls);
  }

  public TransportSettings withKeepAliveWithoutCalls(boolean enable) {
    return new TransportSettings(
        maxMessageBytes, maxMetadataBytes, keepAliveNanos, keepAliveTimeoutNanos, enable);
  }
}
