package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.PublishedRegion.Access;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.Personality;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * A server with two devices. In the guest, scripts/device-pairs gives each a device at the client's
 * end too.
 */
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.Fabric#rdma")
@Tag("verbs")
@Tag("pairs")
class SeveralDevicesTest extends RegionRig {
  /** A device gives up on a cut cable after a sixteenth of this, or somewhat more. */
  private static final Duration HANDSHAKE_TIME = Duration.ofSeconds(40);

  private final Recorder atServer = new Recorder();

  SeveralDevicesTest(Fabric fabric) {
    super(fabric);
  }

  /**
   * Soft-RoCE makes no more links on a port that has been down. So the way back is tested with a
   * cut cable, and each run has pairs of its own.
   */
  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void lanesSpreadOverTheDevicesAndEitherMayFailUnderLoad(int failing) throws Exception {
    int firstPair = 1 + 2 * failing;
    List<String> hosts = hostsFrom(firstPair);
    Messenger server = serverOn(hosts);
    Set<String> transports = ConcurrentHashMap.newKeySet();
    Recorder watcher =
        new Recorder() {
          @Override
          public void onResumed(Connection lane) {
            lane.transport().ifPresent(transports::add);
          }
        };
    Connection connection =
        start(builder("client", watcher).workers(2).handshakeTimeout(HANDSHAKE_TIME))
            .connect(server.address(), Policy.losslessClient().withLanes(2));
    awaitHosts(connection, hosts);

    AtomicBoolean loading = new AtomicBoolean(true);
    AtomicInteger sent = new AtomicInteger();
    CompletableFuture<Void> load =
        async(
            () -> {
              for (; loading.get(); sent.incrementAndGet()) {
                send(
                    connection.lanes().get(sent.get() % 2),
                    sent.get(),
                    sent.get() % 3 == 0 ? 200_000 : 3000);
                await("the load to be taken", () -> sent.get() - atServer.count.get() < 20);
              }
            });
    try {
      for (String change : List.of("cut", "mend", "down")) {
        atServer.awaitTypes(sent.get() + 10);
        if (fabric == Fabric.SOFT_ROCE) {
          DeviceTest.run("scripts/device-pairs %s %d".formatted(change, firstPair + failing));
        } else {
          simulated.setPortUp(InetAddress.ofLiteral(hosts.get(failing)), change.equals("mend"));
        }
        awaitHosts(
            connection,
            change.equals("mend") ? hosts : Collections.nCopies(2, hosts.get(1 - failing)));
      }
      atServer.awaitTypes(sent.get() + 10);
    } finally {
      loading.set(false);
    }
    load.join();

    List<Integer> types = atServer.awaitTypes(sent.get());
    assertThat(types).hasSize(sent.get()).doesNotHaveDuplicates();
    assertThat(types.stream().filter(type -> type % 2 == 0).toList()).isSorted();
    assertThat(types.stream().filter(type -> type % 2 == 1).toList()).isSorted();
    assertThat(transports).containsOnly("rdma");
  }

  /** The failure strikes while the device that fails has slices under way. */
  @Test
  void oneBatchUsesBothDevicesAndSurvivesTheFailureOfOne() throws Exception {
    int firstPair = 5;
    List<String> hosts = hostsFrom(firstPair);
    Messenger server = serverOn(hosts);
    // Soft-RoCE sends lost packets again for ever, so only the silence shows it a cut cable.
    Messenger client =
        start(
            builder("client", new Recorder())
                .workers(2)
                .silenceTimeout(HANDSHAKE_TIME.dividedBy(2)));
    Connection connection =
        client.connect(
            server.address(), Policy.losslessClient().withLanes(2).withWindow(512 * KIB));
    awaitHosts(connection, hosts);
    Connection accepted = atServer.awaitAccepted();
    RegisteredMemory read = noise(server, 1, 8 * MIB);
    RegisteredMemory written = zeroes(server, 8 * MIB);
    RegisteredMemory target = zeroes(client, 8 * MIB);
    RegisteredMemory source = noise(client, 2, 8 * MIB);
    RegionHandle from = read.publish(accepted, Access.READ).handle();
    RegionHandle to = written.publish(accepted, Access.WRITE).handle();
    int[] pages = shuffled(128, 1);
    Batch get = target.newBatch().addPages(64 * KIB, pages, pages);
    Batch put = source.newBatch().addPages(64 * KIB, pages, pages);
    await(
        "both devices to be used",
        () -> {
          CompletableFuture.allOf(
                  connection.get(from, get, PATIENCE), connection.put(to, put, PATIENCE))
              .join();
          return connection.lanes().stream()
              .allMatch(lane -> oneSided(lane) + lane.counters().get(Counter.BYTES_COPIED) > MIB);
        });
    target.asSegment().fill((byte) 0);
    written.asSegment().fill((byte) 0);
    Connection failing = connection.lanes().getLast();
    long before = failing.reconnects();

    // The other lane is held, so that the batches cannot end before the failure.
    CompletableFuture<Void> both;
    try (AutoCloseable _ = holdWorker(connection)) {
      if (fabric == Fabric.SOFT_ROCE) {
        DeviceTest.run("scripts/device-pairs cut " + (firstPair + 1));
      } else {
        simulated.dropPackets(true);
      }
      long posted = failing.counters().get(Counter.WORK_REQUESTS);
      both =
          CompletableFuture.allOf(
              connection.get(from, get, PATIENCE),
              connection.put(to, put, PATIENCE, message(0, 10)));
      await("slices on the device", () -> failing.counters().get(Counter.WORK_REQUESTS) > posted);
      if (fabric != Fabric.SOFT_ROCE) {
        simulated.setPortUp(InetAddress.ofLiteral(hosts.getLast()), false);
        simulated.dropPackets(false);
      }
    }
    both.get();

    assertSame(target, read);
    assertSame(written, source);
    assertThat(atServer.awaitTypes(1)).containsExactly(0);
    awaitHosts(connection, Collections.nCopies(2, hosts.getFirst()));
    assertThat(failing.reconnects()).isGreaterThan(before);
  }

  private List<String> hostsFrom(int firstPair) {
    return fabric == Fabric.SOFT_ROCE
        ? List.of("198.51.100." + (2 * firstPair - 1), "198.51.100." + (2 * firstPair + 1))
        : List.of("127.0.0.1", "127.0.0.2");
  }

  private Messenger serverOn(List<String> hosts) throws IOException {
    simulated.addDevice(Personality.CHOSEN, InetAddress.ofLiteral(hosts.getLast()));
    int port;
    try (ServerSocket probe = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = probe.getLocalPort();
    }
    return start(
        builder("server", atServer)
            .workers(2)
            .bind(hosts.getFirst() + ":" + port)
            .bind(hosts.getLast() + ":" + port));
  }

  private static void awaitHosts(Connection connection, List<String> wanted) {
    await(
        "lanes to " + wanted,
        () -> connection.lanes().stream().map(Internals::linkedHost).toList().equals(wanted));
  }
}
