package org.cuttle.grpc.server;

import io.grpc.HandlerRegistry;
import io.grpc.ServerInterceptor;
import io.grpc.ServerServiceDefinition;
import io.grpc.ServerStreamTracer;
import io.grpc.ServerTransportFilter;
import java.util.List;
import org.cuttle.grpc.call.CallSettings;
import org.jspecify.annotations.Nullable;

/** What a server was built with. */
public record ServerSettings(
    CallSettings calls,
    List<ServerServiceDefinition> services,
    @Nullable HandlerRegistry fallback,
    List<ServerInterceptor> interceptors,
    List<ServerTransportFilter> filters,
    List<ServerStreamTracer.Factory> tracers) {}
