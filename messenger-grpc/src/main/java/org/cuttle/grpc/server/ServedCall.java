package org.cuttle.grpc.server;

import static java.lang.System.Logger.Level.ERROR;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.grpc.Context;
import io.grpc.InternalServer;
import io.grpc.ServerMethodDefinition;
import io.grpc.ServerStreamTracer;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import org.cuttle.Message;
import org.cuttle.MessageStream;
import org.cuttle.Replier;
import org.cuttle.grpc.call.CallSettings;
import org.cuttle.grpc.call.Deserializer;
import org.cuttle.grpc.call.Inbound;
import org.cuttle.grpc.call.Outbound;
import org.cuttle.grpc.call.SerialTask;
import org.cuttle.grpc.call.Serializer;
import org.cuttle.grpc.call.SharedThreads;
import org.cuttle.grpc.call.Statuses;
import org.cuttle.grpc.wire.Part;
import org.cuttle.grpc.wire.Part.Body;
import org.cuttle.grpc.wire.Part.End;
import org.cuttle.grpc.wire.Part.Headers;
import org.cuttle.metrics.Logs;
import org.jspecify.annotations.Nullable;

/**
 * One call at a server, from its request to its last callback. Any thread may call it, except where
 * a method says otherwise.
 */
final class ServedCall implements Response.Owner {
  private static final System.Logger LOG = Logs.logger("org.cuttle.grpc.CuttleServerBuilder");
  private static final Status CLIENT_CANCELLED = Status.CANCELLED.withDescription("RPC cancelled");

  final Response response;
  final ServedConnection connection;

  private final CuttleServer server;
  private final CallSettings settings;
  private final Inbound inbound;
  private final SerialTask callbacks;
  private final List<ServerStreamTracer> tracers = new ArrayList<>(0);

  /**
   * Set once, when the call ends: OK if its status was sent, and otherwise why it was cancelled.
   */
  private final AtomicReference<@Nullable Status> outcome = new AtomicReference<>();

  private volatile Status closedWith = Status.OK;
  private volatile boolean readyDue = true;

  /** Null until {@link #open} is done. The headers are set before it. */
  private volatile Context.@Nullable CancellableContext context;

  private @Nullable Headers headers;

  // Only the callbacks use these.
  private @Nullable CuttleServerCall<?, ?> call;
  private boolean started;
  private boolean finished;

  ServedCall(CuttleServer server, ServedConnection connection, Replier replier) {
    this.server = server;
    this.settings = server.settings.calls();
    this.connection = connection;
    this.response = new Response(this, connection, replier);
    this.inbound = new Inbound(settings.maxMetadataBytes(), Status.OK);
    this.callbacks =
        new SerialTask(
            settings.executor(),
            this::makeCallbacks,
            e ->
                abort(
                    Status.RESOURCE_EXHAUSTED
                        .withDescription("The server's executor refused the call")
                        .withCause(e)));
  }

  /** Only the dispatcher may call it. */
  void open(Message request) {
    Context.CancellableContext made;
    try {
      if (request.isStream()) {
        inbound.add(request.retain());
      } else {
        inbound.addLast(request.retain());
      }
      if (!(inbound.next() instanceof Headers first)) {
        throw Status.INTERNAL.withDescription("The call has no headers").asRuntimeException();
      }
      headers = first;
      if (request.isStream()) {
        takeStream(request.stream());
      }
    } catch (IOException | TimeoutException | RuntimeException e) {
      abort(Statuses.ofLostCall(e));
      return;
    }
    try {
      made = newContext(headers);
    } catch (RuntimeException e) {
      LOG.log(ERROR, "A tracer of " + headers.method() + " has thrown", e);
      abort(Status.INTERNAL.withDescription("A stream tracer has thrown").withCause(e));
      return;
    }
    request.onCancel(() -> end(CLIENT_CANCELLED, false));
    context = made;
    callbacks.signal();
  }

  // For the service's end of the call.

  void request(int messages) {
    if (inbound.request(messages)) {
      callbacks.signal();
    }
  }

  boolean isCancelled() {
    Status status = outcome.get();
    return status != null && !status.isOk();
  }

  void close(End end) {
    closedWith = end.status();
    inbound.discard();
    response.send(end);
  }

  @Override
  public void abort(Status status) {
    end(status, true);
  }

  @Override
  public void onReady() {
    readyDue = true;
    signalIfOpen();
  }

  @Override
  public void onReplied(boolean sent) {
    end(sent ? Status.OK : CLIENT_CANCELLED, false);
  }

  private void takeStream(MessageStream stream) throws IOException, TimeoutException {
    Outbound outbound = response.attach(stream);
    var _ = inbound.attach(stream);
    stream.onReady(
        () -> {
          outbound.flush();
          if (fill()) {
            signalIfOpen();
          }
        });
  }

