package org.cuttle.grpc;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.grpc.CallCredentials;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ConnectivityState;
import io.grpc.Context;
import io.grpc.Grpc;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.SecurityLevel;
import io.grpc.ServerCall;
import io.grpc.Status;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import javax.net.ssl.SSLSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** What gRPC promises beyond its interoperability cases, on Netty and on Cuttle alike. */
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.grpc.Ends#all")
@Tag("verbs")
class SemanticsTest extends GrpcRig {
  SemanticsTest(Ends ends) {
    super(ends);
  }

  @Test
  void messagesWaitForDemandAndTheEndWaitsForThem() throws Exception {
    start();
    Caller caller = call(DUPLEX);
    caller.expect("ready");
    caller.sendLast("a", "b");
    Served served = served().request(1);
    served.expect("a");
    roundTrip();
    assertThat(served.isEmpty()).isTrue();
    served.request(1).expect("b", "half-close");
    served.send("c", "d").close(Status.ABORTED).expect("complete");
    caller.request(1).expect("headers", "c");
    roundTrip();
    assertThat(caller.isEmpty()).isTrue();
    caller.request(1).expect("d", "close ABORTED");
  }

  @Test
  void aSenderIsNotReadyWhileItsReaderIsNotReadingAndIsToldWhenItIs() throws Exception {
    start();
    Caller caller = call(DUPLEX);
    Served served = served().send();
    caller.expect("ready", "headers");
    int up = 0;
    int down = 0;
    for (; caller.call.isReady() && up < 1000; up++) {
      caller.call.sendMessage(bytes(100_000));
    }
    for (; served.call.isReady() && down < 1000; down++) {
      served.call.sendMessage(bytes(100_000));
    }
    assertThat(List.of(up, down)).allMatch(count -> count > 0 && count < 1000);
    roundTrip();
    served.request(up).expect(Collections.nCopies(up, "100000 bytes").toArray(String[]::new));
    caller.request(down).expect(Collections.nCopies(down, "100000 bytes").toArray(String[]::new));
    assertThat(caller.ready.tryAcquire(2, Ends.PATIENCE_SECONDS, SECONDS)).isTrue();
    assertThat(served.ready.tryAcquire(2, Ends.PATIENCE_SECONDS, SECONDS)).isTrue();
  }

  @Test
  void aDeadlineReachesTheServerAndEndsBothEnds() throws Exception {
    start();
    Caller patient =
        call(UNARY, CallOptions.DEFAULT.withDeadlineAfter(1, TimeUnit.HOURS)).sendLast("");
    assertThat(served().context.getDeadline().timeRemaining(TimeUnit.MINUTES)).isBetween(50L, 60L);
    patient.call.cancel("done", null);

    call(UNARY).sendLast("");
    assertThat(served().context.getDeadline()).isNull();

    Caller caller =
        call(
            DUPLEX,
            CallOptions.DEFAULT.withDeadlineAfter(Ends.PATIENCE_SECONDS * 25, MILLISECONDS));
    Served served = served();
    caller.skipTo("close DEADLINE_EXCEEDED");
    served.expect("cancel");
    assertThat(served.context.isCancelled()).isTrue();
  }

  @Test
  void cancellingAContextCancelsItsCallAtBothEnds() throws Exception {
    start();
    try (Context.CancellableContext context = Context.current().withCancellation()) {
      Caller caller = context.call(() -> call(UNARY)).sendLast("x");
      Served served = served().request(1);
      served.expect("x", "half-close");
      context.cancel(null);
      caller.expect("close CANCELLED");
      served.expect("cancel");
      context.call(() -> call(UNARY)).expect("close CANCELLED");
    }
  }

  @Test
  void aBlockedHandlerSeesItsContextCancelled() throws Exception {
    Trace handler = new Trace();
    start(
        builder ->
            builder.intercept(
                beforeEachCall(
                    () -> {
                      Semaphore cancelled = new Semaphore(0);
                      Context.current().addListener(_ -> cancelled.release(), Runnable::run);
                      handler.add("blocked");
                      cancelled.acquireUninterruptibly();
                      handler.add("woken");
                    })),
        _ -> {});
    Caller caller = call(UNARY).sendLast("");
    handler.expect("blocked");
    caller.call.cancel("enough", null);
    handler.expect("woken");
  }

