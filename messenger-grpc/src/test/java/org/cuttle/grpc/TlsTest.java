package org.cuttle.grpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.grpc.CallCredentials;
import io.grpc.ChannelCredentials;
import io.grpc.ChoiceChannelCredentials;
import io.grpc.CompositeChannelCredentials;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.Metadata;
import io.grpc.TlsChannelCredentials;
import io.grpc.TlsServerCredentials.ClientAuth;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.Executor;
import javax.net.ssl.SSLPeerUnverifiedException;
import javax.net.ssl.SSLSession;
import org.cuttle.Tls;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** gRPC's credentials, on Netty and on Cuttle alike. */
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.grpc.Ends#withoutTls")
@Tag("verbs")
class TlsTest extends GrpcRig {
  private static final Certificates USUAL = Certificates.usual();

  /** It does not name the host that the tests dial. */
  private static final Certificates NAMED = new Certificates("DNS:" + Certificates.NAME);

  TlsTest(Ends ends) {
    super(ends);
  }

  private void dial(ChannelCredentials credentials) {
    dial(ends.channel(server.getPort(), credentials));
  }

  private void dialAs(String authority, Certificates trusted) throws IOException {
    dial(ends.channel(server.getPort(), trusted.client().build()).overrideAuthority(authority));
  }

  private void expectRefusal() throws InterruptedException {
    Caller caller = call(UNARY).sendLast("");
    // Netty reports a certificate that the server refuses late, and so in more than one way.
    assertThat(caller.next())
        .matches(ends == Ends.NETTY ? "close (UNAVAILABLE|UNKNOWN|INTERNAL)" : "close UNAVAILABLE");
  }

  private SSLSession sessionAtServer() throws InterruptedException {
    call(UNARY).sendLast("");
    return served().call.getAttributes().get(Grpc.TRANSPORT_ATTR_SSL_SESSION);
  }

  private void serveWith(ClientAuth clients) throws IOException {
    serve(
        ends.server(
            0, USUAL.server().trustManager(USUAL.certificate()).clientAuth(clients).build()));
  }

  private static ChannelCredentials showing(Certificates own) throws IOException {
    return USUAL.client().keyManager(own.certificate(), own.key()).build();
  }

  @Test
  void theServersCertificateMustHaveTheAuthority() throws Exception {
    serve(ends.server(0, USUAL.server().build()));
    dialAs("other.test", USUAL);
    expectRefusal();

    serve(ends.server(0, NAMED.server().build()));
    dial(NAMED.client().build());
    expectRefusal();
    dialAs(Certificates.NAME, NAMED);
    roundTrip();
    dialAs(Certificates.NAME + ":443", NAMED);
    roundTrip();
  }

  @Test
  void aSocketAddressIsUsedAsItIsAndItsNameIsTheAuthority() throws Exception {
    // No resolver knows this name.
    InetAddress host =
        InetAddress.getByAddress(Certificates.NAME, InetAddress.ofLiteral(Ends.HOST).getAddress());
    serve(ends.server(new InetSocketAddress(host, 0), NAMED.server().build()));
    InetSocketAddress address = new InetSocketAddress(host, server.getPort());
    assertThat(server.getListenSockets()).allMatch(address::equals).isNotEmpty();
    dial(ends.channel(address, NAMED.client().build()));
    roundTrip();
  }

  @Test
  void aServerThatIsNotTrustedOrHasNoTlsIsRefused() throws Exception {
    serve(ends.server(0, USUAL.server().build()));
    dial(NAMED.client().build());
    expectRefusal();
    dial(TlsChannelCredentials.create());
    expectRefusal();
    serve(ends.server(0));
    dial(USUAL.client().build());
    expectRefusal();
  }

  @Test
  void byDefaultAClientNeedsNoCertificate() throws Exception {
    serve(ends.server(0, USUAL.server().build()));
    dial(USUAL.client().build());
    SSLSession session = sessionAtServer();
    assertThat(session.getCipherSuite()).startsWith("TLS_");
    assertThatThrownBy(session::getPeerCertificates).isInstanceOf(SSLPeerUnverifiedException.class);
    dial(InsecureChannelCredentials.create());
    expectRefusal();
  }

  @Test
  void aCertificateThatIsRequiredMustBeTrusted() throws Exception {
    serveWith(ClientAuth.REQUIRE);
    dial(USUAL.client().build());
    expectRefusal();
    dial(showing(NAMED));
    expectRefusal();
    dial(showing(USUAL));
    assertThat(sessionAtServer().getPeerPrincipal().getName()).isEqualTo("CN=node");
  }

  @Test
  void oneThatIsOptionalIsShownIfThereIsOne() throws Exception {
    serveWith(ClientAuth.OPTIONAL);
    dial(USUAL.client().build());
    roundTrip();
    dial(showing(USUAL));
    assertThat(sessionAtServer().getPeerPrincipal().getName()).isEqualTo("CN=node");
  }

  @Test
  void managersAndPemTextsCanBeMixed() throws Exception {
    byte[] pem = USUAL.certificate().readAllBytes();
    serveWith(ClientAuth.REQUIRE);
    dial(
        USUAL
            .client()
            .keyManager(Tls.keyManagerOf(pem, USUAL.key().readAllBytes(), new char[0]))
            .build());
    roundTrip();
    dial(
        TlsChannelCredentials.newBuilder()
            .keyManager(USUAL.certificate(), USUAL.key())
            .trustManager(Tls.trustManagerOf(pem))
            .build());
    roundTrip();
  }

  @Test
  void aChannelsCredentialsCanCarryAToken() throws Exception {
    serve(ends.server(0, USUAL.server().build()));
    CallCredentials token =
        new CallCredentials() {
          @Override
          public void applyRequestMetadata(
              RequestInfo request, Executor executor, MetadataApplier applier) {
            Metadata added = new Metadata();
            added.put(TEXT, request.getSecurityLevel().name());
            applier.apply(added);
          }
        };
    dial(
        ChoiceChannelCredentials.create(
            CompositeChannelCredentials.create(USUAL.client().build(), token)));
    call(UNARY).sendLast("");
    assertThat(served().headers.get(TEXT)).isEqualTo("PRIVACY_AND_INTEGRITY");
  }
}
