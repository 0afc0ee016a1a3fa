package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.Personality;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** How many RDMA links a server takes with default settings. */
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.Fabric#rdma")
@Tag("verbs")
class CapacityTest extends Rig {
  private static final int DIALS_AT_ONCE = 100;

  /** What a {@link #smallClient} locks. */
  private static final int CLIENT_BYTES = 4 * MIB;

  CapacityTest(Fabric fabric) {
    super(fabric);
  }

  private Messenger server(int workers) throws IOException {
    return start(
        builder("server", Recorder.echoing())
            .workers(workers)
            .silenceTimeout(PATIENCE.multipliedBy(4))
            .bind(anyPort()));
  }

  /** It has buffers for 400 links from the start. */
  private Messenger smallClient() throws IOException {
    return start(
        builder("client", new Recorder())
            .policy(Policy.lossyClient())
            .silenceTimeout(PATIENCE.multipliedBy(4))
            .chunkSize(4 * KIB)
            .receiveMemory(4 * MIB)
            .sendMemory(256 * KIB));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 4})
  @Tag("crowd")
  @Timeout(value = 20, unit = TimeUnit.MINUTES)
  @Tag("long")
  void thousandsOfLinksEachCarryARequestAndTheirBuffersGoWithThem(int workers) throws Exception {
    int count = fabric == Fabric.SOFT_ROCE || !Personality.CHOSEN.hasSharedQueues() ? 1000 : 10_000;
    Messenger server = server(workers);
    Messenger client = smallClient();
    List<Connection> links = new ArrayList<>();
    while (links.size() < count) {
      List<Connection> batch =
          Stream.generate(() -> client.connect(server.address())).limit(DIALS_AT_ONCE).toList();
      for (Connection link : batch) {
        links.add(link.awaitConnected(PATIENCE));
      }
    }
    for (CompletableFuture<RetainedMessage> reply :
        links.stream().map(link -> link.request(message(1, 100), PATIENCE)).toList()) {
      reply.get().close();
    }
    assertThat(server.connections())
        .hasSize(count)
        .allMatch(each -> each.transport().equals(Optional.of("rdma")));
    assertThat(count(server, Counter.MEMORY_IN_USE)).isGreaterThan((count - 120) * 32L * KIB);
    client.close();
    await("the buffers to be freed", () -> count(server, Counter.MEMORY_IN_USE) == 0);
  }

  @Test
  @Tag("capped")
  @Timeout(value = 20, unit = TimeUnit.MINUTES)
  void underTheUsualLockLimitMoreWorkersTakeNoFewerLinks() throws Exception {
    simulated.become(Personality.PLAIN);
    try {
      int withOne = linksUnderTheUsualLockLimit(1);
      assertThat(withOne).isGreaterThan(Personality.CHOSEN.hasSharedQueues() ? 150 : 35);
      assertThat(linksUnderTheUsualLockLimit(4))
          .isGreaterThanOrEqualTo(withOne - (Personality.CHOSEN.hasSharedQueues() ? 0 : 3));
    } finally {
      limitLockedMemory(8 * MIB);
    }
  }

  /** Dials until each worker has refused a link, and named the limit. */
  private int linksUnderTheUsualLockLimit(int workers) throws Exception {
    limitLockedMemory(8 * MIB + CLIENT_BYTES);
    try (Messenger server = server(workers);
        Messenger client = smallClient()) {
      int links = 0;
      for (int refusals = 0; refusals < workers; ) {
        try {
          client.connect(server.address()).awaitConnected(PATIENCE);
          links++;
          refusals = 0;
        } catch (IOException e) {
          assertThat(e)
              .hasMessageContaining("it refused: the locked-memory limit allows no more links")
              .hasMessageContaining("ulimit -l");
          refusals++;
        }
      }
      System.out.println("Links under an 8 MiB lock limit, with " + workers + " workers: " + links);
      return links;
    }
  }

  private void limitLockedMemory(int bytes) throws Exception {
    simulated.limitLockedMemory(bytes);
    if (fabric == Fabric.SOFT_ROCE) {
      DeviceTest.run(
          "prlimit --pid %d --memlock=%d:%2$d".formatted(ProcessHandle.current().pid(), bytes));
    }
  }
}