  @Test
  void interceptorsRunLastAddedFirst() throws Exception {
    Trace order = new Trace();
    start(
        builder ->
            Stream.of("server 1", "server 2")
                .forEach(name -> builder.intercept(beforeEachCall(() -> order.add(name)))),
        builder ->
            Stream.of("client 1", "client 2")
                .forEach(
                    name ->
                        builder.intercept(
                            new ClientInterceptor() {
                              @Override
                              public <Q, R> ClientCall<Q, R> interceptCall(
                                  MethodDescriptor<Q, R> method,
                                  CallOptions options,
                                  Channel next) {
                                order.add(name);
                                return next.newCall(method, options);
                              }
                            })));
    roundTrip();
    order.expect("client 2", "client 1", "server 2", "server 1");
  }

  @Test
  void credentialsAreAppliedLaterOrFailTheCall() throws Exception {
    start(_ -> {}, builder -> builder.overrideAuthority(Certificates.NAME).userAgent("tester"));
    BlockingQueue<CallCredentials.MetadataApplier> asked = new LinkedBlockingQueue<>();
    Trace info = new Trace();
    CallOptions options =
        CallOptions.DEFAULT.withCallCredentials(
            new CallCredentials() {
              @Override
              public void applyRequestMetadata(
                  RequestInfo request, Executor executor, MetadataApplier applier) {
                info.add(request.getAuthority() + " " + request.getSecurityLevel());
                asked.add(applier);
              }
            });
    call(DUPLEX, options).sendLast("early");
    Metadata token = new Metadata();
    token.put(TEXT, "token");
    asked.poll(Ends.PATIENCE_SECONDS, SECONDS).apply(token);
    Served served = served().request(1);
    served.expect("early", "half-close");
    info.expect(Certificates.NAME + " " + served.call.getSecurityLevel());
    assertThat(served.call.getAuthority()).isEqualTo(Certificates.NAME);
    assertThat(served.headers.get(TEXT)).isEqualTo("token");
    assertThat(served.headers.get(Metadata.Key.of("user-agent", Metadata.ASCII_STRING_MARSHALLER)))
        .startsWith("tester");

    Caller refused = call(UNARY, options).sendLast("");
    asked.poll(Ends.PATIENCE_SECONDS, SECONDS).fail(Status.UNAUTHENTICATED);
    refused.expect("close UNAUTHENTICATED");
  }

  @Test
  void theServiceSeesWhoCalled() throws Exception {
    start();
    call(UNARY).sendLast("");
    ServerCall<String, String> call = served().call;
    InetSocketAddress remote =
        (InetSocketAddress) call.getAttributes().get(Grpc.TRANSPORT_ATTR_REMOTE_ADDR);
    assertThat(remote.getAddress().getHostAddress()).isEqualTo(Ends.HOST);
    SSLSession session = call.getAttributes().get(Grpc.TRANSPORT_ATTR_SSL_SESSION);
    boolean secured = ends == Ends.CUTTLE_WITH_TLS;
    assertThat(session == null ? null : session.getPeerPrincipal().getName())
        .isEqualTo(secured ? "CN=node" : null);
    assertThat(call.getSecurityLevel())
        .isEqualTo(secured ? SecurityLevel.PRIVACY_AND_INTEGRITY : SecurityLevel.NONE);
  }

  @Test
  void sizeLimitsFailOnlyTheirCall() throws Exception {
    start(
        builder -> builder.maxInboundMessageSize(1000),
        builder -> builder.maxInboundMessageSize(2000));
    Caller up = call(UNARY).sendLast(bytes(1001));
    served().request(1);
    up.expect("close RESOURCE_EXHAUSTED");

    Caller down = call(DOWNLOAD).request(2).sendLast("");
    Served served = served().send(bytes(2000));
    down.expect("headers", "2000 bytes");
    served.call.sendMessage(bytes(2001));
    down.expect("close RESOURCE_EXHAUSTED");
    assertThat(down.status.getDescription())
        .isEqualTo("gRPC message exceeds maximum size 2000: 2001");
    served.expect("cancel");

    Caller out =
        call(UNARY, CallOptions.DEFAULT.withMaxOutboundMessageSize(10)).sendLast(bytes(11));
    out.expect("close CANCELLED");
    assertThat(Status.fromThrowable(out.status.getCause()).getCode())
        .isEqualTo(Status.Code.RESOURCE_EXHAUSTED);
  }

