package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.management.ManagementFactory;
import java.util.Map;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;

/** Counters, JMX and the dump. */
@OnEveryFabric
class InsightTest extends Rig {
  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();

  InsightTest(Fabric fabric) {
    super(fabric);
  }

  @Test
  void countsForEachConnectionAndKeepsTheTotalsAfterItCloses() throws Exception {
    Faults faults = new Faults(1);
    Messenger server = start(builder("server", atServer, faults).bind(anyPort()));
    Messenger client = client(atClient);
    Connection connection = client.connect(server.address()).awaitConnected(PATIENCE);
    faults.breakAfter(10);
    assertThat(fateOf(connection, 0, 5000)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(fateOf(client.connect(server.address()), 1, 7)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(connection.counters())
        .containsAllEntriesOf(
            Map.of(
                Counter.MESSAGES_SENT,
                1L,
                Counter.BYTES_SENT,
                5000L,
                Counter.LINK_FAILURES,
                1L,
                Counter.BYTES_RETRANSMITTED,
                5024L))
        .hasEntrySatisfying(
            Counter.DOORBELLS, count -> assertThat(count).isGreaterThanOrEqualTo(2));
    connection.close();
    atServer.awaitEvent("closed");
    assertThat(server.counters())
        .containsOnlyKeys(Counter.values())
        .containsAllEntriesOf(
            Map.of(
                Counter.MESSAGES_RECEIVED,
                2L,
                Counter.BYTES_RECEIVED,
                5007L,
                Counter.CONNECTIONS,
                1L));
  }

  @Test
  void publishesOverJmxUntilItCloses() throws Exception {
    MBeanServer jmx = ManagementFactory.getPlatformMBeanServer();
    ObjectName pattern = new ObjectName("org.cuttle:name=\"watched\",*");
    Messenger client = start(builder("watched", atClient).jmx(true));
    assertThat(fateOf(client.connect(server(atServer).address()), 0, 7))
        .isEqualTo(Fate.ACKNOWLEDGED);
    ObjectName name = jmx.queryNames(pattern, null).iterator().next();
    assertThat(jmx.getAttribute(name, "BYTES_SENT")).isEqualTo(7L);
    assertThat(jmx.invoke(name, "dump", null, null)).asString().startsWith("'server' at");
    client.close();
    assertThat(jmx.queryNames(pattern, null)).isEmpty();
  }

  @Test
  void theDumpSaysWhatEachEndIsWaitingFor() throws Exception {
    atServer.keeping = true;
    Faults faults = new Faults(1);
    Messenger server =
        start(
            builder("server", atServer)
                .policy(Policy.statefulServer().withWindow(256 * KIB))
                .memoryLimit(8 * MIB)
                .bind(anyPort()));
    Messenger client = start(builder("client", atClient, faults));
    Connection connection = client.connect(server.address());
    sendAll(connection, 0, 3, MIB);
    assertThat(fateOf(connection, 3, MIB)).isEqualTo(Fate.ACKNOWLEDGED);
    send(connection, 4, 2 * MIB);
    await(
        "the wait",
        () ->
            server.dump().contains("normal messages: the next one waits for room in memoryLimit"));
    assertThat(server.dump())
        .containsPattern("retained or await dispatch take 4\\d{6} bytes of memoryLimit")
        .contains("KiB are for received messages, on account of 'client'");
    assertThat(client.dump())
        .containsPattern("normal messages: 2097\\d{3} bytes wait for the peer's credit");

    faults.refuse(true).breakAll();
    await(
        "the cause",
        () -> client.dump().contains("waits for a link: refused by an injected fault"));
    client.markDownAll();
  }
}
