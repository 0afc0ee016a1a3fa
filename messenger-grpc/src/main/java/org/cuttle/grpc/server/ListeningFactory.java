package org.cuttle.grpc.server;

import io.grpc.MetricRecorder;
import io.grpc.ServerStreamTracer;
import io.grpc.internal.InternalServer;
import io.grpc.internal.ServerImplBuilder.ClientTransportServersBuilder;
import java.util.List;

/**
 * Makes a server's {@link Listening}. The versions of gRPC that this module runs on differ in which
 * of the two methods they call.
 */
@FunctionalInterface
public interface ListeningFactory extends ClientTransportServersBuilder {
  InternalServer buildClientTransportServers(List<? extends ServerStreamTracer.Factory> tracers);

  @Override
  default InternalServer buildClientTransportServers(
      List<? extends ServerStreamTracer.Factory> tracers, MetricRecorder metrics) {
    return buildClientTransportServers(tracers);
  }
}