  @Test
  void metadataOverTheLimitFailsItsCall() throws Exception {
    start();
    roundTrip();
    Metadata large = new Metadata();
    large.put(TEXT, bytes(9000));
    new Caller(channel, UNARY, CallOptions.DEFAULT, large).sendLast("").expect("close INTERNAL");
    roundTrip();
  }

  @Test
  void aServiceThatThrowsFailsItsCall() throws Exception {
    start();
    Caller caller = call(UNARY).sendLast("throw");
    served().request(1);
    caller.expect("close UNKNOWN");
    assertThat(caller.status.getDescription()).isEqualTo("Application error processing RPC");
  }

  @Test
  void aListenerOrAMarshallerThatThrowsCancelsItsCall() throws Exception {
    start();
    Caller caller = call(DOWNLOAD).request(1).sendLast("");
    Served served = served().send("throw");
    caller.expect("headers", "close CANCELLED");
    assertThat(caller.status.getDescription()).isEqualTo("Failed to read message.");
    served.expect("cancel");

    Caller writer = call(DUPLEX);
    writer.expect("ready");
    writer.call.sendMessage("unwritable");
    writer.expect("close CANCELLED");
  }

  @Test
  void misuseIsRefused() throws Exception {
    start();
    Caller caller = call(DUPLEX).sendLast();
    Served served = served();
    assertThatThrownBy(() -> caller.call.sendMessage("late")).hasMessage("call was half-closed");
    assertThatThrownBy(() -> served.call.sendMessage("early"))
        .hasMessage("sendHeaders has not been called");
    served.close(Status.OK);
    assertThatThrownBy(() -> served.close(Status.OK)).hasMessage("call already closed");
  }

  @Test
  void aCallFailsFastOrWaitsForTheServerAsItAsks() throws Exception {
    start();
    int port = server.getPort();
    server.shutdownNow().awaitTermination();
    assertThat(channel.getState(false)).isEqualTo(ConnectivityState.IDLE);
    call(UNARY).sendLast("").expect("close UNAVAILABLE");
    awaitState(ConnectivityState.TRANSIENT_FAILURE);
    Caller patient = call(UNARY, CallOptions.DEFAULT.withWaitForReady()).request(1).sendLast("");
    call(DUPLEX).expect("close UNAVAILABLE");
    serve(ends.server(port));
    answer();
    patient.expect("headers", "pong", "close OK");
    awaitState(ConnectivityState.READY);
    channel.enterIdle();
    awaitState(ConnectivityState.IDLE);
    channel.getState(true);
    awaitState(ConnectivityState.READY);
  }

  @Test
  void aChannelOutlivesARestartOfItsServer() throws Exception {
    start();
    roundTrip();
    int port = server.getPort();
    server.shutdown().awaitTermination();
    awaitState(ConnectivityState.IDLE);
    serve(ends.server(port));
    roundTrip();
  }

  @Test
  void aGracefulShutdownFinishesItsCallsAndTakesNoOthers() throws Exception {
    start();
    Caller caller = call(DUPLEX).request(1);
    Served served = served();
    ManagedChannel first = channel;
    server.shutdown();
    dial(ends.channel(server.getPort()));
    call(UNARY).sendLast("").expect("close UNAVAILABLE");
    first.shutdown();
    new Caller(first, UNARY, CallOptions.DEFAULT, new Metadata()).expect("close UNAVAILABLE");
    assertThat(List.of(server.isTerminated(), first.isTerminated())).containsOnly(false);
    assertThat(first.getState(false)).isEqualTo(ConnectivityState.SHUTDOWN);

    served.send("last").close(Status.OK).expect("complete");
    caller.expect("ready", "headers", "last", "close OK");
    assertThat(first.awaitTermination(Ends.PATIENCE_SECONDS, SECONDS)).isTrue();
    assertThat(server.awaitTermination(Ends.PATIENCE_SECONDS, SECONDS)).isTrue();
  }

  @Test
  void aForcedShutdownEndsCallsAtBothEnds() throws Exception {
    start();
    Caller caller = call(DUPLEX);
    Served served = served();
    caller.expect("ready");
    channel.shutdownNow();
    caller.expect("close UNAVAILABLE");
    served.expect("cancel");

    dial(ends.channel(server.getPort()));
    caller = call(DUPLEX);
    served = served();
    caller.expect("ready");
    server.shutdownNow();
    served.expect("cancel");
    assertThat(caller.next()).isIn("close UNAVAILABLE", "close CANCELLED");
  }
}
