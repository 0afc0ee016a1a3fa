package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.CompletableFuture;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Takes the real device away, so it runs after everything else. Soft-RoCE finishes a removal only
 * when this process has exited, so the way back is tested with a failed queue pair, and on the
 * simulated device.
 */
@Tag("device")
@Tag("removal")
class DeviceRemovalTest extends Rig {
  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();

  DeviceRemovalTest() {
    super(Fabric.SOFT_ROCE);
  }

  @Test
  void aSessionMovesToTcpInsideAMessageWhenTheDeviceIsRemoved() throws Exception {
    Messenger server = start(builder("server", atServer).bind(new Address("", fabric.host(), 0)));
    Connection connection = client(atClient).connect(server.address());
    assertThat(connection.awaitConnected(PATIENCE).transport()).contains("rdma");

    send(connection, 0, 64 * MIB);
    CompletableFuture<Void> load = async(() -> sendAll(connection, 1, 200, 20_000));
    await("the message to begin", () -> count(server, Counter.MEMORY_IN_USE) > 64 * MIB);
    new ProcessBuilder("rdma", "link", "delete", "rxe0").start();
    atClient.awaitEvent("interrupted");
    assertThat(atServer.count).as("it broke inside the first message").hasValue(0);
    load.get();
    assertThat(atServer.awaitTypes(200)).isEqualTo(range(200));
    assertThat(connection.transport()).contains("tcp");
  }
}
