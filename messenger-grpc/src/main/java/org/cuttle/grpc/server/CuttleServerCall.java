package org.cuttle.grpc.server;

import static java.util.Objects.requireNonNull;

import io.grpc.Attributes;
import io.grpc.Compressor;
import io.grpc.CompressorRegistry;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.SecurityLevel;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.ServerMethodDefinition;
import io.grpc.ServerStreamTracer;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.cuttle.grpc.call.Deserializer;
import org.cuttle.grpc.call.Serializer;
import org.cuttle.grpc.call.TransportAttributes;
import org.cuttle.grpc.wire.Part.Body;
import org.cuttle.grpc.wire.Part.End;
import org.cuttle.grpc.wire.Part.Headers;
import org.cuttle.grpc.wire.Serialized;
import org.jspecify.annotations.Nullable;

/**
 * The service's end of a call: it checks how it is used, and knows the types of its messages. The
 * rules for threads are {@link ServerCall}'s.
 */
final class CuttleServerCall<Q, R> extends ServerCall<Q, R> {
  private final ServedCall served;
  private final ServerMethodDefinition<Q, R> definition;
  private final MethodDescriptor<Q, R> method;
  private final Headers request;
  private final CompressorRegistry compressors;
  private final Serializer serializer;
  private final Deserializer deserializer;
  private final AtomicBoolean closed = new AtomicBoolean();
  private @Nullable Listener<Q> listener;
  private boolean sentHeaders;
  private boolean sentMessage;

  CuttleServerCall(
      ServedCall served,
      ServerMethodDefinition<Q, R> definition,
      Headers request,
      CompressorRegistry compressors,
      Serializer serializer,
      Deserializer deserializer) {
    this.served = served;
    this.definition = definition;
    this.method = definition.getMethodDescriptor();
    this.request = request;
    this.compressors = compressors;
    this.serializer = serializer;
    this.deserializer = deserializer;
  }

  @Override
  public void request(int messages) {
    served.request(messages);
  }

  @Override
  public void sendHeaders(Metadata headers) {
    check(!sentHeaders, "sendHeaders has already been called");
    check(!closed.get(), "call is closed");
    sentHeaders = true;
    served.response.send(Headers.ofResponse(serializer.encoding(), headers));
  }

  @Override
  public void sendMessage(R message) {
    check(sentHeaders, "sendHeaders has not been called");
    check(!closed.get(), "call is closed");
    if (sentMessage && method.getType().serverSendsOneMessage()) {
      served.abort(Status.INTERNAL.withDescription("Too many responses"));
      return;
    }
    sentMessage = true;
    Serialized bytes;
    try {
      bytes = serializer.serialize(method.streamResponse(message), Integer.MAX_VALUE);
    } catch (RuntimeException | Error e) {
      served.abort(
          e instanceof StatusRuntimeException known
              ? known.getStatus()
              : Status.INTERNAL
                  .withDescription("Internal error so cancelling stream.")
                  .withCause(e));
      if (e instanceof Error error) {
        throw error;
      }
      return;
    }
    served.response.send(bytes);
  }

  @Override
  public void close(Status status, Metadata trailers) {
    check(markClosed(), "call already closed");
    if (status.isOk() && !sentMessage && method.getType().serverSendsOneMessage()) {
      served.abort(Status.INTERNAL.withDescription("Completed without a response"));
    } else {
      served.close(new End(status, trailers));
    }
  }

  /** As in gRPC, messages stay uncompressed if the client cannot read that encoding. */
  @Override
  public void setCompression(String name) {
    check(!sentHeaders, "sendHeaders has been called");
    Compressor compressor = compressors.lookupCompressor(name);
    if (compressor == null) {
      throw new IllegalArgumentException("Unable to find compressor by name " + name);
    }
    boolean accepted = Arrays.asList(request.acceptedEncodings().split(",", -1)).contains(name);
    serializer.setCompressor(accepted ? compressor : null);
  }

  @Override
  public void setMessageCompression(boolean enabled) {
    serializer.setCompressing(enabled);
  }

  @Override
  public void setOnReadyThreshold(int bytes) {
    served.response.setReadyThreshold(bytes);
  }

  @Override
  public boolean isReady() {
    return !closed.get() && !served.isCancelled() && served.response.isReady();
  }

  @Override
  public boolean isCancelled() {
    return served.isCancelled();
  }

  @Override
  public Attributes getAttributes() {
    return served.connection.attributes;
  }

  @Override
  public SecurityLevel getSecurityLevel() {
    return TransportAttributes.securityOf(getAttributes());
  }

  @Override
  public String getAuthority() {
    return request.authority();
  }

  @Override
  public MethodDescriptor<Q, R> getMethodDescriptor() {
    return method;
  }

  /** Returns false if it was closed already. */
  boolean markClosed() {
    return !closed.getAndSet(true);
  }

  // The rest is for the thread that makes the callbacks.

  /** The last interceptor runs first. */
  void start(List<ServerInterceptor> interceptors, List<ServerStreamTracer> tracers) {
    tracers.forEach(tracer -> tracer.serverCallStarted(new Info()));
    ServerCallHandler<Q, R> handler = definition.getServerCallHandler();
    for (ServerInterceptor interceptor : interceptors) {
      ServerCallHandler<Q, R> next = handler;
      handler = (call, metadata) -> interceptor.interceptCall(call, metadata, next);
    }
    listener =
        requireNonNull(
            handler.startCall(this, request.metadata()), "startCall() returned a null listener");
  }

  void onReady() {
    if (listener != null) {
      listener.onReady();
    }
  }

  void onMessage(Body body) throws IOException {
    InputStream bytes;
    try {
      bytes = deserializer.open(body);
    } catch (StatusRuntimeException e) {
      served.abort(e.getStatus());
      return;
    }
    try (bytes) {
      requireNonNull(listener).onMessage(method.parseRequest(bytes));
    }
  }

  void onHalfClose() {
    requireNonNull(listener).onHalfClose();
  }

  void onEnded(boolean completed) {
    if (listener != null && completed) {
      listener.onComplete();
    } else if (listener != null) {
      listener.onCancel();
    }
  }

  private static void check(boolean holds, String otherwise) {
    if (!holds) {
      throw new IllegalStateException(otherwise);
    }
  }

  private final class Info extends ServerStreamTracer.ServerCallInfo<Q, R> {
    @Override
    public MethodDescriptor<Q, R> getMethodDescriptor() {
      return method;
    }

    @Override
    public Attributes getAttributes() {
      return served.connection.attributes;
    }

    @Override
    public String getAuthority() {
      return request.authority();
    }
  }
}
