package org.cuttle;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.cuttle.memory.Chunk;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@OnEveryFabric
class MessagingTest extends Rig {
  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();

  MessagingTest(Fabric fabric) {
    super(fabric);
  }

  /** Each limit, from a header's length below it to just above. */
  private static List<Integer> sizesAround(int... limits) {
    return IntStream.of(limits)
        .flatMap(
            limit ->
                IntStream.of(-65, -64, -49, -48, -47, -37, -36, -35, -25, -24, -23, -1, 0, 1)
                    .map(d -> limit + d))
        .filter(size -> size >= 0)
        .boxed()
        .toList();
  }

  @Test
  void echoesSizesAroundEveryChunkAndFrameBoundary() throws Exception {
    Connection connection = client(atClient).connect(server(Recorder.echoing()).address());
    List<Integer> sizes =
        new ArrayList<>(
            sizesAround(1, 128, 192, 256, KIB, 4 * KIB, 16 * KIB, 32 * KIB, 128 * KIB, 256 * KIB));
    sizes.addAll(List.of(2 * MIB, 2 * MIB + 1, 4 * MIB - 24, 4 * MIB - 23, 4 * MIB + 1));
    for (int i = 0; i < sizes.size(); i++) {
      send(connection, i, sizes.get(i));
      atClient.awaitTypes(i + 1);
    }
    assertThat(atClient.received.stream().map(Recorder.Received::size))
        .containsExactlyElementsOf(sizes);
    assertThat(connection.transport()).contains(fabric.scheme());
    assertThat(connection.reconnects()).isZero();
  }

