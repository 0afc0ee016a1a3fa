package org.cuttle.grpc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.HOURS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.grpc.CallOptions;
import io.grpc.ChannelCredentials;
import io.grpc.ClientStreamTracer;
import io.grpc.ConnectivityState;
import io.grpc.Detachable;
import io.grpc.Grpc;
import io.grpc.HasByteBuffer;
import io.grpc.HttpConnectProxiedSocketAddress;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.MethodDescriptor.MethodType;
import io.grpc.ServerBuilder;
import io.grpc.Status;
import io.grpc.TlsChannelCredentials;
import io.grpc.stub.ClientCalls;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Policy;
import org.cuttle.RequestFailedException;
import org.cuttle.RetainedMessage;
import org.cuttle.metrics.Counter;
import org.cuttle.tcp.TcpProvider;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What gRPC has on Cuttle and not on Netty, and what it lacks. */
class CuttleOnlyTest extends GrpcRig {
  private static final int MIB = 1 << 20;

  private final Faults faults = new Faults(1);
  private final List<GrpcMessenger> messengers = new ArrayList<>();

  CuttleOnlyTest() {
    super(Ends.CUTTLE);
  }

  @AfterEach
  void everyBufferCameBack() throws InterruptedException {
    allTerminate();
    for (GrpcMessenger each : messengers.reversed()) {
      each.close();
      assertThat(each.messenger().counters())
          .containsEntry(Counter.BLOCKS_IN_USE, 0L)
          .containsEntry(Counter.MEMORY_IN_USE, 0L);
    }
  }

  /** Returns the server's messenger and the client's. */
  private List<Messenger> startOwn(UnaryOperator<MessengerBuilder> settings) throws IOException {
    messengers.add(
        GrpcMessenger.start(
            settings.apply(Messenger.builder("server")).bind("tcp://127.0.0.1:0"),
            (_, request) -> request.reply(new Envelope(request.type() + 1))));
    messengers.add(
        GrpcMessenger.start(
            settings.apply(Messenger.builder("client")).transport(faults.wrap(new TcpProvider()))));
    serve(CuttleServerBuilder.forMessenger(messengers.getFirst()));
    dial(
        CuttleChannelBuilder.forAddress(messengers.getFirst().messenger().address())
            .messenger(messengers.getLast()));
    return messengers.stream().map(GrpcMessenger::messenger).toList();
  }

  @Test
  void settingsReachBothMessengersAndLeaveTheCredentialsInForce() throws Exception {
    Certificates usual = Certificates.usual();
    Map<String, String> own = Map.of("cluster", "blue");
    serve(
        CuttleServerBuilder.forAddress(new InetSocketAddress(Ends.HOST, 0), usual.server().build())
            .configure(own));
    ChannelCredentials tls = usual.client().build();
    dial(CuttleChannelBuilder.forAddress(Ends.HOST, server.getPort(), tls).configure(own));
    roundTrip();
    dial(CuttleChannelBuilder.forAddress(Ends.HOST, server.getPort(), tls));
    call(UNARY).sendLast("").expect("close UNAVAILABLE");
    assertThatThrownBy(() -> CuttleServerBuilder.forPort(0).configure(Map.of("memoryLimt", 1)))
        .hasMessageContaining("memoryLimt");
  }

  @Test
  void aBrokenLinkFailsNoCall() throws Exception {
    Messenger client = startOwn(builder -> builder).getLast();
    Caller stream = call(DUPLEX).request(100);
    Served served = served().request(100).send();
    stream.expect("ready", "headers");
    for (int i = 0; i < 10; i++) {
      stream.call.sendMessage(bytes(MIB + i));
      served.call.sendMessage(bytes(MIB - i));
      faults.breakAll();
      roundTrip();
      served.expect((MIB + i) + " bytes");
      stream.expect((MIB - i) + " bytes");
    }
    assertThat(client.connections().getFirst().reconnects()).isPositive();
  }

  @Test
  void norDoesOneThatBreaksBetweenCallsOrInItsHandshake() throws Exception {
    startOwn(builder -> builder);
    faults.breakAfter(10);
    for (int i = 0; i < 50; i++) {
      roundTrip();
      faults.breakAll();
    }
    assertThat(faults.breaks()).isGreaterThan(10);
  }

