package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;

@OnEveryFabric
class PersistentPolicyTest extends Rig {
  private final Recorder atServer = Recorder.echoing();
  private final Recorder atClient = new Recorder();

  PersistentPolicyTest(Fabric fabric) {
    super(fabric);
  }

  /** A message may be caught by the next time-out too, and is then reported and sent again. */
  private static void awaitDelivery(Connection connection, int type) throws Exception {
    while (fateOf(connection, type, 10) != Fate.ACKNOWLEDGED) {
      assertThat(connection.isOpen()).isTrue();
    }
  }

  @Test
  void aHandleOutlastsItsSessionsTimeOutAndReportsWhatWasLost() throws Exception {
    Faults faults = new Faults(1);
    Duration session = Duration.ofMillis(fabric == Fabric.SOFT_ROCE ? 10_000 : 400);
    Connection connection =
        start(builder("client", atClient, faults).sessionTimeout(session))
            .connect(server(new Recorder()).address(), Policy.persistentClient());
    awaitDelivery(connection, 0);
    faults.refuse(true).breakAll();
    atClient.awaitEvent("interrupted");
    send(connection, 1, 10);
    Throwable failure = CallTest.failureOf(connection.request(message(2, 10), PATIENCE));
    assertThat(failure)
        .isInstanceOf(SocketTimeoutException.class)
        .extracting(Fate::of)
        .isEqualTo(Fate.NEVER_SENT);
    atClient.awaitEvent("reset");
    assertThat(atClient.undelivered).containsOnly(Map.entry(1, Fate.NEVER_SENT));

    faults.refuse(false);
    awaitDelivery(connection, 3);
    assertThat(atClient.events).doesNotContain("closed");
    connection.close();
    atClient.awaitEvent("closed");
  }

  /** A peer that comes back with another wire format refuses the resume just as this gate does. */
  @Test
  void aRefusedResumeIsReportedAtOnceWithWhatWasLost() throws Exception {
    AtomicBoolean admitting = new AtomicBoolean(true);
    Faults faults = new Faults(1);
    Recorder silent = new Recorder();
    Messenger server = start(builder("server", silent).gate(_ -> admitting.get()).bind(anyPort()));
    Connection connection =
        start(builder("client", atClient, faults))
            .connect(server.address(), Policy.persistentClient());
    CompletableFuture<RetainedMessage> reply =
        connection.request(message(0, 10), Duration.ofHours(1));
    silent.awaitTypes(1);
    admitting.set(false);
    faults.breakAll();
    atClient.awaitEvent("refused");
    assertThat(CallTest.failureOf(reply))
        .hasMessageContaining("does not admit")
        .extracting(Fate::of)
        .isEqualTo(Fate.UNKNOWN);

    admitting.set(true);
    awaitDelivery(connection, 1);
    assertThat(atClient.events).containsOnlyOnce("refused").doesNotContain("closed");
  }

  @Test
  void itOutlastsARefusalAndAPeerThatClosesIt() throws Exception {
    AtomicBoolean admitting = new AtomicBoolean();
    Messenger server =
        start(
            builder("server", atServer)
                .policy(Policy.persistentPeer())
                .gate(_ -> admitting.get())
                .bind(anyPort()));
    Connection connection =
        start(builder("client", atClient).policy(Policy.persistentPeer()).bind(anyPort()))
            .connect(server.address());
    atClient.awaitEvent("refused");
    admitting.set(true);
    atServer.awaitAccepted().close();
    atServer.awaitEvent("closed");
    atClient.awaitEvent("remote reset");
    connection.requestBlocking(message(1, 10), PATIENCE).close();
  }
}
