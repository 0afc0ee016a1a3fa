package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.cuttle.CallTest.failureOf;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.Principal;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.cuttle.Connection.State;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.Fabric#withTls")
@Tag("verbs")
class TokenTest extends Rig {
  private static final String ALICE = "alice:9f2c71d04be6a358";

  @TempDir Path directory;
  private final Recorder atServer = Recorder.echoing();
  private final Recorder atClient = new Recorder();

  TokenTest(Fabric fabric) {
    super(fabric);
  }

  /** Admits a token under the name that it starts with. */
  private static Verdict byName(Peer peer, byte[] token) {
    String text = new String(token, UTF_8);
    return text.contains(":")
        ? Verdict.admit(text.substring(0, text.indexOf(':')))
        : Verdict.refuse("nobody has " + text);
  }

  /** Returns the life of a token that is meant to expire during a test. */
  private long briefMillis() {
    return hasSlowCiphers() ? 3000 : 300;
  }

  private MessengerBuilder openServer() throws IOException {
    return builder("server", atServer)
        .tlsClientCertificates(ClientCertificates.OPTIONAL)
        .bind(anyPort());
  }

  private MessengerBuilder uncertified(MessengerBuilder builder) throws IOException {
    Path authorities =
        Files.writeString(
            Files.createTempFile(directory, "ca", ".pem"),
            Authority.TRUSTED.issue("CN=x").authorities());
    return builder.tls(Tls.trusting(authorities));
  }

  private MessengerBuilder holderOf(String token) throws IOException {
    return uncertified(builder("client", new Recorder())).token(() -> token.getBytes(UTF_8));
  }

  @Test
  void aClientWithNoCertificateGetsInOnlyIfTheServerHasChosenThat() throws Exception {
    Messenger client = start(uncertified(builder("client", atClient)));
    Messenger certified = client(new Recorder());
    SecretTest.assertRefused(
        client.connect(server(new Recorder()).address()), "it requires a certificate");

    for (String mode : List.of("optional", "none")) {
      Messenger server =
          start(
              builder("server", atServer)
                  .configure(Map.of("tlsClientCertificates", mode))
                  .bind(anyPort()));
      SecretTest.call(client.connect(server.address()));
      assertThat(atServer.awaitAccepted().peer().orElseThrow().certificate()).isEmpty();
      SecretTest.call(certified.connect(server.address()));
      assertThat(atServer.awaitAccepted().peer().orElseThrow().certificate().isPresent())
          .isEqualTo(mode.equals("optional"));
    }
  }

  @Test
  void theGateThePlacementAndTheHandlerSeeThePrincipalOfTheLargestToken() throws Exception {
    Principal alice = () -> "alice";
    byte[] token = payload(1, 16 * KIB);
    Queue<Object> seen = new ConcurrentLinkedQueue<>();
    AtomicReference<Messenger> server = new AtomicReference<>();
    server.set(
        start(
            openServer()
                .authenticator(
                    (_, shown) -> {
                      seen.add(server.get().isOnWorker());
                      seen.add(ByteBuffer.wrap(shown));
                      return Verdict.admit(alice);
                    })
                .gate(peer -> seen.add(peer.principal().orElseThrow()))
                .placement(
                    (connection, _, _, _) -> {
                      seen.add(connection.peer().orElseThrow().principal().orElseThrow());
                      return null;
                    })
                .dispatcher(
                    (connection, request) -> {
                      seen.add(connection.peer().orElseThrow().principal().orElseThrow());
                      request.reply(new Envelope(0));
                    })));
    SecretTest.call(start(holderOf("").token(() -> token)).connect(server.get().address()));
    assertThat(seen).containsExactly(false, ByteBuffer.wrap(token), alice, alice, alice);

    Connection tooLarge =
        start(holderOf("x".repeat(16 * KIB + 1)))
            .connect(server.get().address(), Policy.lossyClient());
    assertThatThrownBy(() -> tooLarge.awaitConnected(PATIENCE))
        .hasMessageContaining("the limit is 16 KiB");
  }