  @Test
  void anOpenCallFailsSoonIfThePortKeepsRefusingAndTheChannelRecovers() throws Exception {
    startOwn(builder -> builder);
    Caller caller = call(DUPLEX);
    served();
    caller.expect("ready");
    faults.refuse(true).breakAll();
    caller.expect("close UNAVAILABLE");
    assertThat(caller.status.getDescription()).contains("Cannot connect to 'server'");
    Caller next = call(UNARY).sendLast("");
    next.expect("close UNAVAILABLE");
    assertThat(next.status.getDescription()).startsWith("Cannot connect to");
    awaitState(ConnectivityState.TRANSIENT_FAILURE);
    faults.refuse(false);
    awaitState(ConnectivityState.READY);
    roundTrip();
  }

  @Test
  void anOpenCallFailsSoonIfAnotherProcessAnswers() throws Exception {
    Messenger first = startOwn(builder -> builder).getFirst();
    Caller caller = call(DUPLEX);
    served();
    caller.expect("ready");
    first.stopListening();
    messengers.addFirst(GrpcMessenger.start(Messenger.builder("other").bind(first.address())));
    faults.breakAll();
    caller.expect("close UNAVAILABLE");
    call(UNARY).sendLast("").expect("close UNAVAILABLE");
  }

  @Test
  void anOpenCallOutlastsANetworkThatIsSilentForAWhile() throws Exception {
    Duration brief = Duration.ofMillis(400);
    Messenger client =
        startOwn(builder -> builder.silenceTimeout(brief).handshakeTimeout(brief.multipliedBy(2)))
            .getLast();
    Caller caller = call(DUPLEX, CallOptions.DEFAULT.withWaitForReady()).request(1);
    Served served = served();
    caller.expect("ready");
    faults.silence(true);
    awaitState(ConnectivityState.IDLE);
    for (int i = 0; i < 3; i++) {
      Connection probe =
          client.connect(messengers.getFirst().messenger().address(), Policy.lossyClient());
      assertThatThrownBy(() -> probe.awaitConnected(Duration.ofSeconds(Ends.PATIENCE_SECONDS)))
          .isInstanceOf(IOException.class);
    }
    faults.silence(false);
    served.send("still here").close(Status.OK);
    caller.expect("headers", "still here", "close OK");
  }

  /** The sender does not watch isReady, so it waits whenever the limit is reached. */
  @Test
  void aSlowReaderOfAGibibyteKeepsBothEndsWithinTheirLimits() throws Exception {
    List<Messenger> both = startOwn(builder -> builder.memoryLimit(64 * MIB));
    Caller caller = call(DOWNLOAD).sendLast("");
    Served served = served().send();
    String piece = bytes(MIB);
    AtomicInteger sent = new AtomicInteger();
    Thread sender =
        Thread.ofPlatform()
            .start(
                () -> {
                  for (; sent.get() < 1024; sent.incrementAndGet()) {
                    served.call.sendMessage(piece);
                  }
                  served.close(Status.OK);
                });
    caller.expect("headers");
    for (int read = 0; read < 1024; read++) {
      if (read % 128 == 0) {
        await(() -> !sender.isAlive() || sender.getState() == Thread.State.TIMED_WAITING);
        roundTrip();
      }
      assertThat(sent.get() - read).isLessThan(80);
      for (Messenger each : both) {
        assertThat(each.counters().get(Counter.MEMORY_IN_USE)).isLessThan(64L * MIB);
      }
      caller.request(1).expect(MIB + " bytes");
    }
    caller.expect("close OK");
    assertThat(both.getFirst().counters().get(Counter.BYTES_COPIED)).isLessThan(MIB);
  }

  @Test
  void atTheLimitADirectExecutorFailsItsCallAndNoOther() throws Exception {
    startOwn(builder -> builder.memoryLimit(64 * MIB));
    server.shutdownNow().awaitTermination();
    serve(
        CuttleServerBuilder.forMessenger(messengers.getFirst())
            .directExecutor()
            .addService(flood(200, MIB)));
    Caller caller = call(FLOOD, CallOptions.DEFAULT.withWaitForReady()).request(200).sendLast("");
    caller.skipTo("close RESOURCE_EXHAUSTED");
    assertThat(caller.status.getDescription()).contains("memoryLimit", "isReady");
    roundTrip();
  }

