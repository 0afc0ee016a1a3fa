package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.VerbsSpy;
import org.cuttle.shm.SharedMemory;
import org.cuttle.shm.link.ShmProvider;
import org.cuttle.transport.TransportProvider;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What only the shared-memory transport does, with peers in processes of their own. */
@Tag("long")
@Tag("shm")
class SharedMemoryTest extends Rig {
  @TempDir Path directory;

  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();
  private final List<Process> processes = new ArrayList<>();

  SharedMemoryTest() {
    super(Fabric.SHM);
  }

  @Override
  TransportProvider provider() {
    return SharedMemory.in(directory);
  }

  @AfterEach
  void killPeers() {
    processes.forEach(each -> each.destroyForcibly().onExit().join());
  }

  private Process peer(List<String> prefix, Object... arguments) throws IOException {
    List<String> command = new ArrayList<>(prefix);
    command.addAll(
        List.of(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            "-Xmx256m",
            "-XX:+UseSerialGC",
            "-cp",
            System.getProperty("java.class.path"),
            ShmPeer.class.getName(),
            directory.toString()));
    Stream.of(arguments).forEach(each -> command.add(each.toString()));
    processes.add(
        new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start());
    return processes.getLast();
  }

  /**
   * No file that has a name holds any bytes, and this process maps none. Unmapping follows a close
   * on another thread.
   */
  private void awaitNothingLeft() throws IOException {
    try (Stream<Path> files = Files.list(directory)) {
      assertThat(files).allMatch(file -> file.toFile().length() == 0);
    }
    await(
        "the rings to be unmapped",
        () -> !mapsOf(ProcessHandle.current().pid()).contains(directory.toString()));
  }

  @Test
  void aKilledListenerIsNoticedAtOnceAndBlocksNoRestart() throws Exception {
    Process first = peer(List.of(), "serve", anyPort());
    Address address = Address.parse(first.inputReader().readLine());
    assertThatThrownBy(() -> start(builder("second", atServer).bind(address)))
        .hasMessageContaining("Address already in use");
    Connection connection =
        start(builder("client", atClient).silenceTimeout(Duration.ofHours(1))).connect(address);
    connection.requestBlocking(message(0, MIB), PATIENCE).close();
    first.destroyForcibly().waitFor();
    atClient.awaitEvent("interrupted");
    awaitNothingLeft();
    start(builder("second", atServer).bind(address));
    atClient.awaitEvent("remote reset");
    assertThat(fateOf(connection, 1, 10)).isEqualTo(Fate.ACKNOWLEDGED);
  }

  @Test
  void diallersThatAreKilledAtAnyMomentLeaveNoMemory() throws Exception {
    Recorder echo = Recorder.echoing();
    Messenger server = server(echo);
    for (int kill = 0; kill < 10; kill++) {
      int wanted = echo.count.get() + 1 + 7 * kill;
      Process churning = peer(List.of(), "churn", server.address());
      echo.awaitTypes(wanted);
      churning.destroyForcibly().waitFor();
      await("its links to go", () -> count(server, Counter.MEMORY_IN_USE) == 0);
      awaitNothingLeft();
    }
  }

  @Test
  void twoEndsThatAreBothKilledLeaveNoMemory() throws Exception {
    Address address = Address.parse(peer(List.of(), "serve", anyPort()).inputReader().readLine());
    Process churning = peer(List.of(), "churn", address);
    await(
        "a link",
        () ->
            new File("/proc/" + churning.pid() + "/maps").exists()
                && mapsOf(churning.pid()).contains(directory.toString()));
    killPeers();
    awaitNothingLeft();
  }