  @Test
  void aRefusalSaysWhyAndNoLogOrDumpHasTheToken() throws Exception {
    Messenger server =
        start(
            openServer()
                .authenticator(
                    (peer, token) ->
                        switch (new String(token, UTF_8)) {
                          case "stale-3c1f" ->
                              Verdict.admit("bob").until(Instant.now().minusSeconds(1));
                          case "broken-77ab" ->
                              throw new IllegalStateException("cannot parse broken-77ab");
                          default -> byName(peer, token);
                        }));
    try (Log log = new Log()) {
      Connection good = start(holderOf(ALICE)).connect(server.address());
      SecretTest.call(good);
      SecretTest.assertRefused(
          start(holderOf("forged-5e0d")).connect(server.address()),
          "it refused: nobody has (token)");
      SecretTest.assertRefused(
          start(holderOf("stale-3c1f")).connect(server.address()),
          "it refused: the token has expired");
      SecretTest.assertRefused(
          start(holderOf("broken-77ab")).connect(server.address(), Policy.lossyClient()),
          "cannot judge tokens just now");
      SecretTest.assertRefused(
          client(new Recorder()).connect(server.address()), "it refused: nobody has");
      Connection unlucky =
          start(holderOf("").token(() -> new byte[Integer.parseInt("forged-5e0d")]))
              .connect(server.address(), Policy.lossyClient());
      assertThatThrownBy(() -> unlucky.awaitConnected(PATIENCE))
          .hasMessageContaining("NumberFormatException at org.cuttle.TokenTest");
      SecretTest.call(good);
      assertThat(log.text() + server.dump() + good.messenger().dump() + good.messenger().settings())
          .contains("IllegalStateException")
          .doesNotContain(ALICE, "forged-5e0d", "stale-3c1f", "broken-77ab");
    }
    assertThat(count(server, Counter.CREDENTIALS_REFUSED)).isEqualTo(4);
    assertThat(atServer.types()).containsExactly(1, 1);
  }

  @Test
  void aTokenGoesOnlyToAServerThatTheClientAdmits() throws Exception {
    AtomicInteger asked = new AtomicInteger();
    Messenger server = start(openServer().authenticator(TokenTest::byName));
    Messenger client =
        start(holderOf("").token(() -> new byte[asked.incrementAndGet()]).gate(_ -> false));
    SecretTest.assertRefused(client.connect(server.address()), "does not admit");
    assertThat(asked).hasValue(0);
  }

  @Test
  void aTypeThatMattersNeedsACertificateTheSecretOrAVerdict() throws Exception {
    Messenger server =
        start(
            openServer()
                .policy("osd", Policy.losslessPeer())
                .authenticator((peer, token) -> byName(peer, token).vouchingFor("mon")));
    SecretTest.assertRefused(
        start(holderOf(ALICE).type("osd")).connect(server.address()),
        "nothing vouches that 'client' is of the type 'osd'");
    SecretTest.call(start(holderOf(ALICE).type("mon")).connect(server.address()));
    SecretTest.call(start(holderOf(ALICE)).connect(server.address()));
    SecretTest.call(
        start(holderOf(ALICE).type("osd").tls(Authority.usual())).connect(server.address()));

    Messenger withSecret =
        start(
            openServer()
                .policy("osd", Policy.losslessPeer())
                .secret(SecretTest.secrets(SecretTest.OLD)));
    SecretTest.call(
        start(holderOf("").type("osd").secret(SecretTest.secrets(SecretTest.OLD)))
            .connect(withSecret.address()));
  }

  @Test
  void aSlowAuthenticatorHoldsUpOnlyItsOwnClientWhoseDataWaitsForTheVerdict() throws Exception {
    Semaphore entered = new Semaphore(0);
    Semaphore leave = new Semaphore(0);
    Messenger server =
        start(
            openServer()
                .authenticator(
                    (peer, token) -> {
                      if (token[0] == 's') {
                        entered.release();
                        leave.acquire();
                      }
                      return byName(peer, token);
                    }));
    Connection slow = start(holderOf("slow:1")).connect(server.address());
    CompletableFuture<RetainedMessage> reply = slow.request(message(2, 10).failFast(), PATIENCE);
    entered.acquire();
    SecretTest.call(start(holderOf(ALICE)).connect(server.address()));
    assertThat(atServer.types()).containsExactly(1);
    assertThat(slow.state()).isEqualTo(State.CONNECTING);
    leave.release();
    reply.get().close();
  }