  @ParameterizedTest
  @CsvSource({"16, 16", "4, 64", "128, 4"})
  void keepsMixedSizesInOrderWhateverTheChunksOfEachEnd(int clientKib, int serverKib)
      throws Exception {
    Messenger server =
        start(builder("server", atServer).chunkSize(serverKib * KIB).bind(anyPort()));
    Connection connection =
        start(builder("client", atClient).chunkSize(clientKib * KIB)).connect(server.address());
    List<Integer> sizes =
        new ArrayList<>(sizesAround(1, 256, 4 * KIB, 16 * KIB, 64 * KIB, 128 * KIB));
    Collections.shuffle(sizes, new Random(1));
    for (int i = 0; i < sizes.size(); i++) {
      send(connection, i, sizes.get(i));
    }
    assertThat(atServer.awaitTypes(sizes.size())).isEqualTo(range(sizes.size()));
    assertThat(connection.reconnects()).isZero();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 100, 5000, 300_000})
  void takesPayloadsFromEveryKindOfMemory(int size) throws Exception {
    Connection connection = client(atClient).connect(server(atServer).address());
    Queue<Fate> fates = new ConcurrentLinkedQueue<>();
    connection.send(0, payload(0, size));
    connection.send(1, ByteBuffer.wrap(payload(1, size)));
    ByteBuffer direct = ByteBuffer.allocateDirect(size + 7).position(7).put(7, payload(2, size));
    connection.send(2, direct);
    assertThat(direct.position()).isEqualTo(7);
    try (Arena confined = Arena.ofConfined()) {
      connection.send(3, confined.allocateFrom(JAVA_BYTE, payload(3, size)));
      connection.lend(
          new Envelope(4).data(confined.allocateFrom(JAVA_BYTE, payload(4, size))), fates::add);
    }
    connection.lend(new Envelope(5).data(direct.put(7, payload(5, size))), fates::add);
    try (Arena shared = Arena.ofShared()) {
      connection.lend(
          new Envelope(6).data(shared.allocateFrom(JAVA_BYTE, payload(6, size))), fates::add);
      await("the receipts", () -> fates.size() == 3);
    }
    assertThat(fates).containsOnly(Fate.ACKNOWLEDGED);
    assertThat(atServer.awaitTypes(7)).isEqualTo(range(7));
    assertThat(atServer.received).allMatch(message -> message.size() == size);
  }

  @Test
  void sendsWhatWasWrittenInPlaceInAChunk() throws Exception {
    Messenger client = client(atClient);
    Connection connection = client.connect(server(atServer).address());
    for (int size : List.of(1, 8000, 16 * KIB)) {
      Chunk chunk = client.memory().send().takeChunk().write(payload(size, size));
      connection.lend(new Envelope(size).data(chunk.readable()), _ -> chunk.close());
    }
    assertThat(atServer.awaitTypes(3)).containsExactly(1, 8000, 16 * KIB);
  }

  @Test
  void carriesTheFrontBesideTheData() throws Exception {
    atServer.keeping = true;
    Connection connection = client(atClient).connect(server(atServer).address());
    for (int front : List.of(1, 300, 32 * KIB)) {
      for (int data : List.of(0, 10, 100_000)) {
        connection.send(message(front, data).front(payload(-front, front)).priority(Priority.LOW));
        try (RetainedMessage message = atServer.kept.take()) {
          assertThat(message.front().toArray()).isEqualTo(payload(-front, front));
          assertThat(message.data().length()).isEqualTo(data);
          assertThat(message.priority()).isEqualTo(Priority.LOW);
        }
      }
    }
  }

  @Test
  void aMessageThatFitsAChunkIsDispatchedWhereItLanded() throws Exception {
    BlockingQueue<Long> addresses = new LinkedBlockingQueue<>();
    Messenger server = server((_, message) -> addresses.add(message.data().asSegment().address()));
    Connection connection = client(atClient).connect(server.address());
    send(connection, 0, 8000);
    assertThat(server.memory().isRxBuffer(addresses.take()))
        .as("unless it had to be decrypted")
        .isEqualTo(!tls);
    send(connection, 0, 100_000);
    assertThat(addresses.take() % 4096).isZero();
  }

  @Test
  void servesManyConnectionsOnSeveralWorkers() throws Exception {
    int count = hasSlowCiphers() ? 8 : 64;
    Messenger server = start(builder("server", Recorder.echoing()).workers(2).bind(anyPort()));
    Messenger client = start(builder("client", atClient).workers(2));
    List<Connection> connections =
        Stream.generate(() -> client.connect(server.address())).limit(count).toList();
    for (int type = 0; type < 20; type++) {
      for (Connection connection : connections) {
        send(connection, type, type * 300);
      }
    }
    atClient.awaitTypes(count * 20);
    assertThat(
            atClient.received.stream()
                .collect(
                    Collectors.groupingBy(
                        Recorder.Received::connection,
                        Collectors.mapping(Recorder.Received::type, Collectors.toList())))
                .values())
        .hasSize(count)
        .containsOnly(range(20));
  }

  @Test
  void keepsEachSendingThreadsOrder() throws Exception {
    Connection connection = client(atClient).connect(server(atServer).address());
    int each = 2000;
    range(8).stream()
        .map(
            thread ->
                async(() -> sendAll(connection, thread * each, (thread + 1) * each, thread * 60)))
        .toList()
        .forEach(CompletableFuture::join);
    List<Integer> types = atServer.awaitTypes(8 * each);
    for (int thread : range(8)) {
      assertThat(types.stream().filter(type -> type / each == thread).toList())
          .hasSize(each)
          .isSorted();
    }
  }

  @Test
  void theWorkerDoesNotPassWhatAnotherThreadSentFirst() throws Exception {
    Connection connection = client(atClient).connect(server(atServer).address());
    CompletableFuture<Void> sentFirst = new CompletableFuture<>();
    connection.execute(
        () -> {
          sentFirst.join();
          connection.send(message(1, 10));
        });
    send(connection, 0, 10);
    sentFirst.complete(null);
    assertThat(atServer.awaitTypes(2)).containsExactly(0, 1);
  }

  @Test
  void eightPeersEachSendTheLargestMessageAtOnce() throws Exception {
    Messenger server = server(atServer);
    int size = hasSlowCiphers() ? 3 * MIB : 64 * MIB;
    ByteBuffer data = ByteBuffer.allocateDirect(size).put(0, payload(9, size));
    Queue<Fate> fates = new ConcurrentLinkedQueue<>();
    List<Connection> peers = new ArrayList<>();
    for (int i = 0; i < 8; i++) {
      peers.add(client(atClient).connect(server.address()).awaitConnected(PATIENCE));
    }
    peers.forEach(peer -> peer.lend(new Envelope(9).data(data), fates::add));
    await("the receipts", () -> fates.size() == 8);
    assertThat(fates).containsOnly(Fate.ACKNOWLEDGED);
    assertThat(atServer.received).hasSize(8).allMatch(message -> message.size() == size);
  }

  @Test
  void refusesAMessageOverTheLimitOfEitherEnd() throws Exception {
    Messenger server = start(builder("server", atServer).maxMessageSize(2000).bind(anyPort()));
    Faults faults = new Faults(1).refuse(true);
    Connection connection = start(builder("client", atClient, faults)).connect(server.address());
    assertThatThrownBy(() -> connection.send(0, new byte[64 * MIB + 1]))
        .hasMessageContaining("the limit is 67108864");
    send(connection, 1, 2001); // The peer's limit is not known yet.
    send(connection, 2, 2000);
    faults.refuse(false);
    assertThat(atServer.awaitTypes(1)).containsExactly(2);
    assertThat(atClient.undelivered).isEqualTo(Map.of(1, Fate.NEVER_SENT));
    assertThatThrownBy(() -> connection.send(0, new byte[2001]))
        .hasMessageContaining("the limit is 2000");
  }

  @Test
  void eachEndLearnsWhoTheOtherIs() throws Exception {
    boolean hasSecondAddress =
        fabric != Fabric.SOFT_ROCE && System.getProperty("os.name").equals("Linux");
    String source = hasSecondAddress ? "127.0.0.2" : fabric.host();
    Messenger server =
        start(builder("osd.1", atServer).type("osd").applicationVersion(7).bind(anyPort()));
    Messenger client =
        start(
            builder("two\nlines\033[2J", atClient)
                .applicationVersion(3)
                .trafficClass(104)
                .sourceAddress(InetAddress.ofLiteral(source)));
    Connection connection = client.connect(server.address(), "osd").awaitConnected(PATIENCE);
    assertThat(connection.peer().orElseThrow())
        .extracting(Peer::name, Peer::type, Peer::applicationVersion)
        .containsExactly("osd.1", "osd", 7L);
    Connection accepted = atServer.awaitAccepted();
    assertThat(accepted.peer().orElseThrow())
        .extracting(Peer::name, Peer::type, Peer::applicationVersion)
        .containsExactly("two\\u000alines\\u001b[2J", "client", 3L);
    assertThat(accepted.address().host()).isEqualTo(source);
    assertThatThrownBy(() -> client.connect(server.address(), "mon").awaitConnected(PATIENCE))
        .hasMessageContaining("its type is 'osd', not 'mon'");
  }

  @Test
  void worksOverIpv6() throws Exception {
    String host = fabric == Fabric.SOFT_ROCE ? System.getenv("ROCE_ADDR6") : "::1";
    assumeTrue(
        !fabric.isTcp() || NetworkInterface.getByInetAddress(InetAddress.ofLiteral(host)) != null,
        "this machine has no IPv6 loopback");
    Messenger server =
        start(builder("server", atServer).bind(fabric.scheme() + "://[" + host + "]:0"));
    send(client(atClient).connect(server.address().toString()), 6, 50_000);
    assertThat(atServer.awaitTypes(1)).containsExactly(6);
  }

  @Test
  void runsAndSchedulesTasksOnTheConnectionsWorker() throws Exception {
    Connection connection = client(atClient).connect(server(atServer).address());
    connection.attach("state");
    BlockingQueue<String> seen = new LinkedBlockingQueue<>();
    Future<?> never = connection.schedule(() -> seen.add("cancelled"), Duration.ofDays(1));
    connection.execute(
        () -> seen.add(connection.attachment() + " " + Thread.currentThread().getName()));
    connection.schedule(() -> seen.add("later"), Duration.ofMillis(5)).get();
    assertThat(never.cancel(false)).isTrue();
    assertThat(seen).containsExactly("state cuttle-client-0", "later");
  }

  @Test
  void aMessageThrowsOnceItsCallbackIsOver() throws Exception {
    BlockingQueue<Message> leaked = new LinkedBlockingQueue<>();
    BlockingQueue<RetainedMessage> retained = new LinkedBlockingQueue<>();
    Messenger server =
        server(
            (_, message) -> {
              leaked.add(message);
              retained.add(message.retain());
            });
    send(client(atClient).connect(server.address()), 1, 100_000);
    assertThatThrownBy(leaked.take()::type).hasMessageContaining("retain()");
    RetainedMessage message = retained.take();
    server.close();
    assertThat(isIntact(message)).as("it outlives its messenger").isTrue();
    Payload data = message.data();
    message.close();
    assertThatThrownBy(message::close).hasMessageContaining("closed already");
    assertThatThrownBy(() -> data.getByte(0)).isInstanceOf(IllegalStateException.class);
  }

  @Test
  void aPortInUseAndARefusedConnectionAreNamed() throws Exception {
    Messenger server = server(atServer);
    Address address = server.address();
    assertThatThrownBy(() -> builder("second", atServer).bind(address).start())
        .hasMessage("Cannot listen on " + address + ": Address already in use");
    server.close();
    Connection connection = client(atClient).connect(address, Policy.lossyClient());
    assertThatThrownBy(() -> connection.awaitConnected(PATIENCE))
        .hasMessageStartingWith("Cannot connect to " + address + ": Connection refused");
    atClient.awaitEvent("closed");
    assertThat(atClient.events).containsExactly("refused", "closed");
    assertThat(connection.send(message(0, 0))).isEqualTo(SendResult.CLOSED);
  }
}
