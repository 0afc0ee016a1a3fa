package org.cuttle.grpc.client;

import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.MethodDescriptor;
import java.util.concurrent.Executor;
import org.cuttle.grpc.call.Handoff;
import org.jspecify.annotations.Nullable;

/**
 * Puts a {@link Handoff} in front of each call's executor, where the transport finds it. It must
 * run after the application's interceptors, since those may choose the executor.
 *
 * @param channelExecutor null for the default
 */
public record HandoffInterceptor(@Nullable Executor channelExecutor) implements ClientInterceptor {
  @Override
  public <Q, R> ClientCall<Q, R> interceptCall(
      MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
    Handoff handoff =
        Handoff.to(options.getExecutor() != null ? options.getExecutor() : channelExecutor);
    return next.newCall(method, handoff == null ? options : options.withExecutor(handoff));
  }
}
