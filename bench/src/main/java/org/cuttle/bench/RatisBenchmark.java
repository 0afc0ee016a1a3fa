package org.cuttle.bench;

import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.ratis.RaftConfigKeys;
import org.apache.ratis.client.RaftClient;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.grpc.GrpcConfigKeys;
import org.apache.ratis.netty.NettyConfigKeys;
import org.apache.ratis.protocol.Message;
import org.apache.ratis.protocol.RaftGroup;
import org.apache.ratis.protocol.RaftGroupId;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.retry.RetryPolicies;
import org.apache.ratis.rpc.RpcType;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.RaftServerConfigKeys;
import org.apache.ratis.statemachine.TransactionContext;
import org.apache.ratis.statemachine.impl.BaseStateMachine;
import org.apache.ratis.thirdparty.com.google.protobuf.UnsafeByteOperations;
import org.apache.ratis.util.FileUtils;
import org.apache.ratis.util.IOUtils;
import org.apache.ratis.util.NetUtils;
import org.apache.ratis.util.TimeDuration;
import org.cuttle.Address;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Figures;
import org.cuttle.bench.harness.Jvm;
import org.cuttle.ratis.CuttleRpcType;

/**
 * Measures how fast Apache Ratis commits writes on each transport. Each transport gets one JVM,
 * which holds three servers and their clients. Ratis has its default settings, except that election
 * time-outs are longer and the logs are kept in memory.
 */
public final class RatisBenchmark {
  private static final List<String> TRANSPORTS = List.of("Cuttle", "gRPC", "Netty");
  private static final int CLIENTS = 4;
  private static final Duration ROUND = Duration.ofMillis(1500);
  private static final Path MEMORY_DISK = Path.of("/dev/shm");

  private RatisBenchmark() {}

  static void run(int rounds) throws IOException {
    List<Dialogue> jvms = new ArrayList<>();
    try {
      for (String transport : TRANSPORTS) {
        jvms.add(Jvm.start(RatisBenchmark.class, transport));
      }
      System.out.printf(
          "%n%-26s %10s %10s %10s  %s%n",
          "Ratis commits a second", "Cuttle", "gRPC", "Netty", "ratios");
      compare(jvms, 4096, 16, 6, rounds);
      compare(jvms, 1 << 20, 2, 1, rounds);
    } finally {
      jvms.forEach(Dialogue::close);
    }
  }

  private static void compare(
      List<Dialogue> jvms, int size, int inFlight, int warmUps, int rounds) {
    double[][] rates = new double[jvms.size()][rounds];
    for (int round = -warmUps; round < rounds; round++) {
      for (int i = 0; i < jvms.size(); i++) {
        rates[i][Math.max(0, round)] = jvms.get(i).askNumbers(size, inFlight)[0];
      }
      System.err.print(round < 0 ? "w" : ".");
    }
    System.err.println();
    System.out.printf(
        Locale.ROOT,
        "%-26s %,10.0f %,10.0f %,10.0f  gRPC %s, Netty %s%n",
        size + " B x " + CLIENTS * inFlight,
        Figures.median(DoubleStream.of(rates[0])),
        Figures.median(DoubleStream.of(rates[1])),
        Figures.median(DoubleStream.of(rates[2])),
        Figures.ratio(rates[0], rates[1]),
        Figures.ratio(rates[0], rates[2]));
  }

  /**
   * Answers each line of input with the commit rate of a new cluster. A line gives the size of a
   * write, and how many writes each client keeps in flight.
   */
  public static void main(String[] args) {
    System.setProperty("org.slf4j.simpleLogger.log.org.apache.ratis", "off");
    RpcType type = args[0].equals("Cuttle") ? new CuttleRpcType() : RpcType.valueOf(args[0]);
    Dialogue.answerAll(
        words -> measure(type, Integer.parseInt(words.get(0)), Integer.parseInt(words.get(1))));
  }

  private static double measure(RpcType type, int size, int inFlight)
      throws IOException, InterruptedException {
    Path logs = Files.createTempDirectory(MEMORY_DISK, "ratis");
    RaftGroup group =
        RaftGroup.valueOf(
            RaftGroupId.randomId(),
            Stream.of("s0", "s1", "s2")
                .map(
                    id ->
                        RaftPeer.newBuilder()
                            .setId(id)
                            .setAddress("127.0.0.1:" + NetUtils.getFreePort())
                            .build())
                .toList());
    ArrayDeque<Closeable> running = new ArrayDeque<>();
    AtomicBoolean writing = new AtomicBoolean(true);
    try {
      for (RaftPeer peer : group.getPeers()) {
        running.push(startServer(type, group, peer, logs));
      }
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
        running.push(client);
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
      running.parallelStream().forEach(each -> IOUtils.cleanup(null, each));
      FileUtils.deleteFully(logs);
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
