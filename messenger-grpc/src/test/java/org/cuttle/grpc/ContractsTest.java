package org.cuttle.grpc;

import static java.util.concurrent.TimeUnit.HOURS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.grpc.Attributes;
import io.grpc.CallOptions;
import io.grpc.ClientTransportFilter;
import io.grpc.ConnectivityState;
import io.grpc.Grpc;
import io.grpc.Metadata;
import io.grpc.Server;
import io.grpc.ServerCall;
import io.grpc.ServerCallExecutorSupplier;
import io.grpc.ServerTransportFilter;
import io.grpc.Status;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What services take for granted of a transport, on Netty and on Cuttle alike. */
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.grpc.Ends#withoutTls")
@Tag("verbs")
class ContractsTest extends GrpcRig {
  private static final int MIB = 1 << 20;

  /** It is more than any window or queue holds. */
  private static final int MANY = 40;

  ContractsTest(Ends ends) {
    super(ends);
  }

  private static String[] large(int count) {
    return Collections.nCopies(count, MIB + " bytes").toArray(String[]::new);
  }

  @Test
  void sendingDoesNotBlockWhileNobodyReads() throws Exception {
    start();
    Caller caller = call(DUPLEX);
    Served served = served().send();
    caller.expect("ready", "headers");
    for (int i = 0; i < MANY; i++) {
      caller.call.sendMessage(bytes(MIB));
      served.call.sendMessage(bytes(MIB));
    }
    roundTrip();
    served.request(MANY).expect(large(MANY));
    caller.request(MANY).expect(large(MANY));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aServiceMayIgnoreIsReady(boolean direct) throws Exception {
    start(
        builder -> (direct ? builder.directExecutor() : builder).addService(flood(2 * MANY, MIB)),
        _ -> {});
    Caller caller = call(FLOOD).request(2 * MANY).sendLast("");
    caller.expect("headers");
    caller.expect(large(2 * MANY));
    caller.expect("close OK");
  }

  @Test
  void requestsThatNobodyHasAskedForHoldUpNoOtherCall() throws Exception {
    start();
    Served first = null;
    for (int i = 0; i < MANY; i++) {
      call(UNARY).sendLast(bytes(MIB));
      first = first == null ? served() : first;
    }
    for (int i = 1; i < MANY; i++) {
      served();
    }
    roundTrip();
    first.request(1).expect(MIB + " bytes", "half-close");
  }

  @Test
  void aStatusThatAnInterceptorThrowsReachesTheCaller() throws Exception {
    start(
        builder ->
            builder.intercept(
                beforeEachCall(
                    () -> {
                      throw Status.UNAUTHENTICATED.withDescription("no token").asRuntimeException();
                    })),
        _ -> {});
    Caller caller = call(UNARY).sendLast("");
    caller.expect("close UNAUTHENTICATED");
    assertThat(caller.status.getDescription()).isEqualTo("no token");
  }

  @Test
  void aCallHasItsAddressesAndTheUsualHeaders() throws Exception {
    start();
    Caller caller = call(DUPLEX, CallOptions.DEFAULT.withDeadlineAfter(1, HOURS));
    Served served = served().send();
    caller.expect("ready", "headers");
    assertThat(served.headers.keys())
        .contains("grpc-timeout", "content-type", "user-agent", "grpc-accept-encoding");
    InetSocketAddress listening = new InetSocketAddress(Ends.HOST, server.getPort());
    assertThat(served.call.getAttributes().get(Grpc.TRANSPORT_ATTR_LOCAL_ADDR))
        .isEqualTo(listening);
    Attributes atClient = caller.call.getAttributes();
    assertThat(atClient.get(Grpc.TRANSPORT_ATTR_REMOTE_ADDR)).isEqualTo(listening);
    assertThat(((InetSocketAddress) atClient.get(Grpc.TRANSPORT_ATTR_LOCAL_ADDR)).getAddress())
        .isEqualTo(listening.getAddress());
  }

  @Test
  void aShutdownFreesThePortWhileCallsGoOn() throws Exception {
    start();
    Caller caller = call(DUPLEX).request(1);
    Served served = served();
    int port = server.getPort();
    Server old = server.shutdown();
    awaitState(ConnectivityState.IDLE);
    serve(ends.server(port));
    roundTrip();
    served.send("last").close(Status.OK);
    caller.expect("ready", "headers", "last", "close OK");
    assertThat(old.awaitTermination(Ends.PATIENCE_SECONDS, SECONDS)).isTrue();
  }

  @Test
  void aShortReplyThatNobodyReadsKeepsNeitherEndFromTerminating() throws Exception {
    start();
    Caller caller = call(DOWNLOAD).sendLast("");
    served().send("a", "b", "c").close(Status.OK);
    caller.expect("headers");
    assertThat(channel.shutdown().awaitTermination(Ends.PATIENCE_SECONDS, SECONDS)).isTrue();
    assertThat(server.shutdown().awaitTermination(Ends.PATIENCE_SECONDS, SECONDS)).isTrue();
    caller.request(3).expect("a", "b", "c", "close OK");
  }

  @Test
  void filtersSeeEachConnectionAndCanMarkIt() throws Exception {
    Attributes.Key<String> mark = Attributes.Key.create("mark");
    Trace atServer = new Trace();
    Trace atClient = new Trace();
    start(
        builder ->
            builder.addTransportFilter(
                new ServerTransportFilter() {
                  @Override
                  public Attributes transportReady(Attributes seen) {
                    return seen.toBuilder().set(mark, "server").build();
                  }

                  @Override
                  public void transportTerminated(Attributes seen) {
                    atServer.add(seen.get(mark));
                  }
                }),
        builder ->
            builder.addTransportFilter(
                new ClientTransportFilter() {
                  @Override
                  public Attributes transportReady(Attributes seen) {
                    return seen.toBuilder().set(mark, "client").build();
                  }

                  @Override
                  public void transportTerminated(Attributes seen) {
                    atClient.add(seen.get(mark));
                  }
                }));
    call(UNARY).sendLast("");
    assertThat(served().call.getAttributes().get(mark)).isEqualTo("server");
    channel.shutdownNow();
    atServer.expect("server");
    atClient.expect("client");
  }

  @Test
  void aCallMayHaveAnExecutorOfItsOwnAtEitherEnd() throws Exception {
    Trace used = new Trace();
    start(
        builder ->
            builder.callExecutor(
                new ServerCallExecutorSupplier() {
                  @Override
                  public <Q, R> Executor getExecutor(ServerCall<Q, R> call, Metadata headers) {
                    return headers.containsKey(TEXT) ? marking(used) : null;
                  }
                }),
        _ -> {});
    roundTrip();
    assertThat(used.isEmpty()).isTrue();
    Metadata chosen = new Metadata();
    chosen.put(TEXT, "");
    new Caller(channel, UNARY, CallOptions.DEFAULT, chosen).request(1).sendLast("");
    answer();
    used.expect("used");

    Trace atClient = new Trace();
    Caller caller =
        call(UNARY, CallOptions.DEFAULT.withExecutor(marking(atClient))).request(1).sendLast("");
    answer();
    caller.expect("headers", "pong", "close OK");
    atClient.expect("used");
  }

  private static Executor marking(Trace used) {
    return task -> {
      used.add("used");
      Thread.startVirtualThread(task);
    };
  }

  @Test
  void aCallThatBeginsAsTheServerRetiresItsConnectionDoesNotFail() throws Exception {
    start(builder -> builder.maxConnectionAge(1, SECONDS), builder -> builder.disableRetry());
    roundTrip();
    Caller late = call(UNARY).request(1);
    awaitState(ConnectivityState.IDLE);
    late.sendLast("");
    answer();
    late.expect("headers", "pong", "close OK");
  }

  @Test
  void anIdleConnectionIsClosed() throws Exception {
    start(builder -> builder.maxConnectionIdle(1, SECONDS), _ -> {});
    roundTrip();
    awaitState(ConnectivityState.IDLE);
    roundTrip();
  }

  @Test
  void anOldConnectionIsReplacedAndItsCallsGetTheirGrace() throws Exception {
    start(
        builder -> builder.maxConnectionAge(1, SECONDS).maxConnectionAgeGrace(1, SECONDS), _ -> {});
    Caller caller = call(DUPLEX);
    Served served = served();
    caller.expect("ready");
    awaitState(ConnectivityState.IDLE);
    roundTrip();
    served.expect("cancel");
    assertThat(caller.next()).startsWith("close").isNotEqualTo("close OK");
  }

  /**
   * A direct executor that blocks stops its transport's thread, as a pause of the process would.
   */
  @Test
  void aServersKeepalivesEndTheCallsOfAFrozenClient() throws Exception {
    start(
        builder ->
            builder
                .keepAliveTime(50, MILLISECONDS)
                .keepAliveTimeout(Ends.PATIENCE_SECONDS * 50, MILLISECONDS),
        builder -> builder.directExecutor());
    CompletableFuture<Void> thaw = new CompletableFuture<>();
    try {
      roundTrip();
      Caller caller = call(DOWNLOAD).request(1).sendLast("");
      caller.onHeaders = thaw::join;
      served().send().expect("cancel");
    } finally {
      thaw.complete(null);
    }
  }

  /** gRPC pings no sooner than after 10 s. */
  @Test
  void aClientsKeepalivesEndItsCallsToAFrozenServer() throws Exception {
    CompletableFuture<Void> thaw = new CompletableFuture<>();
    start(
        builder -> builder.directExecutor().intercept(beforeEachCall(thaw::join)),
        builder -> builder.keepAliveTime(10, SECONDS).keepAliveTimeout(100, MILLISECONDS));
    try {
      Caller caller = call(UNARY).sendLast("");
      caller.expect("close UNAVAILABLE");
      assertThat(caller.status.getDescription()).contains("Keepalive failed");
    } finally {
      thaw.complete(null);
    }
  }
}
