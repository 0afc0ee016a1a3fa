package org.cuttle.grpc.client;

import io.grpc.ClientInterceptor;
import java.time.Duration;
import java.util.List;
import org.cuttle.Address;
import org.cuttle.grpc.call.CallSettings;
import org.jspecify.annotations.Nullable;

/** What a channel was built with. */
public record ChannelSettings(
    Address address,
    String authority,
    @Nullable String userAgent,
    Duration idleTimeout,
    CallSettings calls,
    List<ClientInterceptor> interceptors) {}