  @Test
  void anAuthenticatorThatNeverReturnsIsInterruptedAndItsClientTriesAgain() throws Exception {
    CountDownLatch interrupted = new CountDownLatch(1);
    AtomicBoolean hangs = new AtomicBoolean(true);
    Messenger server =
        start(
            openServer()
                .handshakeTimeout(Duration.ofMillis(hasSlowCiphers() ? 40_000 : 1200))
                .authenticator(
                    (peer, token) -> {
                      try {
                        new CountDownLatch(hangs.getAndSet(false) ? 1 : 0).await();
                      } catch (InterruptedException e) {
                        interrupted.countDown();
                        throw e;
                      }
                      return byName(peer, token);
                    }));
    SecretTest.call(start(holderOf(ALICE).dispatcher(atClient)).connect(server.address()));
    interrupted.await();
    assertThat(atClient.events).containsExactly("refused", "connected");
  }

  @Test
  void tokensAreRenewedOnTheSameLinkAndNoCallFails() throws Exception {
    record Ticket(String getName, int number) implements Principal {}
    AtomicInteger issued = new AtomicInteger();
    long lifeMillis = hasSlowCiphers() ? 20_000 : 2400;
    Messenger server =
        start(
            openServer()
                .authenticator(
                    (_, token) ->
                        token.length == 0
                            ? Verdict.refuse("no token")
                            : Verdict.admit(new Ticket("alice", token[0]))
                                .until(
                                    Instant.now()
                                        .plusMillis(token[0] == 1 ? lifeMillis : 3_600_000))));
    Messenger client =
        start(
            holderOf("")
                .token(
                    () -> {
                      int number = issued.incrementAndGet();
                      if (number == 2) {
                        throw new IOException("the issuer is down");
                      }
                      byte[] token = new byte[16 * KIB];
                      token[0] = (byte) number;
                      return token;
                    }));
    Connection connection = client.connect(server.address(), Policy.lossyClient());
    Connection accepted = atServer.awaitAccepted();
    for (Instant end = Instant.now().plusMillis(lifeMillis); Instant.now().isBefore(end); ) {
      connection.requestBlocking(message(1, 300 * KIB), PATIENCE).close();
    }
    SecretTest.call(connection);
    assertThat(accepted.peer().orElseThrow().principal()).contains(new Ticket("alice", 3));
  }

  @Test
  void anExpiredTokenEndsTheLinkAndOnlyItsPrincipalCanResumeTheSession() throws Exception {
    AtomicReference<String> token = new AtomicReference<>("alice:brief");
    AtomicBoolean isFirst = new AtomicBoolean(true);
    Messenger server =
        start(
            openServer()
                .authenticator(
                    (peer, shown) ->
                        new String(shown, UTF_8).endsWith("brief")
                            ? byName(peer, shown)
                                .until(
                                    Instant.now()
                                        .plusMillis(isFirst.getAndSet(false) ? briefMillis() : 0))
                            : byName(peer, shown)));
    Faults faults = new Faults(1);
    Messenger client =
        start(
            uncertified(builder("client", atClient, faults))
                .token(() -> token.get().getBytes(UTF_8)));
    Connection connection = client.connect(server.address());
    atClient.awaitEvent("interrupted");
    assertThat(atClient.causes.peek()).hasMessageContaining("token has expired");
    Throwable failure = failureOf(connection.request(message(2, 10).failFast(), PATIENCE));
    assertThat(FailureKind.of(failure)).isEqualTo(FailureKind.REFUSED);

    CompletableFuture<RetainedMessage> patient = connection.request(message(3, 10), PATIENCE);
    token.set(ALICE);
    patient.get().close();
    assertThat(atServer.types()).containsExactly(3);

    token.set("mallory:1");
    faults.breakAll();
    await("a refusal", () -> client.dump().contains("that session is somebody else's"));
    token.set(ALICE);
    SecretTest.call(connection);
    assertThat(atClient.events).doesNotContain("refused", "reset", "remote reset");
  }

