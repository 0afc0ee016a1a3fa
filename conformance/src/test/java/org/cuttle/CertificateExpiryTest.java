package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicReference;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.Test;

/** The JDK checks certificates by the real clock, so this waits for a few real seconds. */
class CertificateExpiryTest extends Rig {
  private static final DateTimeFormatter UTC_TIME =
      DateTimeFormatter.ofPattern("yyMMddHHmmss'Z'", Locale.ROOT).withZone(ZoneOffset.UTC);

  CertificateExpiryTest() {
    super(Fabric.TCP);
  }

  @Test
  void aLinkEndsWithItsCertificateAndItsSessionResumesWithTheRenewedOne() throws Exception {
    Recorder atServer = new Recorder();
    Recorder atClient = new Recorder();
    Messenger server = start(builder("server", atServer).tls(Authority.usual()).bind(anyPort()));
    SSLContext renewed = Authority.TRUSTED.issue("CN=a").context();

    // A busy machine may take longer over a handshake than the certificate lasts. It then gets
    // another.
    AtomicReference<Callable<SSLContext>> next =
        new AtomicReference<>(
            () ->
                Authority.TRUSTED
                    .issue("CN=a", UTC_TIME.format(Instant.now().plusSeconds(3)), "a.test")
                    .context());
    Messenger client =
        start(
            builder("client", atClient)
                .tls(Tls.of(() -> assertDoesNotThrow(() -> next.get().call()))));
    Connection connection = client.connect(server.address(), Policy.persistentClient());
    Connection accepted = atServer.awaitAccepted();
    Instant expiry = expiryOf(accepted);
    next.set(() -> renewed);

    atServer.awaitEvent("resumed");
    assertThat(Instant.now()).isAfter(expiry);
    assertThat(atServer.causes.element())
        .hasMessageContaining("the certificate that admitted it has expired");
    assertThat(expiryOf(accepted)).isAfter(Instant.now());
    assertThat(fateOf(connection, 1, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(atServer.events).containsExactly("accepted", "interrupted", "resumed");
  }

  private static Instant expiryOf(Connection connection) {
    return connection.peer().orElseThrow().certificate().orElseThrow().getNotAfter().toInstant();
  }
}
