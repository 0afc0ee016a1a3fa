package org.cuttle.grpc.client;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.grpc.Attributes;
import io.grpc.CallOptions;
import io.grpc.Deadline;
import io.grpc.Decompressor;
import io.grpc.DecompressorRegistry;
import io.grpc.Grpc;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.internal.ClientStream;
import io.grpc.internal.ClientStreamListener;
import io.grpc.internal.ClientStreamListener.RpcProgress;
import io.grpc.internal.GrpcUtil;
import io.grpc.internal.InsightBuilder;
import io.grpc.internal.StatsTraceContext;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import org.cuttle.BackPressureException;
import org.cuttle.Envelope;
import org.cuttle.Fate;
import org.cuttle.MessageStream;
import org.cuttle.RequestFailedException;
import org.cuttle.RetainedMessage;
import org.cuttle.grpc.call.CallStream;
import org.cuttle.grpc.call.CallTransport;
import org.cuttle.grpc.call.Handoff;
import org.cuttle.grpc.call.Inbound;
import org.cuttle.grpc.call.Timers;
import org.cuttle.grpc.wire.Frame;
import org.cuttle.grpc.wire.FrameType;
import org.cuttle.grpc.wire.Part.End;
import org.cuttle.grpc.wire.Part.Headers;
import org.jspecify.annotations.Nullable;

/**
 * A client's end of a call. A unary call is one request and its reply. Any other kind of call opens
 * a {@link MessageStream}, and the reply that ends that stream carries the call's status. Any
 * thread may call it.
 */
final class ClientCallStream extends CallStream implements ClientStream {
  private static final Status NO_STATUS =
      Status.INTERNAL.withDescription("The server finished the call with no status");

  /** How a call ended. {@code progress} tells gRPC whether the server may have seen the call. */
  private record Ending(RpcProgress progress, Metadata trailers) {}

  private final ClientCallTransport transport;
  private final MethodDescriptor<?, ?> method;
  private final Metadata headers;
  private final boolean keepsChannelBusy;
  private final @Nullable Handoff handoff;
  private final AtomicReference<@Nullable Ending> ending = new AtomicReference<>();

  // These are set before the call starts.
  private String authority;
  private DecompressorRegistry decompressors = DecompressorRegistry.getDefaultInstance();
  private @Nullable ClientStreamListener listener;
  private boolean counted;

  /** Cancels the call at the server. It is null until Cuttle has taken the request. */
  private volatile @Nullable Runnable cancel;

  private volatile boolean offered;

  ClientCallStream(
      ClientCallTransport transport,
      MethodDescriptor<?, ?> method,
      Metadata headers,
      CallOptions options,
      StatsTraceContext tracers) {
    super(
        transport,
        tracers,
        new Inbound(transport.settings.maxMetadataBytes(), NO_STATUS),
        !method.getType().clientSendsOneMessage());
    this.transport = transport;
    this.method = method;
    this.headers = headers;
    this.authority = transport.authority;
    this.keepsChannelBusy = GrpcUtil.shouldBeCountedForInUse(options);
    this.handoff = options.getExecutor() instanceof Handoff given ? given : null;
    if (options.getOnReadyThreshold() != null) {
      outbound.setReadyThreshold(options.getOnReadyThreshold());
    }
  }

  @Override
  public void start(ClientStreamListener started) {
    listener = started;
    counted = transport.add(this);
    if (!counted) {
      endUnseen(transport.reasonForShutdown(), RpcProgress.MISCARRIED);
    } else if (keepsChannelBusy) {
      transport.addBusyCalls(1);
    }
    startDeliveries();
    headers.discardAll(GrpcUtil.USER_AGENT_KEY);
    headers.put(GrpcUtil.USER_AGENT_KEY, transport.userAgent);
    if (counted) {
      transport.figures.callsMade.add();
      tracers.clientOutboundHeaders();
      Headers first = new Headers(method.getFullMethodName(), authority, headers);
      if (method.getType().clientSendsOneMessage()) {
        outbound.write(first);
      } else {
        outbound.open(first);
      }
    }
  }

  @Override
  public void halfClose() {
    outbound.finish(method.getType().clientSendsOneMessage() ? new End(Status.OK) : null);
  }

  @Override
  public void cancel(Status reason) {
    abort(reason);
  }

  @Override
  public void abort(Status status) {
    end(status, RpcProgress.PROCESSED, new Metadata());
  }

  @Override
  public void setAuthority(String authority) {
    this.authority = authority;
  }

  /** No channel asks for this, and no server here compresses a whole stream. */
  @Override
  public void setFullStreamDecompression(boolean enable) {}

  @Override
  public void setDecompressorRegistry(DecompressorRegistry registry) {
    decompressors = registry;
  }

  @Override
  public void setMaxInboundMessageSize(int bytes) {
    deserializer.setMaxBytes(bytes);
  }

  @Override
  public void setMaxOutboundMessageSize(int bytes) {
    serializer.setMaxBytes(bytes);
  }

  @Override
  public void setDeadline(Deadline deadline) {
    headers.discardAll(GrpcUtil.TIMEOUT_KEY);
    headers.put(GrpcUtil.TIMEOUT_KEY, Math.max(1, deadline.timeRemaining(NANOSECONDS)));
  }

