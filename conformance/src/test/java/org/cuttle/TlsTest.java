package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.cuttle.rdma.VerbsSpy;
import org.cuttle.rdma.WorkRequest;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.transport.Reservation;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.Fabric#withTls")
@Tag("verbs")
class TlsTest extends Rig {
  private static final String NOT_ACCEPTED = "it does not accept this end's certificate";
  private static final String LATER = "491231000000Z";

  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();

  @AutoClose private final Log log = new Log();

  TlsTest(Fabric fabric) {
    super(fabric);
  }

  private Messenger serverWith(Tls tls) throws IOException {
    return start(builder("server", atServer).tls(tls).bind(anyPort()));
  }

  private Messenger clientWith(Tls tls) throws IOException {
    return start(builder("client", atClient).tls(tls));
  }

  private MessengerBuilder plain(MessengerBuilder builder) {
    Internals.removeTls(builder);
    return builder;
  }

  private void expectRefusal(Messenger client, Messenger server, String cause) {
    Connection connection = client.connect(server.address(), Policy.lossyClient());
    connection.send(message(0, 10), _ -> {});
    Future<?> early = connection.request(message(1, 10), PATIENCE);
    assertThatThrownBy(() -> connection.awaitConnected(PATIENCE)).hasMessageContaining(cause);
    assertThat(CallTest.failureOf(early)).hasMessageContaining(cause);
    assertThatThrownBy(() -> connection.requestBlocking(message(2, 10), PATIENCE))
        .hasMessageContaining(cause);
    assertThat(atServer.events).isEmpty();
  }

