package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import org.cuttle.rdma.linux.LinuxVerbs;
import org.cuttle.transport.TransportUnavailableException;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What can be seen only on the kernel's own verbs stack. */
@Tag("device")
class DeviceTest extends Rig {
  private final Recorder recorder = new Recorder();

  DeviceTest() {
    super(Fabric.SOFT_ROCE);
  }

  @Test
  void anAddressWithNoDeviceListsThoseThatHaveOne() throws Exception {
    assertThatThrownBy(() -> builder("server", recorder).bind("rdma://localhost:0").start())
        .hasMessageContaining("no RDMA device serves 127.0.0.1")
        .hasMessageContaining(Fabric.ROCE_ADDRESS);
    assertThatThrownBy(
            () -> client(recorder).connect("rdma://127.0.0.1:1").awaitConnected(PATIENCE))
        .hasMessageContaining(Fabric.ROCE_ADDRESS);
  }

  @Test
  void aMissingLibraryNamesItsPackage() {
    assertThatThrownBy(() -> LinuxVerbs.load("libibverbs.so.404", "librdmacm.so.1"))
        .isInstanceOf(TransportUnavailableException.class)
        .hasMessageContaining("libibverbs.so.404 cannot be loaded")
        .hasMessageContaining("libibverbs1");
  }

  @Test
  void aWildcardListenerTakesLinksOnTheDevice() throws Exception {
    Messenger server = start(builder("server", recorder).bind("rdma://0.0.0.0:0"));
    send(
        client(recorder).connect(new Address("rdma", fabric.host(), server.address().port())),
        1,
        10);
    assertThat(recorder.awaitTypes(1)).containsExactly(1);
  }

  /** The kernel cleans up after a process, so only a live one can show that closing does. */
  @Test
  void closingLeavesNoQueuePairOrRegionInTheKernel() throws Exception {
    try (Messenger server = server(recorder);
        Messenger client = client(recorder)) {
      send(client.connect(server.address()), 1, 10);
      recorder.awaitTypes(1);
      assertThat(run("rdma resource show")).contains(" qp 3 ").doesNotContain(" mr 0 ");
    }
    assertThat(run("rdma resource show")).contains(" pd 1 cq 1 qp 1 cm_id 0 mr 0 ", " srq 0");
  }

  static String run(String command) throws IOException, InterruptedException {
    Process process = new ProcessBuilder("sh", "-ec", command).redirectErrorStream(true).start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertThat(process.waitFor()).as(output).isZero();
    return output;
  }
}