  @Override
  public Attributes getAttributes() {
    return transport.getAttributes();
  }

  @Override
  public void appendTimeoutInsight(InsightBuilder insight) {
    insight
        .appendKeyValue("remote_addr", getAttributes().get(Grpc.TRANSPORT_ATTR_REMOTE_ADDR))
        .appendKeyValue("cuttle_connection", transport.connection().state());
    if (outbound.isInLine()) {
      insight.append("not sent, for want of room in maxPendingRequests or memoryLimit");
    }
  }

  /** The connection has ended. A call that has been offered hears of that from Cuttle. */
  void onConnectionClosed() {
    if (!offered) {
      endUnseen(transport.reasonForShutdown(), RpcProgress.MISCARRIED);
    }
  }

  @Override
  protected boolean offer(Frame frame) {
    offered = true;
    Envelope request = frame.toEnvelope().onBehalfOf(null);
    return method.getType() == MethodDescriptor.MethodType.UNARY
        ? sendRequest(request)
        : openStream(request);
  }

  @Override
  protected ClientStreamListener listener() {
    return requireNonNull(listener);
  }

  @Override
  protected void onHeaders(Headers first) {
    transport.onHeard();
    tracers.clientInboundHeaders(first.metadata());
    String encoding = first.metadata().get(GrpcUtil.MESSAGE_ENCODING_KEY);
    if (encoding != null) {
      Decompressor decompressor = decompressors.lookupDecompressor(encoding);
      if (decompressor == null) {
        abort(Status.INTERNAL.withDescription("Can't find decompressor for " + encoding));
        return;
      }
      deserializer.setDecompressor(decompressor);
    }
    listener().headersRead(first.metadata());
  }

  @Override
  protected void onEnd(End last) {
    transport.onHeard();
    tracers.clientInboundTrailers(last.trailers());
    end(last.status(), RpcProgress.PROCESSED, last.trailers());
  }

  /** Any thread may call this one. */
  @Override
  protected void onLost(Throwable cause) {
    if (hasEnded()) {
      return;
    }
    int code = cause instanceof RequestFailedException failed ? failed.code() : 0;
    if (code > FrameType.CANCELLED) {
      abort(
          Status.fromCodeValue(code - FrameType.CANCELLED)
              .withDescription(((RequestFailedException) cause).reason()));
      return;
    }
    Status status = transport.statusOfLostCall(cause);
    if (code == FrameType.REFUSED) {
      transport.shutdown(status);
      endUnseen(status, RpcProgress.REFUSED);
    } else if (Fate.of(cause) == Fate.NEVER_SENT) {
      endUnseen(status, RpcProgress.MISCARRIED);
    } else {
      abort(status);
    }
  }

  @Override
  protected void onAllArrived() {
    stopSending();
    leaveConnection();
    transport.remove(this);
  }

  @Override
  protected void onClosed(Status status) {
    leaveConnection();
    Ending how = requireNonNull(ending.get());
    try {
      tracers.streamClosed(status);
    } finally {
      try {
        Handoff.batchLast(handoff, () -> listener().closed(status, how.progress(), how.trailers()));
      } finally {
        if (counted) {
          transport.countClosedCall(status);
          transport.addBusyCalls(keepsChannelBusy ? -1 : 0);
        }
      }
    }
  }

  private void end(Status status, RpcProgress progress, Metadata trailers) {
    if (ending.compareAndSet(null, new Ending(progress, trailers))) {
      end(status);
    }
  }

  private boolean sendRequest(Envelope request) {
    CompletableFuture<RetainedMessage> reply =
        transport.connection().request(request, CallTransport.UNLIMITED);
    if (reply.isCompletedExceptionally() && reply.exceptionNow() instanceof BackPressureException) {
      return false;
    }
    joinConnection(() -> reply.cancel(false));
    var _ = reply.whenComplete(this::onReply);
    return true;
  }

  private void onReply(@Nullable RetainedMessage reply, @Nullable Throwable failure) {
    if (reply == null) {
      onLost(requireNonNull(failure));
      return;
    }
    inbound.begin(reply, null);
    Handoff.batchLast(handoff, this::signal);
  }

  private boolean openStream(Envelope request) {
    MessageStream stream = transport.connection().openStream(request, CallTransport.UNLIMITED);
    try {
      inbound.begin(stream.poll(), stream);
    } catch (BackPressureException e) {
      stream.close();
      return false;
    } catch (IOException | TimeoutException e) {
      stream.close();
      onLost(e);
      return true;
    }
    joinConnection(stream::close);
    if (!method.getType().clientSendsOneMessage()) {
      outbound.attach(stream);
    }
    watch(stream);
    signal();
    return true;
  }

  private void joinConnection(Runnable cancelling) {
    cancel = cancelling;
    if (hasEnded()) {
      cancelling.run();
    }
  }

  private void leaveConnection() {
    Runnable cancelling = cancel;
    if (cancelling != null) {
      cancelling.run();
    }
  }

  /**
   * Ends a call that the server has not begun, after a short pause. gRPC tries such a call again at
   * once, and the pause lets the channel hear first that this transport is no longer to be used.
   */
  private void endUnseen(Status status, RpcProgress progress) {
    stopSending();
    var _ = Timers.SHARED.schedule(() -> end(status, progress, new Metadata()), 1, MILLISECONDS);
  }
}
