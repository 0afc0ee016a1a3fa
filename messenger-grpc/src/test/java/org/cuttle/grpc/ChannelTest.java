package org.cuttle.grpc;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.util.concurrent.Futures;
import io.grpc.CallOptions;
import io.grpc.InternalChannelz;
import io.grpc.InternalChannelz.ChannelStats;
import io.grpc.InternalChannelz.TransportStats;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.ClientCalls;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** Resolvers, balancers, retries and channelz, on Netty and on Cuttle alike. */
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.grpc.Ends#all")
@Tag("verbs")
class ChannelTest extends GrpcRig {
  private static final int CALLERS = 4;
  private static final int MAX_CALLS = 5_000_000;

  ChannelTest(Ends ends) {
    super(ends);
  }

  private static Map<String, ?> configWith(String key, Object value) {
    return Map.of("methodConfig", List.of(Map.of("name", List.of(Map.of()), key, value)));
  }

  private static Map<String, ?> retrying(String... codes) {
    return configWith(
        "retryPolicy",
        Map.of(
            "maxAttempts",
            5.0,
            "initialBackoff",
            "0.01s",
            "maxBackoff",
            "0.1s",
            "backoffMultiplier",
            2.0,
            "retryableStatusCodes",
            List.of(codes)));
  }

  @Test
  void aRetryPolicyTriesACallAgain() throws Exception {
    start(_ -> {}, builder -> builder.defaultServiceConfig(retrying("UNAVAILABLE")));
    Caller caller = call(DUPLEX).request(1).sendLast("a", "b");
    served().close(Status.UNAVAILABLE);
    Served second = served().request(2);
    second.expect("a", "b", "half-close");
    assertThat(
            second.headers.get(
                Metadata.Key.of("grpc-previous-rpc-attempts", Metadata.ASCII_STRING_MARSHALLER)))
        .isEqualTo("1");
    second.send("pong").close(Status.OK);
    caller.expect("ready", "headers", "pong", "close OK");
  }

  @Test
  void aHedgedCallTakesTheFirstAnswerAndCancelsTheOther() throws Exception {
    Map<String, ?> hedging = Map.of("maxAttempts", 2.0, "hedgingDelay", "0.01s");
    start(_ -> {}, builder -> builder.defaultServiceConfig(configWith("hedgingPolicy", hedging)));
    Caller caller = call(UNARY).request(1).sendLast("");
    Served slow = served();
    answer();
    caller.expect("headers", "pong", "close OK");
    slow.expect("cancel");
  }

  @Test
  void aServiceConfigSetsADeadline() throws Exception {
    start(_ -> {}, builder -> builder.defaultServiceConfig(configWith("timeout", "3600s")));
    call(UNARY).sendLast("");
    assertThat(served().context.getDeadline()).isNotNull();
  }

  @Test
  void channelzCountsTheCallsAndMessagesOfAConnection() throws Exception {
    start();
    roundTrip();
    roundTrip();
    InternalChannelz channelz = InternalChannelz.instance();
    var root = channelz.getRootChannels(0, 1000).channels.getLast();
    // gRPC counts a call only after it has told the caller of the call's end.
    await(() -> Futures.getUnchecked(root.getStats()).callsSucceeded == 2);
    ChannelStats stats = root.getStats().get();
    ChannelStats subchannel =
        channelz.getSubchannel(stats.subchannels.getFirst().getLogId().getId()).getStats().get();
    TransportStats socket =
        channelz.getSocket(subchannel.sockets.getFirst().getLogId().getId()).getStats().get().data;
    assertThat(List.of(socket.streamsStarted, socket.messagesSent, socket.messagesReceived))
        .containsOnly(2L);
    var served = channelz.getServers(0, 1000).servers.getLast().getStats().get();
    assertThat(served.callsStarted).isEqualTo(2);
    assertThat(served.listenSockets).hasSize(1);
  }

  @Test
  void whenItsServerIsKilledOpenCallsAndNewOnesFail() throws Exception {
    try (Child child = new Child(Replica.class, ends.name(), "a")) {
      dial(ends.channel(Integer.parseInt(child.readLine())));
      Caller open = call(DUPLEX).request(1);
      open.call.sendMessage("echo");
      open.skipTo("echo");
      child.kill();
      open.expect("close UNAVAILABLE");
      call(UNARY).sendLast("").expect("close UNAVAILABLE");
    }
  }

  @Test
  void noCallFailsWhileThreeServersAreRestartedInTurnAndOneIsKilled() throws Exception {
    Set<String> answers = ConcurrentHashMap.newKeySet();
    Queue<Status> failures = new ConcurrentLinkedQueue<>();
    AtomicInteger calls = new AtomicInteger();
    AtomicBoolean running = new AtomicBoolean(true);
    try (Replica a = new Replica(ends, "a");
        Replica b = new Replica(ends, "b");
        Child c = new Child(Replica.class, ends.name(), "c");
        ExecutorService callers = Executors.newCachedThreadPool()) {
      int portOfC = Integer.parseInt(c.readLine());
      // A JVM's first call is slow, and far slower beside busy callers. So the child process serves
      // one call before the callers start.
      dial(ends.channel(portOfC));
      call(UNARY).request(1).sendLast("").skipTo("close OK");
      channel.shutdown();
      dial(
          ends.channel(Resolver.targetOf(List.of(a.port(), b.port(), portOfC)))
              .defaultLoadBalancingPolicy("round_robin")
              .defaultServiceConfig(
                  // Netty reports a write to a socket that has just closed as UNKNOWN.
                  ends == Ends.NETTY
                      ? retrying("UNAVAILABLE", "UNKNOWN")
                      : retrying("UNAVAILABLE")));
      for (int i = 0; i < CALLERS; i++) {
        callers.execute(
            () -> {
              while (running.get() && calls.incrementAndGet() < MAX_CALLS) {
                try {
                  CallOptions options =
                      CallOptions.DEFAULT.withDeadlineAfter(Ends.PATIENCE_SECONDS, SECONDS);
                  answers.add(ClientCalls.blockingUnaryCall(channel, UNARY, options, ""));
                } catch (StatusRuntimeException e) {
                  failures.add(e.getStatus());
                }
              }
            });
      }
      try {
        await(() -> answers.containsAll(List.of("a0", "b0", "c0")));
        a.restart();
        await(() -> answers.contains("a1"));
        b.restart();
        await(() -> answers.contains("b1"));
        assertThat(c.ask()).isEqualTo("restarted");
        await(() -> answers.contains("c1"));
        c.kill();
        int atKill = calls.get();
        await(() -> calls.get() > atKill + 500);
      } finally {
        running.set(false);
      }
    }
    assertThat(failures).isEmpty();
  }
}