  private static String mapsOf(long pid) {
    try {
      return Files.readString(Path.of("/proc/" + pid + "/maps"));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The recorder checks every byte that reaches it. */
  @ParameterizedTest
  @ValueSource(strings = {"scribble", "truncate"})
  void aPeerThatDamagesItsMemoryBreaksOnlyItsOwnLink(String damage) throws Exception {
    Messenger server = server(atServer);
    Connection bystander = client(atClient).connect(server.address()).awaitConnected(PATIENCE);
    String[] report =
        peer(List.of(), damage, server.address()).inputReader().readLine().split(" ", -1);
    assertThat(Integer.parseInt(report[0])).as("links that broke").isGreaterThanOrEqualTo(40);
    assertThat(report[2]).isEqualTo("ACKNOWLEDGED");
    assertThat(atServer.types()).isEqualTo(range(Integer.parseInt(report[1]) + 1));
    assertThat(fateOf(bystander, 0, MIB)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(bystander.reconnects()).isZero();
  }

  @Test
  void aFullFileSystemMeansTcpOrAMessageWithTheCure() throws Exception {
    List<String> smallMount =
        List.of(
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            "mount -t tmpfs -o size=256k tmpfs \"$0\" && exec \"$@\"",
            directory.toString());
    assumeTrue(
        new ProcessBuilder(Stream.concat(smallMount.stream(), Stream.of("true")).toList())
                .start()
                .waitFor()
            == 0,
        "needs a mount namespace");
    assertThat(peer(smallMount, "fill").inputReader().lines())
        .satisfiesExactly(
            line -> assertThat(line).isEqualTo("[shm, tcp]"),
            line -> assertThat(line).contains("has no room for a link", "--shm-size"),
            line -> assertThat(line).startsWith("NOTE Make its file system larger"));
  }

  @Test
  void aPeerWithAnotherDirectoryOrNoneMeansTcpOrAMessageWithTheCure(@TempDir Path other)
      throws Exception {
    Messenger server = start(builder("server", atServer).bind("127.0.0.1:0"));
    Address shm = new Address("shm", "127.0.0.1", server.address().port());
    for (Path elsewhere : List.of(other, other.resolve("missing"))) {
      Messenger client = start(builder("client", atClient, SharedMemory.in(elsewhere)));
      assertThat(client.connect(server.address()).awaitConnected(PATIENCE).transport())
          .contains("tcp");
      assertThatThrownBy(() -> client.connect(shm, Policy.lossyClient()).awaitConnected(PATIENCE))
          .hasMessageContaining(
              elsewhere.equals(other) ? "must share that directory" : "Mount a tmpfs there");
    }
  }

  @Test
  void aSessionMovesDownToRdmaAndTcpAndBackUp() throws Exception {
    Faults onShm = new Faults(1);
    Faults onRdma = new Faults(1);
    Messenger server =
        start(
            builder("server", atServer)
                .transport(VerbsSpy.providerOn(simulated))
                .bind("127.0.0.1:0"));
    Connection connection =
        start(
                builder("client", atClient, onShm)
                    .transport(onRdma.wrap(VerbsSpy.providerOn(simulated))))
            .connect(server.address());
    Map<String, Runnable> steps = new LinkedHashMap<>();
    steps.put("shm at first", () -> {});
    steps.put("rdma", () -> onShm.refuse(true).breakAll());
    steps.put("tcp", () -> onRdma.refuse(true).breakAll());
    steps.put("rdma again", () -> onRdma.refuse(false));
    steps.put("shm again", () -> onShm.refuse(false));
    int sent = 0;
    for (Map.Entry<String, Runnable> step : steps.entrySet()) {
      send(connection, sent++, 3 * MIB);
      step.getValue().run();
      await(
          step.getKey(),
          () -> connection.transport().filter(step.getKey()::startsWith).isPresent());
    }
    assertThat(atServer.awaitTypes(sent)).isEqualTo(range(sent));
  }

  @Test
  void aThousandLinksFitTheLeastDefaultLimit() throws Exception {
    Messenger server =
        start(builder("server", Recorder.echoing()).memoryLimit(256 * MIB).bind(anyPort()));
    Messenger client = client(atClient);
    List<Connection> all =
        Stream.generate(() -> client.connect(server.address())).limit(1000).toList();
    for (Connection each : all) {
      each.requestBlocking(message(0, 10), PATIENCE).close();
    }
    assertThat(count(server, Counter.CONNECTIONS)).isEqualTo(1000);
  }

  @Test
  void aLargeRingGoesBackWhenIdleAndGrowsAgain() throws Exception {
    Messenger client = client(atClient);
    Connection connection = client.connect(server(atServer).address());
    assertThat(fateOf(connection, 0, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    long between = count(client, Counter.MEMORY_IN_USE) + 200 * KIB;
    for (int _ : range(2)) {
      await(
          "the ring to grow",
          () -> {
            connection.send(message(0, 20_000));
            return count(client, Counter.MEMORY_IN_USE) > between
                && count(client, Counter.QUEUED_BYTES) < 100_000;
          });
      await("the ring to shrink", () -> count(client, Counter.MEMORY_IN_USE) < between);
    }
  }

  @Test
  void theUsersDirectoryIsPrivateAndOnlyThisHostIsReached() throws Exception {
    start(builder("server", atServer, new ShmProvider()).bind(anyPort()));
    assertThat(
            Files.getPosixFilePermissions(
                Path.of(
                    "/dev/shm/cuttle-" + Files.getAttribute(Path.of("/proc/self"), "unix:uid"))))
        .isEqualTo(PosixFilePermissions.fromString("rwx------"));
    assertThat(
            Stream.of("127.0.0.1", "198.51.100.77")
                .map(InetAddress::ofLiteral)
                .map(provider()::mayReach))
        .containsExactly(true, false);
  }
}