  private static String subject(Connection connection) {
    return connection
        .peer()
        .orElseThrow()
        .certificate()
        .orElseThrow()
        .getSubjectX500Principal()
        .getName();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void theLinkShowsThePayloadOnlyWithoutTls(boolean secured) throws Exception {
    Tap tap = new Tap(provider());
    UnaryOperator<MessengerBuilder> maybePlain = secured ? builder -> builder : this::plain;
    Messenger server =
        start(
            maybePlain
                .apply(builder("server", (_, message) -> atServer.count.incrementAndGet(), tap))
                .bind(anyPort()));
    Connection connection =
        start(maybePlain.apply(builder("client", atClient))).connect(server.address());
    connection.send(0, "a small secret".getBytes(UTF_8));
    connection.send(1, "a large secret".repeat(20_000).getBytes(UTF_8));
    atServer.awaitTypes(2);
    assertThat(tap.captured().length()).isGreaterThan(280_000);
    assertThat(Stream.of("small secret", "large secret", "client").map(tap.captured()::contains))
        .containsOnly(!secured);
  }

  @Test
  void aPeerThatStartsAOneSidedTransferIsCutOffByName() throws Exception {
    Tap tap = new Tap(provider());
    Messenger server = start(builder("server", atServer, tap).bind(anyPort()));
    client(atClient).connect(server.address());
    CompletableFuture<Reservation> place = new CompletableFuture<>();
    atServer.awaitAccepted().execute(() -> place.complete(tap.handler.reserve(MIB)));
    assertThat(place.get()).isNull();
    atServer.awaitEvent("reset");
    assertThat(atServer.causes.element()).hasMessageContaining("which TLS does not allow");
    assertThat(fateOf(client(new Recorder()).connect(server.address()), 0, MIB))
        .isEqualTo(Fate.ACKNOWLEDGED);
  }

  @Test
  void nothingGoesOneSidedAndNoMemoryWindowIsOpened() throws Exception {
    VerbsSpy spy = new VerbsSpy(verbs());
    Address rdma = new Address("rdma", fabric.host(), 0);
    Messenger server = start(builder("server", atServer, spy.provider()).bind(rdma));
    assertThat(
            fateOf(
                start(builder("client", atClient, spy.provider())).connect(server.address()),
                0,
                MIB))
        .isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(spy.takeDoorbells().stream().flatMap(List::stream).map(WorkRequest::opcode))
        .containsOnly(Abi.IBV_WR_SEND_WITH_IMM);
  }

  @Test
  void theDiallerNamesWhatIsWrongWithTheServersCertificate() throws Exception {
    Messenger client = client(atClient);
    expectRefusal(
        client,
        serverWith(new Authority("CN=Other CA").issue("CN=a").tls()),
        "its certificate is not from a trusted authority");
    expectRefusal(
        client,
        serverWith(Authority.TRUSTED.issue("CN=a", "010101000000Z", fabric.host()).tls()),
        "its certificate has expired");
    Messenger elsewhere =
        serverWith(Authority.TRUSTED.issue("CN=a", LATER, "elsewhere.test").tls());
    expectRefusal(
        client, elsewhere, "No subject alternative names matching IP address " + fabric.host());
    assertThat(
            subject(
                clientWith(Authority.usual().withoutHostCheck())
                    .connect(elsewhere.address())
                    .awaitConnected(PATIENCE)))
        .isEqualTo("CN=a");
  }

  @Test
  void aDiallerCanAskForAnotherNameThanItsAddress() throws Exception {
    Messenger client = client(atClient);
    Address named =
        serverWith(Authority.TRUSTED.issue("CN=a", LATER, "store.test").tls()).address();
    Connection connection =
        client.connect(named, Policy.losslessClient(), "store.test").awaitConnected(PATIENCE);
    assertThat(connection.lastLink().orElseThrow().tls().orElseThrow().getPeerPrincipal())
        .hasToString("CN=a");
    Connection other =
        client.connect(server(atServer).address(), Policy.losslessClient(), "store.test");
    assertThatThrownBy(() -> other.awaitConnected(PATIENCE)).hasMessageContaining("store.test");
    assertThatThrownBy(() -> client.connect(named, Policy.losslessPeer(), "store.test"))
        .hasMessageContaining("under a peer policy");
  }

  @Test
  void theServerNamesWhatIsWrongWithTheDiallersCertificate() throws Exception {
    expectRefusal(
        clientWith(new Authority("CN=Other CA").issue("CN=a").tls()),
        server(atServer),
        NOT_ACCEPTED);
    log.await("TLS failed: its certificate is not from a trusted authority");
    expectRefusal(
        clientWith(Authority.TRUSTED.issue("CN=a", "010101000000Z", "a.test").tls()),
        server(atServer),
        NOT_ACCEPTED);
    log.await("TLS failed: its certificate has expired");

    KeyStore trusted = KeyStore.getInstance("JKS");
    trusted.load(null, null);
    trusted.setCertificateEntry(
        "ca",
        CertificateFactory.getInstance("X.509")
            .generateCertificate(
                new ByteArrayInputStream(
                    Authority.TRUSTED.issue("CN=a").authorities().getBytes(UTF_8))));
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(trusted);
    SSLContext anonymous = SSLContext.getInstance("TLS");
    anonymous.init(null, trust.getTrustManagers(), null);
    expectRefusal(clientWith(Tls.of(anonymous)), server(atServer), "this end has sent none");
    log.await("Empty client certificate chain");
  }

  @Test
  void aHostMayBeSpelledInEveryWayThatResolves() throws Exception {
    Messenger server =
        serverWith(
            Authority.TRUSTED
                .issue("CN=a", LATER, "store_osd_1", "osd1.test", "under_score.test", "::1")
                .tls());
    MessengerBuilder dialling = builder("client", atClient);
    Internals.resolveWith(dialling, _ -> List.of(InetAddress.ofLiteral(fabric.host())));
    Messenger client = start(dialling);
    for (String host :
        List.of("store_osd_1", "STORE_osd_1.", "OSD1.test", "osd1.test.", "under_score.test")) {
      client
          .connect(
              new Address(fabric.scheme(), host, server.address().port()), Policy.lossyClient())
          .awaitConnected(PATIENCE);
    }
    Address other = new Address(fabric.scheme(), "store_osd_2", server.address().port());
    assertThatThrownBy(() -> client.connect(other).awaitConnected(PATIENCE))
        .hasMessageContaining("No subject alternative DNS name matching store_osd_2");
  }

  @Test
  void plainTextAndTlsNeverMeetOnAnyTransport() throws Exception {
    Address bare = new Address("", fabric.host(), 0);
    expectRefusal(
        start(plain(builder("client", atClient))),
        start(builder("server", atServer).bind(bare)),
        "it speaks TLS, and this end does not");
    log.await("it sent plain text, and this end requires TLS");
    expectRefusal(
        client(atClient),
        start(plain(builder("server", atServer)).bind(bare)),
        "it sent plain text, and this end requires TLS");
    log.await("it speaks TLS, and this end does not");
  }

  @Test
  void aRenewedCertificateIsPickedUpAndItsSessionGoesOn(@TempDir Path dir) throws Exception {
    Faults faults = new Faults(1);
    Messenger server = serverWith(Authority.TRUSTED.issue("CN=a").writeTo(dir));
    Connection connection =
        start(builder("client", atClient, faults))
            .connect(server.address())
            .awaitConnected(PATIENCE);
    X509Certificate first = connection.peer().orElseThrow().certificate().orElseThrow();

    Authority.Issued renewed = Authority.TRUSTED.issue("CN=a");
    Files.writeString(dir.resolve("cert.pem"), renewed.certificate());
    faults.breakAll();
    atClient.awaitEvents("resumed", 1);
    assertThat(connection.peer().orElseThrow().certificate())
        .as("while the key is still the old one")
        .contains(first);
    log.await("is not the key of");

    Files.writeString(dir.resolve("key.pem"), renewed.key());
    faults.breakAll();
    atClient.awaitEvents("resumed", 2);
    assertThat(connection.peer().orElseThrow().certificate().orElseThrow()).isNotEqualTo(first);
  }

  @Test
  void aSlowHandshakeHoldsUpNoOtherConnection() throws Exception {
    SSLContext context = Authority.TRUSTED.issue("CN=a").context();
    Semaphore turns = new Semaphore(1);
    Messenger server =
        serverWith(
            Tls.of(
                () -> {
                  turns.acquireUninterruptibly();
                  return context;
                }));
    Connection early = client(atClient).connect(server.address()).awaitConnected(PATIENCE);
    Connection late = client(atClient).connect(server.address());
    await("the second handshake", turns::hasQueuedThreads);
    assertThat(fateOf(early, 0, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    turns.release();
    late.awaitConnected(PATIENCE);
  }

  @Test
  void theGateSeesTheCertificateBeforeAnyMessage() throws Exception {
    Gate gate =
        peer ->
            peer.certificate()
                .orElseThrow()
                .getSubjectX500Principal()
                .getName()
                .startsWith("CN=friend");
    Messenger server = start(builder("server", atServer).gate(gate).bind(anyPort()));
    expectRefusal(
        client(atClient), server, "the application does not admit 'client' of type 'client'");
    expectRefusal(
        start(builder("picky", atClient).gate(gate)), server(atServer), "does not admit 'server'");
    send(
        clientWith(Authority.TRUSTED.issue("CN=friend,OU=client").tls()).connect(server.address()),
        1,
        10);
    assertThat(atServer.awaitTypes(1)).containsExactly(1);
  }

  @Test
  void aTypeMustBeInTheCertificateWhereItMatters() throws Exception {
    Messenger server =
        start(builder("server", atServer).throttle("client", MIB, 1).bind(anyPort()));
    Tls ofAClient = Authority.TRUSTED.issue("CN=x\\,OU=osd,OU=client").tls();
    for (String claimed : List.of("osd", "unheard of")) {
      expectRefusal(
          start(builder("liar", atClient).tls(ofAClient).type(claimed)),
          server,
          "its subject needs OU=" + claimed);
    }
    clientWith(ofAClient).connect(server.address()).awaitConnected(PATIENCE);
  }

  @Test
  void aStolenTokenResumesNothing() throws Exception {
    Messenger server = server(atServer);
    Connection victim = client(atClient).connect(server.address()).awaitConnected(PATIENCE);
    Faults held = new Faults(1).refuse(true);
    Recorder atThief = new Recorder();
    Connection thief =
        start(builder("client", atThief, held).tls(Authority.TRUSTED.issue("CN=thief").tls()))
            .connect(server.address());
    thief.schedule(() -> Internals.setToken(thief, Internals.tokenOf(victim)), Duration.ZERO).get();
    held.refuse(false);
    assertThatThrownBy(() -> thief.awaitConnected(PATIENCE))
        .hasMessageContaining("that session is somebody else's");
    assertThat(fateOf(victim, 0, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(atServer.events).containsExactly("accepted");
  }

  @Test
  void aPeerCannotClaimAnAddressThatItsCertificateLacks() throws Exception {
    Messenger server =
        start(builder("server", atServer).policy(Policy.losslessPeer()).bind(anyPort()));
    Messenger real = start(builder("real", atClient).policy(Policy.losslessPeer()).bind(anyPort()));
    Connection toReal = server.connect(real.address()).awaitConnected(PATIENCE);
    Tls elsewhere = Authority.TRUSTED.issue("CN=b", LATER, "elsewhere.test").tls();
    start(
            builder("impostor", new Recorder())
                .tls(elsewhere)
                .policy(Policy.losslessPeer())
                .advertise(real.address()))
        .connect(server.address())
        .awaitConnected(PATIENCE);
    assertThat(fateOf(toReal, 0, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(atClient.awaitTypes(1)).containsExactly(0);
    assertThat(atServer.events).doesNotContain("remote reset");
  }

  @Test
  void aNeighbourOnThePeersHostCannotTakeItsSession() throws Exception {
    Messenger server =
        start(builder("server", atServer).policy(Policy.losslessPeer()).bind(anyPort()));
    Messenger real =
        start(builder("real", atClient).type("osd").policy(Policy.losslessPeer()).bind(anyPort()));
    Connection toReal = server.connect(real.address(), "osd").awaitConnected(PATIENCE);
    for (String subject : List.of("CN=b,OU=client", "CN=b,OU=osd")) {
      Recorder atImpostor = new Recorder();
      start(
              builder("real", atImpostor)
                  .type("osd")
                  .tls(Authority.TRUSTED.issue(subject).tls())
                  .policy(Policy.losslessPeer())
                  .advertise(real.address()))
          .connect(server.address())
          .awaitConnected(PATIENCE);
      assertThat(atServer.awaitAccepted()).isNotSameAs(toReal);
    }
    assertThat(fateOf(toReal, 0, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(atClient.awaitTypes(1)).containsExactly(0);
    assertThat(atServer.events).containsExactly("connected", "accepted", "accepted");
  }

  @Test
  void aGateNeverSeesATypeThatTheCertificateLacks() throws Exception {
    Messenger server =
        start(
            builder("server", atServer).gate(peer -> peer.type().equals("admin")).bind(anyPort()));
    expectRefusal(
        start(builder("liar", atClient).type("admin")), server, "is not for the type 'admin'");
  }

  @Test
  void aServerThatIssuesTicketsShakesHandsToo() throws Exception {
    SSLContext context = Authority.TRUSTED.issue("CN=a").context();
    context.getServerSessionContext().setSessionTimeout(60);
    assertThat(
            fateOf(
                client(atClient)
                    .connect(serverWith(Tls.of(context)).address(), Policy.lossyClient()),
                0,
                10))
        .isEqualTo(Fate.ACKNOWLEDGED);
  }

  @Test
  void aBadPemFileIsNamed(@TempDir Path dir) throws Exception {
    Authority.Issued good = Authority.TRUSTED.issue("CN=a");
    assertThatThrownBy(() -> new Authority.Issued("", good.key(), good.authorities()).writeTo(dir))
        .hasMessageContaining("cert.pem has no PEM certificate");
    assertThatThrownBy(
            () ->
                new Authority.Issued(
                        good.certificate(),
                        good.key().replace("PRIVATE", "EC PRIVATE"),
                        good.authorities())
                    .writeTo(dir))
        .hasMessageContaining("key.pem is not the key of");
    assertThatThrownBy(() -> Tls.fromPem(dir.resolve("none"), dir, dir))
        .hasMessageContaining("none: there is no such file");
  }

  @Test
  void oldTlsSessionsAreNotKept() throws Exception {
    SSLContext context = Authority.TRUSTED.issue("CN=a").context();
    Messenger server = serverWith(Tls.of(context));
    Messenger client = clientWith(Tls.of(context));
    for (int _ : range(5)) {
      client.connect(server.address()).awaitConnected(PATIENCE);
    }
    assertThat(Collections.list(context.getClientSessionContext().getIds())).hasSizeLessThan(2);
    assertThat(Collections.list(context.getServerSessionContext().getIds())).hasSizeLessThan(2);
  }

  @Test
  void theApplicationMayDecideWhichTypesACertificateAllows() throws Exception {
    Messenger server =
        start(
            builder("server", atServer)
                .tls(Authority.usual().withTypes((_, type) -> type.equals("osd")))
                .gate(_ -> true)
                .bind(anyPort()));
    expectRefusal(
        start(builder("client", atClient).type("mon")), server, "is not for the type 'mon'");
    assertThat(
            fateOf(start(builder("client", atClient).type("osd")).connect(server.address()), 0, 10))
        .isEqualTo(Fate.ACKNOWLEDGED);
  }
}