  @Test
  void aSenderThatWaitsAtTheLimitIsFreedByACancel() throws Exception {
    startOwn(builder -> builder.memoryLimit(64 * MIB));
    Caller caller = call(UPLOAD);
    served();
    Thread sender =
        Thread.ofPlatform()
            .start(() -> IntStream.range(0, 200).forEach(_ -> caller.call.sendMessage(bytes(MIB))));
    await(() -> sender.getState() == Thread.State.TIMED_WAITING);
    server.shutdownNow();
    assertThat(sender.join(Duration.ofSeconds(Ends.PATIENCE_SECONDS))).isTrue();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 100, 8191, 8192, 70_000, 5 * MIB + 1})
  void aMessageOfUnknownLengthLeavesFromPooledBuffers(int length) throws Exception {
    Messenger client = startOwn(builder -> builder).getLast();
    server.shutdownNow().awaitTermination();
    serve(CuttleServerBuilder.forMessenger(messengers.getFirst()).maxInboundMessageSize(8 * MIB));
    String text =
        new Random(length)
            .ints(length, 'a', 'z')
            .collect(StringBuilder::new, StringBuilder::appendCodePoint, StringBuilder::append)
            .toString();
    MethodDescriptor.Marshaller<String> unmeasured =
        new MethodDescriptor.Marshaller<>() {
          @Override
          public InputStream stream(String message) {
            return new SequenceInputStream(
                InputStream.nullInputStream(), new ByteArrayInputStream(message.getBytes(UTF_8)));
          }

          @Override
          public String parse(InputStream in) {
            throw new AssertionError("A client parses no request");
          }
        };
    call(
            UNARY.toBuilder().setRequestMarshaller(unmeasured).build(),
            CallOptions.DEFAULT.withWaitForReady())
        .sendLast(text);
    Served served = served().request(1);
    served.skipTo("half-close");
    assertThat(served.last).isEqualTo(text);
    assertThat(client.counters().get(Counter.BYTES_COPIED)).isLessThan(100_000);
  }

  @Test
  void callsBeyondTheMessengersLimitWaitTheirTurn() throws Exception {
    startOwn(builder -> builder.maxPendingRequests(4));
    roundTrip();
    List<Caller> callers =
        IntStream.range(0, 40)
            .mapToObj(i -> call(i % 2 == 0 ? UNARY : DOWNLOAD).request(1).sendLast(""))
            .toList();
    Caller hasty = call(UNARY, CallOptions.DEFAULT.withDeadlineAfter(500, MILLISECONDS));
    hasty.sendLast("").expect("close DEADLINE_EXCEEDED");
    assertThat(hasty.status.getDescription()).contains("maxPendingRequests");
    for (Caller _ : callers) {
      answer();
    }
    for (Caller caller : callers) {
      caller.expect("headers", "pong", "close OK");
    }
  }

  @Test
  void aCallBeyondTheServersLimitAloneFailsBeforeItsMethodRuns() throws Exception {
    startOwn(builder -> builder).getFirst().reconfigure(Map.of("maxPendingRequests", 1));
    Caller first = call(UNARY).request(1).sendLast("first");
    Served open = served().request(1);
    for (MethodDescriptor<String, String> method : List.of(UNARY, DUPLEX)) {
      Caller refused = call(method).request(1).sendLast("refused");
      refused.skipTo("close UNAVAILABLE");
      assertThat(refused.status.getDescription()).contains("maxPendingRequests is reached");
    }
    open.send("pong").close(Status.OK);
    first.skipTo("close OK");
    call(UNARY).sendLast("next");
    served().request(1).expect("next");
  }

  @Test
  void aMessageOverTheMessengersLimitFailsOnlyItsCall() throws Exception {
    startOwn(builder -> builder.maxMessageSize(MIB));
    roundTrip();
    call(UNARY).sendLast(bytes(MIB + 1)).expect("close RESOURCE_EXHAUSTED");
    for (MethodDescriptor<String, String> method : List.of(UNARY, DOWNLOAD)) {
      Caller caller = call(method).request(1).sendLast("");
      served().send(bytes(MIB + 1)).close(Status.OK);
      caller.skipTo("close RESOURCE_EXHAUSTED");
    }
    roundTrip();
  }

  @Test
  void aMarshallerMayKeepTheBufferThatItsMessageLandedIn() throws Exception {
    startOwn(builder -> builder);
    MethodDescriptor<String, InputStream> raw =
        UNARY.toBuilder(
                UNARY.getRequestMarshaller(),
                new MethodDescriptor.Marshaller<InputStream>() {
                  @Override
                  public InputStream stream(InputStream message) {
                    return message;
                  }

                  @Override
                  public InputStream parse(InputStream in) {
                    return ((Detachable) in).detach();
                  }
                })
            .build();
    Future<InputStream> reply =
        ClientCalls.futureUnaryCall(channel.newCall(raw, CallOptions.DEFAULT), "");
    served().send(bytes(MIB)).close(Status.OK);
    try (InputStream kept = reply.get()) {
      roundTrip();
      ByteBuffer landed = ((HasByteBuffer) kept).getByteBuffer();
      assertThat(landed.isDirect()).isTrue();
      assertThat(landed).isEqualTo(ByteBuffer.wrap(bytes(MIB).getBytes(UTF_8)));
    }
  }

  @Test
  void theApplicationsOwnMessagesAndMalformedCallsShareTheMessenger() throws Exception {
    List<Messenger> both = startOwn(builder -> builder);
    Connection connection = both.getLast().connect(both.getFirst().address());
    Duration patience = Duration.ofSeconds(Ends.PATIENCE_SECONDS);
    try (RetainedMessage reply = connection.requestBlocking(new Envelope(7), patience)) {
      assertThat(reply.type()).isEqualTo(8);
    }
    Random random = new Random(1);
    for (int i = 0; i < 500; i++) {
      byte[] front = new byte[random.nextInt(40)];
      for (int at = 0; at < front.length; at++) {
        front[at] = (byte) (random.nextInt(4) == 0 ? random.nextInt(5) : 0);
      }
      Envelope call = new Envelope(0x67525000 + i % 16).front(front).data(new byte[i * 50]);
      try (RetainedMessage reply = connection.requestBlocking(call, patience)) {
        assertThat(reply.front().getByte(0)).isEqualTo((byte) Status.Code.UNIMPLEMENTED.value());
      } catch (RequestFailedException malformed) {
        assertThat(malformed.code()).isEqualTo(256 + Status.Code.INTERNAL.value());
      }
    }
    roundTrip();
  }

  @Test
  void anExecutorThatRefusesFailsTheCall() throws Exception {
    start(
        builder ->
            builder.executor(
                _ -> {
                  throw new RejectedExecutionException();
                }),
        _ -> {});
    call(UNARY).sendLast("").expect("close RESOURCE_EXHAUSTED");
  }

  @Test
  void bothEndsHearOfTheEndOfACallWhoseExecutorsHaveFilledUp() throws Exception {
    AtomicBoolean full = new AtomicBoolean();
    Executor executor =
        task -> {
          if (full.get()) {
            throw new RejectedExecutionException();
          }
          task.run();
        };
    start(builder -> builder.executor(executor), builder -> builder.executor(executor));
    Caller caller = call(DUPLEX).request(1);
    Served served = served();
    caller.expect("ready");
    roundTrip();
    full.set(true);
    served.send("refused");
    caller.expect("close INTERNAL");
    served.expect("cancel");
  }

  /** The client has not asked for the message, so it cannot have seen the status behind it. */
  @Test
  void aSenderDoesNotWaitForACallThatTheServerHasClosed() throws Exception {
    start();
    Caller caller = call(DUPLEX);
    served().send("no").close(Status.PERMISSION_DENIED);
    for (int i = 0; i < 100; i++) {
      caller.call.sendMessage(bytes(MIB));
    }
    caller.request(1).skipTo("close PERMISSION_DENIED");
  }

  @Test
  void noCallOrServerOutlastsItsMessenger() throws Exception {
    startOwn(builder -> builder);
    faults.refuse(true);
    Caller caller = call(UNARY, CallOptions.DEFAULT.withWaitForReady()).sendLast("");
    awaitState(ConnectivityState.TRANSIENT_FAILURE);
    messengers.getLast().close();
    caller.expect("close UNAVAILABLE");
    messengers.getFirst().close();
    assertThat(server.awaitTermination(Ends.PATIENCE_SECONDS, SECONDS)).isTrue();
  }

  @Test
  void aTracerThatThrowsAtTheEndLosesNoCallback() throws Exception {
    start();
    ClientStreamTracer.Factory throwing =
        new ClientStreamTracer.Factory() {
          @Override
          public ClientStreamTracer newClientStreamTracer(
              ClientStreamTracer.StreamInfo info, Metadata headers) {
            return new ClientStreamTracer() {
              @Override
              public void streamClosed(Status status) {
                throw new IllegalStateException("as the test asks");
              }
            };
          }
        };
    Caller caller =
        call(UNARY, CallOptions.DEFAULT.withStreamTracerFactory(throwing)).request(1).sendLast("");
    answer();
    caller.expect("headers", "pong", "close OK");
  }

  @Test
  void aStreamingServiceCannotAnswerAUnaryCallTwice() throws Exception {
    start();
    Caller caller = call(method("Download", MethodType.UNARY)).request(2).sendLast("");
    served().send("one", "two").expect("cancel");
    caller.expect("close INTERNAL");
  }

  @ParameterizedTest
  @ValueSource(strings = {"cuttle:///", "cuttle://", "cuttle:", "cuttle:tcp://"})
  void aTargetMayBeSpelledInEachUsualWay(String prefix) throws Exception {
    serve(ends.server(0));
    dial(
        Grpc.newChannelBuilder(
            prefix + "localhost:" + server.getPort(), InsecureChannelCredentials.create()));
    roundTrip();
  }

  /** gRPC's own resolver would throw. No such host exists, so the test needs no lookup. */
  @Test
  void aHostNameMayHaveAnUnderscore() {
    dial(CuttleChannelBuilder.forTarget("osd_1:7000").usePlaintext());
    assertThat(channel.authority()).isEqualTo("osd_1:7000");
  }

  @Test
  void otherTargetsStayWithNetty() {
    assertThat(
            List.of(
                Grpc.newChannelBuilder("localhost:1", InsecureChannelCredentials.create()),
                Grpc.newChannelBuilder("dns:///localhost:1", InsecureChannelCredentials.create()),
                ManagedChannelBuilder.forTarget("localhost:1"),
                ManagedChannelBuilder.forAddress("localhost", 1),
                ServerBuilder.forPort(1)))
        .allMatch(builder -> builder.getClass().getSimpleName().startsWith("Netty"));
  }

  @Test
  void aChannelDoesNotGoAroundItsProxy() throws Exception {
    serve(ends.server(0));
    dial(
        CuttleChannelBuilder.forAddress("127.0.0.1", server.getPort())
            .usePlaintext()
            .proxyDetector(
                target ->
                    HttpConnectProxiedSocketAddress.newBuilder()
                        .setTargetAddress((InetSocketAddress) target)
                        .setProxyAddress((InetSocketAddress) server.getListenSockets().getFirst())
                        .build()));
    Caller caller = call(UNARY).sendLast("");
    caller.expect("close UNAVAILABLE");
    assertThat(caller.status.getDescription()).contains("through an HTTP proxy");
  }

  /** The pings here are bare ones, since a channel would take half a minute to send enough. */
  @Test
  void aClientThatPingsMoreOftenThanIsPermittedIsSentAway() throws Exception {
    serve(ends.server(0).permitKeepAliveTime(1, HOURS).permitKeepAliveWithoutCalls(true));
    Trace heard = new Trace();
    try (Messenger client =
        Messenger.builder("client")
            .dispatcher((_, message) -> heard.add(Integer.toHexString(message.type())))
            .start()) {
      Connection connection = client.connect("tcp://127.0.0.1:" + server.getPort());
      for (int i = 0; i < 5; i++) {
        var _ =
            connection
                .request(new Envelope(0x67525010), Duration.ofHours(1))
                .thenAccept(RetainedMessage::close);
      }
      heard.expect("67525030");
    }
  }

  @Test
  void anOptionThatBelongsToTheMessengerIsRefusedInWords() throws Exception {
    startOwn(builder -> builder);
    GrpcMessenger own = messengers.getFirst();
    assertThatThrownBy(() -> CuttleServerBuilder.forMessenger(own).handshakeTimeout(1, SECONDS))
        .hasMessageContaining("set handshakeTimeout on that messenger");
    assertThatThrownBy(
            CuttleChannelBuilder.forTarget("localhost:1", TlsChannelCredentials.create())
                    .messenger(own)
                ::build)
        .hasMessageContaining("either TLS or a messenger");
  }

  @ParameterizedTest
  @ValueSource(strings = {"1.78.2", "1.87.0", "2.80.0", "unknown"})
  void anUnsuitableVersionOfGrpcIsRefusedInWords(String version) {
    assertThatThrownBy(() -> GrpcVersion.check(version))
        .hasMessageContaining("gRPC 1.79 to 1.86, and grpc-core is " + version);
  }
}
