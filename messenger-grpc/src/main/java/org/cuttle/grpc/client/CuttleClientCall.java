package org.cuttle.grpc.client;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.grpc.Attributes;
import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.ClientStreamTracer;
import io.grpc.Compressor;
import io.grpc.Context;
import io.grpc.Contexts;
import io.grpc.Deadline;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import org.cuttle.grpc.call.CallSettings;
import org.cuttle.grpc.call.Deserializer;
import org.cuttle.grpc.call.SerialTask;
import org.cuttle.grpc.call.Serializer;
import org.cuttle.grpc.call.SharedThreads;
import org.cuttle.grpc.wire.Part.Body;
import org.cuttle.grpc.wire.Part.End;
import org.cuttle.grpc.wire.Part.Headers;
import org.cuttle.grpc.wire.Serialized;
import org.jspecify.annotations.Nullable;

/**
 * The caller's end of a call: it checks how it is used, keeps the deadline, and makes the
 * listener's callbacks. The rules for threads are {@link ClientCall}'s, but any thread may abort
 * it.
 */
final class CuttleClientCall<Q, R> extends ClientCall<Q, R>
    implements Exchange.Owner, Context.CancellationListener {
  private final CuttleChannel channel;
  private final MethodDescriptor<Q, R> method;
  private final CallOptions options;
  private final Context context = Context.current();
  private final List<ClientStreamTracer> tracers = new ArrayList<>(0);
  private final Serializer serializer;
  private final Deserializer deserializer;
  private final Exchange exchange;
  private final SerialTask callbacks;

  /** Set once, when the call ends. The listener is told on its executor. */
  private final AtomicReference<@Nullable End> outcome = new AtomicReference<>();

  private volatile @Nullable Future<?> deadlineTimer;
  private volatile @Nullable ChannelConnection connection;
  private volatile boolean readyDue;
  private @Nullable Listener<R> listener;
  private @Nullable RequestHeaders headers;
  private boolean cancelled;
  private boolean halfClosed;

  // Only the callbacks use these.
  private boolean hasHeaders;
  private boolean closed;

  CuttleClientCall(CuttleChannel channel, MethodDescriptor<Q, R> method, CallOptions options) {
    CallSettings settings = channel.settings.calls();
    this.channel = channel;
    this.method = method;
    this.options = options;
    this.serializer = new Serializer(channel.messenger, tracers);
    this.deserializer =
        new Deserializer(
            tracers,
            requireNonNullElse(options.getMaxInboundMessageSize(), settings.maxMessageBytes()));
    this.exchange = new Exchange(this, channel, method.getType(), options.isWaitForReady());
    this.callbacks =
        new SerialTask(
            requireNonNullElse(options.getExecutor(), settings.executor()),
            this::makeCallbacks,
            e ->
                abort(
                    Status.CANCELLED
                        .withDescription("The call's executor refused it")
                        .withCause(e)));
  }

  @Override
  public void start(Listener<R> listener, Metadata metadata) {
    check(this.listener == null, "Already started");
    check(!cancelled, "call was cancelled");
    this.listener = requireNonNull(listener);
    for (ClientStreamTracer.Factory factory : options.getStreamTracerFactories()) {
      tracers.add(
          factory.newClientStreamTracer(
              ClientStreamTracer.StreamInfo.newBuilder().setCallOptions(options).build(),
              metadata));
    }
    chooseCompressor();
    Deadline deadline = earlierOf(options.getDeadline(), context.getDeadline());
    headers =
        new RequestHeaders(channel, method, options, metadata, serializer.encoding(), deadline);
    channel.onStarted(this);
    context.addListener(this, Runnable::run);
    if (deadline != null) {
      keep(deadline);
    }
    if (outcome.get() != null) {
      unregister(); // It may have ended before the steps above.
    } else {
      exchange.start(requireNonNullElse(options.getOnReadyThreshold(), 0));
    }
  }

  @Override
  public void request(int messages) {
    check(listener != null, "Not started");
    exchange.request(messages);
  }

  @Override
  public void sendMessage(Q message) {
    checkMaySend("call was half-closed");
    Serialized bytes;
    try {
      bytes =
          serializer.serialize(
              method.streamRequest(message),
              requireNonNullElse(options.getMaxOutboundMessageSize(), Integer.MAX_VALUE));
    } catch (RuntimeException | Error e) {
      abort(Status.CANCELLED.withDescription("Failed to stream message").withCause(e));
      if (e instanceof Error error) {
        throw error;
      }
      return;
    }
    exchange.send(bytes);
  }

  @Override
  public void halfClose() {
    checkMaySend("call already half-closed");
    halfClosed = true;
    exchange.halfClose();
  }

  @Override
  public void cancel(@Nullable String message, @Nullable Throwable cause) {
    cancelled = true;
    if (listener != null) {
      abort(
          Status.CANCELLED
              .withDescription(requireNonNullElse(message, "Call cancelled without message"))
              .withCause(cause));
    }
  }

  @Override
  public boolean isReady() {
    return !halfClosed && exchange.isReady();
  }

  @Override
  public void setMessageCompression(boolean enabled) {
    serializer.setCompressing(enabled);
  }

  @Override
  public Attributes getAttributes() {
    ChannelConnection used = connection;
    return used == null ? Attributes.EMPTY : used.attributes();
  }

  @Override
  public void cancelled(Context ended) {
    abort(Contexts.statusFromCancelled(ended));
  }

  @Override
  public @Nullable Headers headersFor(ChannelConnection chosen) {
    RequestHeaders request = requireNonNull(headers);
    if (request.applyCredentials(chosen, () -> channel.subchannel.route(exchange), this::abort)) {
      return null;
    }
    if (connection == null) {
      for (ClientStreamTracer tracer : tracers) {
        tracer.streamCreated(chosen.attributes(), request.metadata());
        tracer.outboundHeaders();
      }
    }
    connection = chosen;
    return request.build();
  }

  @Override
  public void onPartDue() {
    callbacks.signal();
  }

  @Override
  public void onReady() {
    readyDue = true;
    callbacks.signal();
  }

  @Override
  public void abort(Status status) {
    if (outcome.get() == null && end(new End(status))) {
      callbacks.signal();
    }
  }

  private void chooseCompressor() {
    String name = options.getCompressor();
    if (name != null) {
      Compressor compressor = channel.settings.calls().compressors().lookupCompressor(name);
      serializer.setCompressor(compressor);
      if (compressor == null) {
        abort(Status.INTERNAL.withDescription("Unable to find compressor by name " + name));
      }
    }
  }

  private void keep(Deadline deadline) {
    Runnable expire =
        () ->
            abort(
                Status.DEADLINE_EXCEEDED.withDescription(
                    "The deadline passed "
                        + (connection == null
                            ? "before there was a connection to "
                            : "with no answer from ")
                        + channel.settings.address()));
    if (deadline.isExpired()) {
      expire.run();
    } else {
      deadlineTimer = deadline.runOnExpiration(expire, SharedThreads.TIMER);
    }
  }

  /** Returns false if the call had ended already. */
  private boolean end(End end) {
    if (!outcome.compareAndSet(null, end)) {
      return false;
    }
    exchange.end();
    unregister();
    return true;
  }

  private void unregister() {
    Future<?> timer = deadlineTimer;
    if (timer != null) {
      timer.cancel(false);
    }
    context.removeListener(this);
    channel.onEnded(this);
  }

  private void makeCallbacks() {
    Listener<R> to = requireNonNull(listener);
    Context previous = context.attach();
    try {
      while (outcome.get() == null && deliverNext(to)) {}
      End end = outcome.get();
      if (end != null && !closed) {
        closed = true;
        try {
          for (ClientStreamTracer tracer : tracers) {
            tracer.streamClosed(end.status());
          }
        } finally {
          to.onClose(end.status(), end.trailers());
        }
      }
    } finally {
      context.detach(previous);
    }
  }

  /** Returns false if nothing was due. A listener that throws cancels its call. */
  private boolean deliverNext(Listener<R> to) {
    String failure = "Failed to call onReady.";
    try {
      if (readyDue) {
        readyDue = false;
        to.onReady();
        return true;
      }
      switch (exchange.next()) {
        case null -> {
          return false;
        }
        case Headers received -> {
          failure = "Failed to read headers";
          deliver(received, to);
        }
        case Body body -> {
          failure = "Failed to read message.";
          deliver(body, to);
        }
        case End end -> {
          tracers.forEach(tracer -> tracer.inboundTrailers(end.trailers()));
          end(end);
        }
      }
    } catch (Throwable e) {
      abort(Status.CANCELLED.withDescription(failure).withCause(e));
    }
    return true;
  }

  private void deliver(Headers received, Listener<R> to) {
    if (hasHeaders) {
      abort(Status.INTERNAL.withDescription("Received headers twice"));
    } else if (!deserializer.setEncoding(
        received.encoding(), channel.settings.calls().decompressors())) {
      abort(Status.INTERNAL.withDescription("Can't find decompressor for " + received.encoding()));
    } else {
      hasHeaders = true;
      tracers.forEach(tracer -> tracer.inboundHeaders(received.metadata()));
      to.onHeaders(received.metadata());
    }
  }

  private void deliver(Body body, Listener<R> to) throws IOException {
    InputStream bytes;
    try {
      bytes = deserializer.open(body);
    } catch (StatusRuntimeException e) {
      abort(e.getStatus());
      return;
    }
    try (bytes) {
      to.onMessage(method.parseResponse(bytes));
    }
  }

  private void checkMaySend(String ifHalfClosed) {
    check(listener != null, "Not started");
    check(!cancelled, "call was cancelled");
    check(!halfClosed, ifHalfClosed);
  }

  private static void check(boolean holds, String otherwise) {
    if (!holds) {
      throw new IllegalStateException(otherwise);
    }
  }

  private static @Nullable Deadline earlierOf(@Nullable Deadline one, @Nullable Deadline other) {
    return one == null ? other : other == null ? one : one.minimum(other);
  }
}
