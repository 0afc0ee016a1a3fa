package org.cuttle.grpc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.grpc.CallOptions;
import io.grpc.ClientStreamTracer;
import io.grpc.ConnectivityState;
import io.grpc.Detachable;
import io.grpc.Grpc;
import io.grpc.HasByteBuffer;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.MethodDescriptor.MethodType;
import io.grpc.ServerBuilder;
import io.grpc.Status;
import io.grpc.TlsChannelCredentials;
import io.grpc.stub.ClientCalls;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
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
  void callsFailOnceTheSessionHasTimedOutAndTheChannelRecovers() throws Exception {
    startOwn(builder -> builder.sessionTimeout(Duration.ofMillis(300)));
    Caller caller = call(DUPLEX);
    Served served = served();
    caller.expect("ready");
    faults.refuse(true).breakAll();
    caller.expect("close UNAVAILABLE");
    served.expect("cancel");
    awaitState(ConnectivityState.TRANSIENT_FAILURE);
    faults.refuse(false);
    awaitState(ConnectivityState.READY);
    roundTrip();
  }

  /** The sender does not even watch isReady. */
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
      while (read % 64 == 0
          && sender.isAlive()
          && sender.getState() != Thread.State.TIMED_WAITING) {
        Thread.onSpinWait(); // Lets it get as far ahead as it can.
      }
      assertThat(sent.get() - read).isLessThan(32);
      for (Messenger each : both) {
        assertThat(each.counters().get(Counter.MEMORY_IN_USE)).isLessThan(64L * MIB);
      }
      caller.request(1).expect(MIB + " bytes");
    }
    caller.expect("close OK");
    assertThat(both.getFirst().counters().get(Counter.BYTES_COPIED)).isLessThan(MIB);
  }

  @Test
  void callsBeyondTheMessengersLimitWaitTheirTurn() throws Exception {
    startOwn(builder -> builder.maxPendingRequests(4));
    List<Caller> callers =
        IntStream.range(0, 40)
            .mapToObj(i -> call(i % 2 == 0 ? UNARY : DOWNLOAD).request(1).sendLast(""))
            .toList();
    for (Caller _ : callers) {
      answer();
    }
    for (Caller caller : callers) {
      caller.expect("headers", "pong", "close OK");
    }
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
      try (RetainedMessage reply =
          connection.requestBlocking(
              new Envelope(0x67525000 + i % 16).front(front).data(new byte[i * 50]), patience)) {
        assertThat(reply.front().getByte(0))
            .isIn(
                (byte) Status.Code.INTERNAL.value(),
                (byte) Status.Code.UNIMPLEMENTED.value(),
                (byte) Status.Code.DEADLINE_EXCEEDED.value());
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
  void callsThatWaitForReadyFailWhenTheirMessengerCloses() throws Exception {
    startOwn(builder -> builder);
    faults.refuse(true);
    Caller caller = call(UNARY, CallOptions.DEFAULT.withWaitForReady()).sendLast("");
    awaitState(ConnectivityState.TRANSIENT_FAILURE);
    messengers.getLast().close();
    caller.expect("close UNAVAILABLE");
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
  void whatIsLeftOutIsRefusedInWords() {
    CuttleChannelBuilder builder = CuttleChannelBuilder.forAddress("localhost", 1);
    assertThatThrownBy(builder::build).hasMessageContaining("call usePlaintext()");
    assertThatThrownBy(() -> builder.defaultLoadBalancingPolicy("round_robin"))
        .hasMessageContaining("round_robin: a channel has one address");
    assertThatThrownBy(
            () -> CuttleChannelBuilder.forTarget("localhost:1", TlsChannelCredentials.create()))
        .hasMessageContaining("a certificate at both ends");
    assertThatThrownBy(() -> CuttleServerBuilder.forPort(1).maxConnectionAge(1, SECONDS))
        .hasMessageContaining("does not have maxConnectionAge");
  }
}