  private Context.CancellableContext newContext(Headers first) {
    Context base = Context.ROOT.withValue(InternalServer.SERVER_CONTEXT_KEY, server);
    for (ServerStreamTracer.Factory factory : server.settings.tracers()) {
      tracers.add(factory.newServerStreamTracer(first.method(), first.metadata()));
    }
    for (ServerStreamTracer tracer : tracers) {
      base = tracer.filterContext(base);
    }
    if (first.timeoutNanos() < 0) {
      return base.withCancellation();
    }
    Context.CancellableContext timed =
        base.withDeadlineAfter(first.timeoutNanos(), NANOSECONDS, SharedThreads.TIMER);
    timed.addListener(
        ended -> {
          if (ended.cancellationCause() instanceof TimeoutException) {
            abort(Status.DEADLINE_EXCEEDED.withDescription("The deadline passed at the server"));
          }
        },
        Runnable::run);
    return timed;
  }

  private boolean fill() {
    try {
      return inbound.fill();
    } catch (IOException | TimeoutException | StatusRuntimeException e) {
      onInboundFailed(e);
      return false;
    }
  }

  /**
   * A stream also fails when its call is answered or cancelled, and the call hears of those in
   * other ways.
   */
  private void onInboundFailed(Exception cause) {
    if (cause instanceof StatusRuntimeException malformed) {
      abort(malformed.getStatus());
    }
  }

  private void end(Status status, boolean tellClient) {
    if (!outcome.compareAndSet(null, status)) {
      return;
    }
    inbound.discard();
    response.abort(tellClient ? status : null);
    Context.CancellableContext running = context;
    if (running != null && !status.isOk()) {
      // A handler may be blocked until it sees this, so it cannot wait for its turn among the
      // callbacks.
      SharedThreads.CALLBACKS.execute(() -> cancelContext(running, status));
    }
    signalIfOpen();
    server.onEnded(this);
  }

  private void signalIfOpen() {
    if (context != null) {
      callbacks.signal();
    }
  }

  private void makeCallbacks() {
    Context.CancellableContext running = requireNonNull(context);
    Context previous = running.attach();
    try {
      while (outcome.get() == null && deliverNext()) {}
      Status status = outcome.get();
      if (status != null && !finished) {
        finished = true;
        finish(running, status);
      }
    } finally {
      running.detach(previous);
    }
  }

  /** Returns false if nothing was due. A service that throws fails its call. */
  private boolean deliverNext() {
    try {
      if (!started) {
        started = true;
        start(requireNonNull(headers));
        return true;
      }
      return call != null && deliverNext(call);
    } catch (Throwable e) {
      LOG.log(ERROR, "The service of " + requireNonNull(headers).method() + " has thrown", e);
      Status status =
          Status.UNKNOWN.withDescription("Application error processing RPC").withCause(e);
      if (call == null || call.markClosed()) {
        close(new End(status));
      }
      return true;
    }
  }

  private boolean deliverNext(CuttleServerCall<?, ?> to) throws IOException {
    if (readyDue) {
      readyDue = false;
      to.onReady();
      return true;
    }
    Part part;
    try {
      part = inbound.next();
    } catch (IOException | TimeoutException | StatusRuntimeException e) {
      onInboundFailed(e);
      return false;
    }
    switch (part) {
      case null -> {}
      case Headers _ -> abort(Status.INTERNAL.withDescription("Received headers twice"));
      case Body body -> to.onMessage(body);
      case End _ -> to.onHalfClose();
    }
    return part != null;
  }

  private void start(Headers first) {
    ServerMethodDefinition<?, ?> method = server.findMethod(first.method(), first.authority());
    Deserializer deserializer = new Deserializer(tracers, settings.maxMessageBytes());
    if (!deserializer.setEncoding(first.encoding(), settings.decompressors())) {
      close(
          new End(
              Status.UNIMPLEMENTED.withDescription(
                  "Can't find decompressor for " + first.encoding())));
    } else if (method == null) {
      close(new End(Status.UNIMPLEMENTED.withDescription("Method not found: " + first.method())));
    } else {
      call =
          new CuttleServerCall<>(
              this,
              method,
              first,
              settings.compressors(),
              new Serializer(connection.messenger, tracers),
              deserializer);
      call.start(server.settings.interceptors(), tracers);
    }
  }

  private void finish(Context.CancellableContext running, Status status) {
    try {
      if (!status.isOk()) {
        cancelContext(running, status);
      }
      for (ServerStreamTracer tracer : tracers) {
        tracer.streamClosed(status.isOk() ? closedWith : status);
      }
    } finally {
      try {
        if (call != null) {
          call.onEnded(status.isOk());
        }
      } finally {
        running.cancel(null);
      }
    }
  }

  private static void cancelContext(Context.CancellableContext running, Status status) {
    running.cancel(status.asRuntimeException());
  }
}
