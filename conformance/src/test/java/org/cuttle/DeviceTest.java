package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import org.cuttle.memory.HugePages;
import org.cuttle.metrics.Counter;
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
  void largeMessagesLeaveFromAndLandInHugePagesWhichComeBackAtTheClose() throws Exception {
    String free = run("grep HugePages_Free /proc/meminfo");
    recorder.keeping = true;
    try (Messenger server =
            start(builder("server", recorder).hugePages(HugePages.REQUIRED).bind(anyPort()));
        Messenger client = start(builder("client", new Recorder()).hugePages(HugePages.REQUIRED));
        DataBuffer sent = client.allocate(4 * MIB)) {
      sent.asByteBuffer().put(payload(1, 4 * MIB));
      client.connect(server.address()).send(new Envelope(1).share(sent));
      try (RetainedMessage landed = recorder.kept.take()) {
        assertThat(List.of(sent.asSegment(), landed.data().asSegment()))
            .allSatisfy(bytes -> assertThat(pageKibAt(bytes.address())).isEqualTo(2048));
      }
      assertThat(count(client, Counter.BYTES_ONE_SIDED)).isEqualTo(4 * MIB);
      assertThat(count(client, Counter.BYTES_COPIED)).isZero();
    }
    assertThat(run("grep HugePages_Free /proc/meminfo")).isEqualTo(free);
  }

  private static int pageKibAt(long address) throws IOException {
    return Pattern.compile("(?ms)^(\\p{XDigit}+)-(\\p{XDigit}+) .*?^KernelPageSize: +(\\d+)")
        .matcher(Files.readString(Path.of("/proc/self/smaps")))
        .results()
        .filter(
            each ->
                Long.parseUnsignedLong(each.group(1), 16) <= address
                    && address < Long.parseUnsignedLong(each.group(2), 16))
        .mapToInt(each -> Integer.parseInt(each.group(3)))
        .findFirst()
        .orElseThrow();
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

  @Test
  void anIpv6WildcardTakesIpv4LinksWhateverTheHostsDefault() throws Exception {
    String setting = "/proc/sys/net/ipv6/bindv6only";
    String before = run("cat " + setting).strip();
    run("echo 1 >" + setting);
    try {
      Messenger server = start(builder("server", recorder).bind("rdma://[::]:0"));
      Address ipv4 = new Address("rdma", fabric.host(), server.address().port());
      send(client(recorder).connect(ipv4, Policy.lossyClient()).awaitConnected(PATIENCE), 1, 10);
      assertThat(recorder.awaitTypes(1)).containsExactly(1);
    } finally {
      run("echo " + before + " >" + setting);
    }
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
