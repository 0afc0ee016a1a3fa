package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Stream;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.Test;

@OnEveryFabric
class FanOutTest extends Rig {
  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();
  private final BlockingQueue<Map.Entry<Connection, Fate>> fates = new LinkedBlockingQueue<>();

  FanOutTest(Fabric fabric) {
    super(fabric);
  }

  private void note(Connection recipient, Fate fate) {
    fates.add(Map.entry(recipient, fate));
  }

  private static List<Connection> connect(Messenger from, Messenger to, int count)
      throws Exception {
    List<Connection> made = Stream.generate(() -> from.connect(to.address())).limit(count).toList();
    for (Connection each : made) {
      each.awaitConnected(PATIENCE);
    }
    return made;
  }

  @Test
  void holdsAndCopiesTheDataOnceHoweverManyRecipientsThereAre() throws Exception {
    Messenger client = start(builder("client", atClient).workers(2));
    List<Connection> all = connect(client, server(atServer), hasSlowCiphers() ? 8 : 64);
    List<Integer> counts = Stream.of(1, 3, 8, 64).filter(count -> count <= all.size()).toList();
    for (int size : List.of(100, 8000, 20_000, 256 * KIB)) {
      for (int count : counts) {
        long copied = client.counters().get(Counter.BYTES_COPIED);
        // The workers are held still, so that the pools show this message and nothing else.
        CompletableFuture<Boolean> go = new CompletableFuture<>();
        CountDownLatch still = new CountDownLatch(2);
        all.subList(0, 2)
            .forEach(
                each ->
                    each.execute(
                        () -> {
                          still.countDown();
                          go.join();
                        }));
        still.await();
        long before = client.memory().chunksInUse() + count(client, Counter.BLOCKS_IN_USE);
        List<SendResult> results =
            client.fanOut(all.subList(0, count), message(count, size), this::note);
        long held = client.memory().chunksInUse() + count(client, Counter.BLOCKS_IN_USE) - before;
        go.complete(true);

        // Each recipient has a small page too, which takes the message's header to its worker.
        assertThat(held - count).as("buffers for %d recipients", count).isOne();
        assertThat(results).hasSize(count).containsOnly(SendResult.ACCEPTED);
        for (int _ : range(count)) {
          assertThat(fates.take().getValue()).isEqualTo(Fate.ACKNOWLEDGED);
        }
        if (sparesCopies()) {
          assertThat(client.counters().get(Counter.BYTES_COPIED) - copied)
              .as("copied for %d of %d bytes", count, size)
              .isEqualTo(size);
        }
      }
    }
    int total = 4 * counts.stream().mapToInt(count -> count).sum();
    assertThat(atServer.awaitTypes(total)).hasSize(total);
  }

  @Test
  void eachRecipientHasItsOwnOutcomeAndAnAbsentOneHoldsUpNoOther() throws Exception {
    Messenger server = server(atServer);
    Messenger tcp = start(builder("tcp", atServer).bind("tcp://127.0.0.1:0"));
    Messenger client = client(atClient);
    Connection absent =
        client.connect(
            Address.parse("self://127.0.0.1:2"), Policy.losslessClient().withQueueLimit(128 * KIB));
    Connection closed = client.connect(server.address());
    closed.markDown();
    List<Connection> recipients =
        List.of(absent, closed, client.connect(server.address()), client.connect(tcp.address()));

    assertThat(client.fanOut(recipients, message(0, MIB), this::note))
        .containsExactly(
            SendResult.ACCEPTED, SendResult.CLOSED, SendResult.ACCEPTED, SendResult.ACCEPTED);
    assertThat(client.fanOut(recipients, message(1, MIB), this::note))
        .startsWith(SendResult.BACK_PRESSURED)
        .endsWith(SendResult.ACCEPTED);
    for (int _ : range(4)) {
      assertThat(fates.take().getValue()).isEqualTo(Fate.ACKNOWLEDGED);
    }
    absent.markDown();
    assertThat(fates.take()).isEqualTo(Map.entry(absent, Fate.NEVER_SENT));
  }

  @Test
  void aReceivedMessageIsForwardedToManyWithNoCopy() throws Exception {
    Messenger replica = server(atServer);
    Recorder atPrimary = Recorder.keeping();
    Messenger primary = server(atPrimary);
    List<Connection> replicas = connect(primary, replica, 3);
    send(client(atClient).connect(primary.address()), 5, MIB);
    try (RetainedMessage write = atPrimary.kept.take()) {
      long copied = primary.counters().get(Counter.BYTES_COPIED);
      primary.fanOut(replicas, Envelope.of(write), this::note);
      replicas.getFirst().forward(write);
      assertThat(atServer.awaitTypes(4)).containsOnly(5);
      assertThat(count(primary, Counter.BYTES_COPIED) == copied)
          .as("nothing was copied")
          .isEqualTo(sparesCopies());
    }
  }

  @Test
  void aMessageThatOneRecipientCannotTakeGoesToNone() throws Exception {
    Messenger client = client(atClient);
    Connection roomy = connect(client, server(atServer), 1).getFirst();
    Connection narrow =
        connect(client, start(builder("narrow", atServer).maxMessageSize(2000).bind(anyPort())), 1)
            .getFirst();
    assertThatThrownBy(() -> client.fanOut(List.of(roomy, narrow), message(0, 2001), this::note))
        .hasMessageContaining("'narrow'");
    assertThat(fateOf(roomy, 1, 1)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(atServer.types()).containsExactly(1);
  }
}
