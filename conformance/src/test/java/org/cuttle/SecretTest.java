package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.cuttle.CallTest.failureOf;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.cuttle.Connection.State;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@OnEveryFabric
class SecretTest extends Rig {
  static final String OLD = "the old secret of this cluster";
  static final String NEW = "the new secret of this cluster";

  @TempDir Path directory;
  private final Recorder atServer = Recorder.echoing();
  private final Recorder atClient = new Recorder();

  SecretTest(Fabric fabric) {
    super(fabric);
  }

  static Callable<List<byte[]>> secrets(String... texts) {
    return () -> Stream.of(texts).map(each -> each.getBytes(UTF_8)).toList();
  }

  static void call(Connection connection) throws Exception {
    connection.requestBlocking(message(1, 10), PATIENCE).close();
  }

  static void assertRefused(Connection connection, String why) throws Exception {
    Throwable failure = failureOf(connection.request(message(99, 10), PATIENCE));
    assertThat(failure).hasMessageContaining(why);
    assertThat(FailureKind.of(failure)).isEqualTo(FailureKind.REFUSED);
    assertThat(Fate.of(failure)).isEqualTo(Fate.NEVER_SENT);
  }

  @Test
  void holdersGetInAndTheSecretNeverCrossesTheWire() throws Exception {
    Tap tap = new Tap(provider());
    Messenger server = start(builder("server", atServer, tap).secret(secrets(OLD)).bind(anyPort()));
    Messenger client = start(builder("client", atClient).secret(secrets(OLD)));
    call(client.connect(server.address()));
    call(server.self());
    assertThat(tap.captured()).isNotEmpty().doesNotContain(OLD);
  }

  @Test
  void largeDataStillMovesOneSided() throws Exception {
    Messenger server =
        start(builder("server", new Recorder()).secret(secrets(OLD)).bind(anyPort()));
    Messenger client = start(builder("client", atClient).secret(secrets(OLD)));
    Connection connection = client.connect(server.address());
    boolean isOneSided = fabric.isRdma() && sparesCopies() && !tls;
    await(
        "large messages to move as they would with no secret",
        () -> {
          connection.send(message(1, MIB));
          return count(server, Counter.MESSAGES_RECEIVED) > 0
              && (count(client, Counter.BYTES_ONE_SIDED) + count(server, Counter.BYTES_ONE_SIDED)
                      > 0)
                  == isOneSided;
        });
  }

  @Test
  void aWrongOrMissingSecretIsToldWhyAndCountedAndHarmsNobody() throws Exception {
    AtomicInteger asked = new AtomicInteger();
    Messenger server =
        start(
            builder("server", atServer)
                .secret(secrets(OLD))
                .gate(_ -> asked.incrementAndGet() > 0)
                .bind(anyPort()));
    Connection holder =
        start(builder("holder", atClient).secret(secrets(OLD))).connect(server.address());
    call(holder);

    assertRefused(
        start(builder("wrong", new Recorder()).secret(secrets(NEW))).connect(server.address()),
        "it refused: the two ends have different secrets");
    assertRefused(
        client(new Recorder()).connect(server.address()), "it refused: a secret is needed");

    assertThat(count(server, Counter.CREDENTIALS_REFUSED)).isEqualTo(2);
    assertThat(asked).as("peers that the gate saw").hasValue(1);
    call(holder);
    assertThat(atServer.types()).containsExactly(1, 1);
    assertThat(holder.reconnects()).isZero();
  }

  @Test
  void aServerThatLacksTheSecretIsSentNothing() throws Exception {
    Messenger open = server(atServer);
    assertRefused(
        start(builder("client", atClient).secret(secrets(OLD))).connect(open.address()),
        "it has no secret, and this end requires one");
    assertThat(atServer.events).isEmpty();
    assertThat(atServer.types()).isEmpty();
  }

  @Test
  void aClusterRotatesWithNoRestartAndResumingTakesTheProofToo() throws Exception {
    Path ofServer = Files.writeString(directory.resolve("server"), OLD);
    Path ofClient = Files.writeString(directory.resolve("client"), OLD);
    Faults faults = new Faults(1);
    Messenger server = start(builder("server", atServer).secretFile(ofServer).bind(anyPort()));
    Messenger client =
        start(builder("client", atClient, faults).configure(Map.of("secretFile", ofClient)));
    Connection connection = client.connect(server.address());
    call(connection);

    int resumes = 0;
    for (String content : List.of(OLD + "\n" + NEW, "half", NEW)) {
      for (Path file : List.of(ofServer, ofClient)) {
        Files.writeString(file, content);
        faults.breakAll();
        atClient.awaitEvents("resumed", ++resumes);
      }
    }
    assertThat(count(server, Counter.CREDENTIALS_REFUSED)).isZero();

    Files.writeString(ofClient, OLD);
    faults.breakAll();
    await("a refusal", () -> count(server, Counter.CREDENTIALS_REFUSED) > 0);
    CompletableFuture<RetainedMessage> reply = connection.request(message(2, 10), PATIENCE);
    assertThat(connection.state()).isEqualTo(State.WAITING);
    Files.writeString(ofClient, NEW);
    reply.get().close();
    assertThat(atClient.events).doesNotContain("reset", "remote reset", "refused");
  }

  @Test
  void twoPeersThatDialEachOtherAtOnceHaveOneSession() throws Exception {
    Messenger one =
        start(
            builder("one", atServer)
                .secret(secrets(OLD))
                .policy(Policy.losslessPeer())
                .workers(2)
                .bind(anyPort()));
    Messenger two =
        start(
            builder("two", Recorder.echoing())
                .secret(secrets(OLD))
                .policy(Policy.losslessPeer())
                .bind(anyPort()));
    for (Connection each : List.of(one.connect(two.address()), two.connect(one.address()))) {
      call(each);
    }
    await(
        "one connection at each end",
        () -> one.connections().size() + two.connections().size() == 2);
  }
}
