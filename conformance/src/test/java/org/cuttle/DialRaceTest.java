package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.cuttle.rdma.Personality;
import org.cuttle.rdma.Timing;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/**
 * How long a dial takes when some routes never answer, with default settings and in simulated time.
 */
class DialRaceTest {
  private static final InetAddress LIVE = InetAddress.ofLiteral("127.0.0.1");
  private static final InetAddress DEAD = InetAddress.ofLiteral("127.0.0.9");
  private static final Duration HEAD_START = Duration.ofMillis(250);
  private static final Duration AT_ONCE = Duration.ofMillis(20);

  private final SimulatedTime time = new SimulatedTime(Personality.MLX5, Timing.of(5000, 100));

  private final Queue<Thread> lookups = new ConcurrentLinkedQueue<>();

  @AfterEach
  void close() {
    time.close();
  }

  /** A name is looked up on a real thread, so the clock stands still until that has ended. */
  private Connection lookedUp(Connection connection) {
    Rig.await(
        "the look-up",
        () -> time.step() >= 0 && !lookups.isEmpty() && !lookups.element().isAlive());
    lookups.clear();
    return connection;
  }

  private Duration timeToLink(Connection connection, String scheme) {
    Duration taken = time.runUntil(() -> connection.transport().isPresent());
    assertThat(connection.transport()).contains(scheme);
    return taken;
  }

  @Test
  void aPeerWithNoDeviceCostsOneHeadStartAndThenNothingForAWhile() throws IOException {
    time.verbs.leaveUnanswered(LIVE);
    time.start(Messenger.builder("server").bind("tcp://127.0.0.1:1"));
    Messenger client = time.start(Messenger.builder("client"));
    assertThat(timeToLink(client.connect("127.0.0.1:1"), "tcp"))
        .isBetween(HEAD_START, HEAD_START.plus(AT_ONCE));
    assertThat(timeToLink(client.connect("127.0.0.1:1", Policy.lossyClient()), "tcp"))
        .isLessThan(AT_ONCE);
    long later = time.nowNanos + Duration.ofSeconds(61).toNanos();
    time.runUntil(() -> time.nowNanos > later);
    assertThat(time.verbs.connectRequests()).isOne();
    assertThat(timeToLink(client.connect("127.0.0.1:1"), "tcp")).isGreaterThanOrEqualTo(HEAD_START);
  }

  @Test
  void aHealthyPeerIsReachedOverRdmaAtOnce() throws IOException {
    Messenger server =
        time.start(Messenger.builder("server").bareSchemes("rdma", "tcp").bind("127.0.0.1:1"));
    assertThat(
            timeToLink(time.start(Messenger.builder("client")).connect(server.address()), "rdma"))
        .isLessThan(AT_ONCE);
  }

  @Test
  void aNameWhoseFirstAddressIsDeadCostsOneHeadStartOnce() throws IOException {
    time.verbs.leaveUnanswered(DEAD);
    time.start(Messenger.builder("server").bind("rdma://127.0.0.1:1"));
    MessengerBuilder builder = Messenger.builder("client");
    Internals.resolveWith(
        builder,
        _ -> {
          lookups.add(Thread.currentThread());
          return List.of(DEAD, LIVE);
        });
    Messenger client = time.start(builder);
    assertThat(timeToLink(lookedUp(client.connect("rdma://pair.test:1")), "rdma"))
        .isBetween(HEAD_START, HEAD_START.plus(AT_ONCE));
    assertThat(timeToLink(lookedUp(client.connect("rdma://pair.test:1")), "rdma"))
        .isLessThan(AT_ONCE);
  }
}
