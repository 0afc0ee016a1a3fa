package org.cuttle.examples.ratis;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Files;
import java.util.BitSet;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.ratis.client.RaftClient;
import org.apache.ratis.protocol.Message;
import org.apache.ratis.protocol.RaftClientReply;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.protocol.exceptions.StateMachineException;
import org.apache.ratis.retry.RetryPolicies;
import org.apache.ratis.util.FileUtils;
import org.apache.ratis.util.TimeDuration;
import org.cuttle.Address;
import org.cuttle.examples.process.Processes;

/**
 * Writes through three {@link RaftNode} processes while their leader is killed and started again.
 */
public final class RaftDemo implements AutoCloseable {
  private static final int SERVERS = 3;
  private static final int ATTEMPTS = 200;

  private final RaftNode.Plan plan;
  private final Map<RaftPeerId, Process> processes = new ConcurrentHashMap<>();
  private final Thread cleanUp = new Thread(this::stopAll);
  private final BitSet acknowledged = new BitSet();

  private RaftDemo(RaftNode.Plan plan) {
    this.plan = plan;
  }

  /**
   * The servers take the address's port and the next two, or any three. Throws unless all is well.
   */
  public static void run(Address bind, int count, long timeoutMillis, String settings)
      throws IOException {
    RaftNode.quieten();
    List<Address> addresses = Processes.freeAddresses(bind, SERVERS);
    try (RaftDemo demo =
        new RaftDemo(
            new RaftNode.Plan(
                Files.createTempDirectory("cuttle-raft"), timeoutMillis, settings, addresses))) {
      Runtime.getRuntime().addShutdownHook(demo.cleanUp);
      demo.play(count);
    }
  }

  @Override
  public void close() {
    stopAll();
    Runtime.getRuntime().removeShutdownHook(cleanUp);
  }

  private void play(int count) throws IOException {
    start(
        plan.group().getPeers().stream()
            .map(RaftPeer::getId)
            .sorted(Comparator.comparing(RaftPeerId::toString))
            .toList());
    try (RaftClient client =
        RaftClient.newBuilder()
            .setProperties(plan.properties())
            .setRaftGroup(plan.group())
            .setRetryPolicy(
                RetryPolicies.retryUpToMaximumCountWithFixedSleep(
                    ATTEMPTS,
                    TimeDuration.valueOf(plan.timeoutMillis() / 20, TimeUnit.MILLISECONDS)))
            .build()) {
      RaftPeerId leader = write(client, count).getServerId();
      Process killed = requireNonNull(processes.remove(leader));
      killed.destroyForcibly().onExit().join();
      System.out.println("killed the leader, " + leader + " (process " + killed.pid() + ")");
      write(client, count);
      start(List.of(leader));
      long lastIndex = write(client, count).getLogIndex();
      for (RaftPeerId server : processes.keySet()) {
        check(client, server, lastIndex);
      }
    }
    System.out.println("passed: every acknowledged write is on all three servers");
  }

  private void start(List<RaftPeerId> servers) throws IOException {
    for (RaftPeerId server : servers) {
      processes.put(server, RaftNode.launch(server, plan));
    }
    for (RaftPeerId server : servers) {
      Process process = requireNonNull(processes.get(server));
      String line = process.inputReader().readLine();
      if (line == null || !line.startsWith(RaftNode.READY)) {
        throw new IOException(server + " did not start" + (line == null ? "" : ": " + line));
      }
      System.out.println(server + " is " + line + " (process " + process.pid() + ")");
    }
  }

  private RaftClientReply write(RaftClient client, int count) throws IOException {
    long start = System.nanoTime();
    for (int left = count; ; ) {
      int number = acknowledged.length();
      RaftClientReply reply = client.io().send(Message.valueOf(Integer.toString(number)));
      if (!reply.isSuccess()) {
        throw new IOException("Write " + number + " failed", reply.getException());
      }
      acknowledged.set(number);
      if (--left == 0) {
        System.out.printf(
            Locale.ROOT,
            "%d writes acknowledged in %.1f s; the leader is %s%n",
            count,
            (System.nanoTime() - start) / 1e9,
            reply.getServerId());
        return reply;
      }
    }
  }

  /** A stale read is answered by the server that is asked, once it has caught up. */
  private void check(RaftClient client, RaftPeerId server, long lastIndex) throws IOException {
    BitSet missing = (BitSet) acknowledged.clone();
    for (int attempt = 0; attempt < ATTEMPTS && !missing.isEmpty(); attempt++) {
      try {
        missing.andNot(
            BitSet.valueOf(
                client
                    .io()
                    .sendStaleRead(Message.EMPTY, lastIndex, server)
                    .getMessage()
                    .getContent()
                    .toByteArray()));
      } catch (StateMachineException notCaughtUp) {
        // It is asked again.
      }
      LockSupport.parkNanos(missing.isEmpty() ? 0 : plan.timeoutMillis() * 1_000_000 / 20);
    }
    if (!missing.isEmpty()) {
      throw new IOException(server + " lacks " + missing.cardinality() + " acknowledged writes");
    }
    System.out.println(server + " has all " + acknowledged.cardinality() + " writes");
  }

  private void stopAll() {
    processes.values().forEach(each -> each.destroyForcibly().onExit().join());
    try {
      FileUtils.deleteFully(plan.directory());
    } catch (IOException e) {
      System.err.println("Cannot delete " + plan.directory() + ": " + e);
    }
  }
}
