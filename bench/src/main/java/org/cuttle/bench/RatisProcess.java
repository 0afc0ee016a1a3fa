package org.cuttle.bench;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.ratis.RaftConfigKeys;
import org.apache.ratis.client.RaftClient;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.grpc.GrpcConfigKeys;
import org.apache.ratis.netty.NettyConfigKeys;
import org.apache.ratis.protocol.Message;
import org.apache.ratis.protocol.RaftGroup;
import org.apache.ratis.protocol.RaftGroupId;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.retry.RetryPolicies;
import org.apache.ratis.rpc.RpcType;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.RaftServerConfigKeys;
import org.apache.ratis.statemachine.TransactionContext;
import org.apache.ratis.statemachine.impl.BaseStateMachine;
import org.apache.ratis.thirdparty.com.google.protobuf.UnsafeByteOperations;
import org.apache.ratis.util.IOUtils;
import org.apache.ratis.util.TimeDuration;
import org.cuttle.Address;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Figures;
import org.cuttle.ratis.CuttleRpcType;
import org.jspecify.annotations.Nullable;

/**
 * One JVM of {@link RatisBenchmark}, which runs either a server or the clients. Ratis has its
 * default settings, except that election time-outs are longer. Only the main thread uses it.
 */
public final class RatisProcess {
  static final int CLIENTS = 4;

  private static final Duration ROUND = Duration.ofMillis(1500);

  private final RpcType type;
  private @Nullable RaftServer running;

  private RatisProcess(RpcType type) {
    this.type = type;
  }

  /** Answers the benchmark's questions, on the transport that the one argument names. */
  public static void main(String[] args) {
    System.setProperty("org.slf4j.simpleLogger.log.org.apache.ratis", "off");
    RpcType type = args[0].equals("Cuttle") ? new CuttleRpcType() : RpcType.valueOf(args[0]);
    Dialogue.answerAll(new RatisProcess(type)::answer);
  }

  private Object answer(List<String> words) throws IOException, InterruptedException {
    if (words.getFirst().equals("stop")) {
      requireNonNull(running).close();
      return "stopped";
    }
    RaftGroup group = groupAt(words.get(1));
    if (words.getFirst().equals("write")) {
      return measure(group, Integer.parseInt(words.get(2)), Integer.parseInt(words.get(3)));
    }
    RaftPeer own = group.getPeer(RaftPeerId.valueOf("s" + words.get(2)));
    running = startServer(type, group, own, Path.of(words.get(3)));
    return "started";
  }

  /** Returns the group whose servers listen on these ports, which have commas between them. */
  private static RaftGroup groupAt(String ports) {
    List<RaftPeer> peers = new ArrayList<>();
    for (String port : ports.split(",", -1)) {
      peers.add(
          RaftPeer.newBuilder().setId("s" + peers.size()).setAddress("127.0.0.1:" + port).build());
    }
    return RaftGroup.valueOf(
        RaftGroupId.valueOf(UUID.nameUUIDFromBytes(ports.getBytes(UTF_8))), peers);
  }

  /** Returns the commits a second, while each client keeps {@code inFlight} writes under way. */
  private double measure(RaftGroup group, int size, int inFlight)
      throws IOException, InterruptedException {
    List<RaftClient> clients = new ArrayList<>();
    AtomicBoolean writing = new AtomicBoolean(true);
    try {
      byte[] payload = new byte[size];
      new SplittableRandom(1).nextBytes(payload);
      Message write = Message.valueOf(UnsafeByteOperations.unsafeWrap(payload));
      AtomicLong commits = new AtomicLong();
      List<Thread> writers = new ArrayList<>();
      for (int i = 0; i < CLIENTS; i++) {
        RaftClient client =
            RaftClient.newBuilder()
                .setProperties(properties(type))
                .setRaftGroup(group)
                .setRetryPolicy(
                    RetryPolicies.retryUpToMaximumCountWithFixedSleep(
                        200, TimeDuration.valueOf(50, TimeUnit.MILLISECONDS)))
                .build();
        clients.add(client);
        client.io().send(write); // It finds the leader.
        writers.add(new Thread(() -> keepWriting(client, write, inFlight, writing, commits)));
      }
      writers.forEach(Thread::start);
      Thread.sleep(ROUND.dividedBy(3));
      double rate = Figures.rate(commits::get, ROUND);
      writing.set(false);
      for (Thread writer : writers) {
        writer.join();
      }
      return rate;
    } finally {
      writing.set(false);
      clients.parallelStream().forEach(each -> IOUtils.cleanup(null, each));
    }
  }

  private static void keepWriting(
      RaftClient client, Message write, int inFlight, AtomicBoolean writing, AtomicLong commits) {
    Semaphore room = new Semaphore(inFlight);
    while (writing.get()) {
      room.acquireUninterruptibly();
      var _ =
          client
              .async()
              .send(write)
              .whenComplete(
                  (reply, _) -> {
                    commits.addAndGet(reply != null && reply.isSuccess() ? 1 : 0);
                    room.release();
                  });
    }
    room.acquireUninterruptibly(inFlight);
  }

  private static RaftServer startServer(RpcType type, RaftGroup group, RaftPeer peer, Path logs)
      throws IOException {
    RaftProperties properties = properties(type);
    int port = Address.parse(peer.getAddress()).port();
    GrpcConfigKeys.Server.setHost(properties, "127.0.0.1");
    GrpcConfigKeys.Server.setPort(properties, port);
    NettyConfigKeys.Server.setHost(properties, "127.0.0.1");
    NettyConfigKeys.Server.setPort(properties, port);
    RaftServerConfigKeys.setStorageDir(
        properties, List.of(logs.resolve(peer.getId().toString()).toFile()));
    RaftServer server =
        RaftServer.newBuilder()
            .setServerId(peer.getId())
            .setGroup(group)
            .setProperties(properties)
            .setStateMachine(new Discard())
            .build();
    server.start();
    return server;
  }

  private static RaftProperties properties(RpcType type) {
    RaftProperties properties = new RaftProperties();
    RaftConfigKeys.Rpc.setType(properties, type);
    RaftServerConfigKeys.Rpc.setFirstElectionTimeoutMin(
        properties, TimeDuration.valueOf(100, TimeUnit.MILLISECONDS));
    RaftServerConfigKeys.Rpc.setFirstElectionTimeoutMax(
        properties, TimeDuration.valueOf(400, TimeUnit.MILLISECONDS));
    RaftServerConfigKeys.Rpc.setTimeoutMin(properties, TimeDuration.valueOf(2, TimeUnit.SECONDS));
    RaftServerConfigKeys.Rpc.setTimeoutMax(properties, TimeDuration.valueOf(3, TimeUnit.SECONDS));
    return properties;
  }

  private static final class Discard extends BaseStateMachine {
    @Override
    public CompletableFuture<Message> applyTransaction(TransactionContext write) {
      updateLastAppliedTermIndex(write.getLogEntry().getTerm(), write.getLogEntry().getIndex());
      return CompletableFuture.completedFuture(Message.EMPTY);
    }
  }
}
