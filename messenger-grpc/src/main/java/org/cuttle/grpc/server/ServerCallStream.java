package org.cuttle.grpc.server;

import static java.util.Objects.requireNonNull;

import io.grpc.Attributes;
import io.grpc.Decompressor;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.internal.ServerStream;
import io.grpc.internal.ServerStreamListener;
import io.grpc.internal.StatsTraceContext;
import java.util.Objects;
import org.cuttle.MessageStream;
import org.cuttle.Replier;
import org.cuttle.SendResult;
import org.cuttle.grpc.call.CallStream;
import org.cuttle.grpc.call.Handoff;
import org.cuttle.grpc.call.Inbound;
import org.cuttle.grpc.wire.Frame;
import org.cuttle.grpc.wire.FrameType;
import org.cuttle.grpc.wire.Part.End;
import org.cuttle.grpc.wire.Part.Headers;
import org.jspecify.annotations.Nullable;

/**
 * A server's end of a call. The reply to the call's request carries the status. Headers and
 * messages go before the reply, on the call's stream. If the call has no stream, they go in the
 * reply itself. Any thread may call it.
 */
final class ServerCallStream extends CallStream implements ServerStream {
  private static final Status CLIENT_CANCELLED = Status.CANCELLED.withDescription("RPC cancelled");

  private final ServerCallTransport transport;
  private final Replier replier;
  private final @Nullable MessageStream stream;
  private final String authority;
  private @Nullable ServerStreamListener listener;

  /** The status that the service has closed the call with. */
  private volatile @Nullable Status closedWith;

  ServerCallStream(
      ServerCallTransport transport,
      Replier replier,
      @Nullable MessageStream stream,
      Inbound inbound,
      String authority,
      StatsTraceContext tracers) {
    super(transport, tracers, inbound, stream != null);
    this.transport = transport;
    this.replier = replier;
    this.stream = stream;
    this.authority = authority;
  }

  /** Tells the client that a call has ended with no answer from its service. */
  static void cancel(Replier replier, Status status) {
    var _ =
        replier.fail(
            FrameType.CANCELLED + status.getCode().value(),
            Objects.requireNonNullElse(status.getDescription(), "The server cancelled the call"));
  }

  /** Comes before gRPC has the call, since a service may send at once. */
  void prepare() {
    if (stream != null) {
      outbound.attach(stream);
    } else {
      onReady();
    }
  }

  /** Comes once gRPC has set the listener, or has failed to. */
  void start() {
    replier.onCancel(() -> end(CLIENT_CANCELLED));
    if (stream != null) {
      watch(stream);
    }
    startDeliveries();
  }

  @Override
  public void setListener(ServerStreamListener listener) {
    this.listener = listener;
  }

  @Override
  public void writeHeaders(Metadata headers, boolean flush) {
    outbound.write(new Headers("", "", headers));
    if (flush) {
      flush();
    }
  }

  @Override
  public void close(Status status, Metadata trailers) {
    if (closedWith == null) {
      closedWith = status;
      outbound.finish(new End(status, trailers));
      signal();
    }
  }

  @Override
  public void cancel(Status status) {
    abort(status);
  }

  @Override
  public void abort(Status status) {
    if (!hasEnded()) {
      stopSending();
      cancel(replier, status);
      end(status);
    }
  }

  @Override
  public void triggerEvent(Object event) {
    deliverLater(() -> listener().triggerEvent(event));
  }

  @Override
  public void setDecompressor(Decompressor decompressor) {
    deserializer.setDecompressor(decompressor);
  }

  @Override
  public void setOnReadyThreshold(int bytes) {
    outbound.setReadyThreshold(bytes);
  }

  @Override
  public Attributes getAttributes() {
    return transport.getAttributes();
  }

  @Override
  public String getAuthority() {
    return authority;
  }

  @Override
  public StatsTraceContext statsTraceContext() {
    return tracers;
  }

  /** gRPC takes -1 to mean that the transport does not number its calls. */
  @Override
  public int streamId() {
    return -1;
  }

  @Override
  protected boolean offer(Frame frame) {
    SendResult result = replier.reply(frame.toEnvelope());
    if (result != SendResult.BACK_PRESSURED) {
      end(result == SendResult.ACCEPTED ? Status.OK : CLIENT_CANCELLED);
    }
    return result != SendResult.BACK_PRESSURED;
  }

  @Override
  protected ServerStreamListener listener() {
    return requireNonNull(listener);
  }

  @Override
  protected boolean isReading() {
    return closedWith == null;
  }

  /** The transport has taken the only headers that the inbound lets through. */
  @Override
  protected void onHeaders(Headers headers) {
    throw new IllegalStateException("A call has two sets of headers");
  }

  @Override
  protected void onEnd(End end) {
    listener().halfClosed();
  }

  @Override
  protected void onLost(Throwable cause) {
    end(CLIENT_CANCELLED);
  }

  @Override
  protected void onAllArrived() {}

  @Override
  protected void onClosed(Status status) {
    Status sent = status.isOk() ? requireNonNull(closedWith) : status;
    transport.countClosedCall(sent);
    try {
      tracers.streamClosed(sent);
    } finally {
      if (listener != null) {
        Handoff.batchLast(
            status.isOk() ? null : transport.handoff(), () -> listener().closed(status));
      }
    }
  }
}