  @Test
  void anotherPrincipalsTokenDoesNotRenewALink() throws Exception {
    AtomicInteger issued = new AtomicInteger();
    Messenger server =
        start(
            openServer()
                .authenticator(
                    (peer, shown) ->
                        byName(peer, shown).until(Instant.now().plusMillis(briefMillis()))));
    Messenger client =
        start(
            holderOf("")
                .dispatcher(atClient)
                .token(() -> (issued.incrementAndGet() + ":").getBytes(UTF_8)));
    client.connect(server.address(), Policy.lossyClient());
    Connection accepted = atServer.awaitAccepted();
    atClient.awaitEvent("reset");
    assertThat(FailureKind.of(atClient.causes.peek())).isEqualTo(FailureKind.REFUSED);
    assertThat(accepted.peer().orElseThrow().principal().orElseThrow().getName()).isEqualTo("1");
  }

  @Test
  void tokensCanComeFromFilesThatAreReadAgain() throws Exception {
    Path accepted =
        Files.writeString(
            directory.resolve("accepted"),
            "# name token type\r\nalice " + ALICE + "  mon # the monitor\r\n");
    Path token = Files.writeString(directory.resolve("token"), ALICE + "\n");
    Messenger server =
        start(openServer().gate(_ -> true).configure(Map.of("acceptedTokensFile", accepted)));
    Messenger client = start(holderOf("").type("mon").configure(Map.of("tokenFile", token)));
    SecretTest.call(client.connect(server.address()));
    assertThat(atServer.awaitAccepted().peer().orElseThrow().principal().orElseThrow().getName())
        .isEqualTo("alice");
    Files.writeString(accepted, "carol short\nalice " + ALICE + " mon");
    SecretTest.call(client.connect(server.address()));
    Files.writeString(accepted, "carol short");
    SecretTest.assertRefused(client.connect(server.address()), "the token is unknown");
    Files.delete(accepted);
    SecretTest.assertRefused(
        client.connect(server.address(), Policy.lossyClient()), "cannot judge tokens");
  }

  @Test
  void underAPeerPolicyEveryRequestHasAPrincipalAndARevokedPeerIsNotDialledBack() throws Exception {
    AtomicBoolean isRevoked = new AtomicBoolean();
    Faults faults = new Faults(1);
    Messenger one =
        start(
            builder("one", atServer)
                .policy(Policy.losslessPeer())
                .bind(anyPort())
                .authenticator(
                    (peer, token) ->
                        isRevoked.get() ? Verdict.refuse("revoked") : byName(peer, token)));
    Messenger two =
        start(
            builder("two", Recorder.echoing(), faults)
                .policy(Policy.losslessPeer())
                .bind(anyPort())
                .token(() -> ALICE.getBytes(UTF_8)));
    Connection toTwo = one.connect(two.address());
    SecretTest.call(toTwo);
    Connection toOne = two.connect(one.address());
    SecretTest.call(toOne);
    assertThat(atServer.received.peek().connection().peer().orElseThrow().principal()).isPresent();

    isRevoked.set(true);
    faults.breakAll();
    await(
        "a new link", () -> toTwo.reconnects() > 0 && count(one, Counter.CREDENTIALS_REFUSED) > 0);
    assertThat(toOne.state()).isEqualTo(State.WAITING);
    List.of(one, two).forEach(Messenger::markDownAll);
  }

  @Test
  void aLimitForATypeThatIsAddedWhileRunningLocksNobodyOut() throws Exception {
    Messenger server = start(openServer());
    server.reconfigure(Map.of("throttleMessages.client", 500));
    SecretTest.call(start(holderOf("").type("app")).connect(server.address()));
  }
}
