package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.regex.Pattern;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Two Soft-RoCE devices, with loss and delay between them. scripts/verbs-tests sets that up. */
@Tag("device")
@Tag("lossy")
class LossyFabricTest extends Rig {
  LossyFabricTest() {
    super(Fabric.SOFT_ROCE);
  }

  private static long retries() throws Exception {
    return Pattern.compile("completer_retry_err (\\d+)")
        .matcher(DeviceTest.run("rdma statistic show link"))
        .results()
        .mapToLong(each -> Long.parseLong(each.group(1)))
        .sum();
  }

  @Test
  void sendsReadsAndWritesAllSurviveLostPackets() throws Exception {
    long before = retries();
    Recorder atClient = new Recorder();
    Messenger server = start(builder("server", Recorder.echoing()).bind("rdma://198.51.100.1:0"));
    Connection connection =
        start(builder("client", atClient).sourceAddress(InetAddress.ofLiteral("198.51.100.2")))
            .connect(server.address())
            .awaitConnected(Duration.ofMinutes(1));
    sendAll(connection, 0, 100, 10_000);
    sendAll(connection, 100, 104, 200_000);
    connection.lend(
        new Envelope(104).data(ByteBuffer.allocateDirect(200_000).put(0, payload(104, 200_000))),
        _ -> {});
    assertThat(atClient.awaitTypes(105)).isEqualTo(range(105));
    assertThat(connection.counters().get(Counter.BYTES_ONE_SIDED)).isPositive();
    System.out.println(
        "The devices retried "
            + (retries() - before)
            + " times; reconnects: "
            + connection.reconnects());
    assertThat(retries()).isGreaterThan(before);
  }
}
