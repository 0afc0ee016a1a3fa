package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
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
  private static final int GROUP = 60_000;

  @TempDir Path directory;

  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();
  private final List<Process> processes = new ArrayList<>();
  private String classPath = System.getProperty("java.class.path");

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
            classPath,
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
    start(builder("peer", atServer).bind(address));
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

  /** Returns the start of a command that sees a new file system at that place. */
  private static List<String> withTmpfs(Path place, String size) throws Exception {
    return assumeWorks(
        "needs a mount namespace",
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        "mount -t tmpfs -o size=" + size + " tmpfs \"$0\" && exec \"$@\"",
        place.toString());
  }

  /** Returns the start of a command that runs as a user whose second group is {@link #GROUP}. */
  private static List<String> asMember(int user) throws Exception {
    return assumeWorks(
        "needs root, to run as other users",
        "setpriv",
        "--reuid=" + user,
        "--regid=" + user,
        "--groups=" + GROUP);
  }

  private static List<String> assumeWorks(String need, String... prefix) throws Exception {
    assumeTrue(succeeds(List.of(prefix), "true"), need);
    return List.of(prefix);
  }

  private static boolean succeeds(List<String> prefix, String... command) throws Exception {
    return new ProcessBuilder(Stream.concat(prefix.stream(), Stream.of(command)).toList())
            .start()
            .waitFor()
        == 0;
  }

  private List<Path> named(String ending) {
    return Stream.of(directory.toFile().listFiles())
        .map(File::toPath)
        .filter(file -> file.toString().endsWith(ending))
        .toList();
  }

  @Test
  void aListenerKeepsItsAddressAndComesBackAfterItsFilesAreRemoved() throws Exception {
    Address address = server(atServer).address();
    Connection before = client(atClient).connect(address).awaitConnected(PATIENCE);
    for (int round : range(2)) {
      ShmPeer.empty(directory);
      assertThatThrownBy(() -> start(builder("second", atServer).bind(address)))
          .hasMessageContaining("Address already in use");
      assertThat(fateOf(client(atClient).connect(address), round, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    }
    assertThat(fateOf(before, 2, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(before.reconnects()).isZero();
  }

  @Test
  void aListenerWaitsForAChosenDirectoryToBeMadeAgain() throws Exception {
    Messenger server = server(atServer);
    ShmPeer.empty(directory);
    Files.delete(directory);
    await("the listener to say so", () -> count(server, Counter.ACCEPT_PAUSES) > 0);
    Files.createDirectory(directory);
    assertThat(fateOf(client(atClient).connect(server.address()), 0, 10))
        .isEqualTo(Fate.ACKNOWLEDGED);
  }

  @Test
  void theUsersOwnDirectoryIsMadeAgainAndCheckedAtEachDial() throws Exception {
    assertThat(peer(withTmpfs(Path.of("/dev/shm"), "8m"), "clean").inputReader().lines())
        .satisfiesExactly(
            line -> assertThat(line).isEqualTo("answered"),
            line -> assertThat(line).contains("is not this user's alone"));
  }

  /** The third member owns the directory, and so has every right that the directory can give. */
  @ParameterizedTest
  @ValueSource(ints = {02770, 03770})
  void membersOfAGroupLinkAndAThirdCannotFindTheirRings(int mode, @TempDir Path classes)
      throws Exception {
    List<String> third = asMember(60_003);
    Files.setAttribute(directory, "unix:uid", 60_003);
    Files.setAttribute(directory, "unix:gid", GROUP);
    Files.setAttribute(directory, "unix:mode", mode);
    classPath = copyForAll(classes);
    Process server = peer(asMember(60_001), "serve", anyPort());
    Address address = Address.parse(server.inputReader().readLine());
    assertThat(peer(asMember(60_002), "ask", address).inputReader().lines())
        .containsExactly("answered");
    assertThat(named(".link")).isEmpty();

    // A listener that never answers keeps a dial at the step where its files have names.
    Path socket = named(".sock").getFirst();
    server.destroyForcibly().waitFor();
    Files.delete(socket);
    try (ServerSocketChannel silent = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
      silent.bind(UnixDomainSocketAddress.of(socket));
      client(atClient).connect(address, Policy.lossyClient());
      try (SocketChannel dialled = silent.accept()) {
        assertThat(dialled.read(ByteBuffer.allocate(1))).isOne();
        assertThat(named(".up")).isEmpty();
        Path hiding = named(".link").getFirst();
        assertThat(hiding.toFile().list()).hasSize(2);
        assertThat(succeeds(third, "ls", directory.toString())).isTrue();
        assertThat(succeeds(third, "ls", hiding.toString())).isFalse();
        assertThat(succeeds(third, "chmod", "g+r", hiding.toString())).isFalse();
      }
    }
    await("the failed dial's directory to go", () -> named(".link").isEmpty());
  }

  /** Returns a class path that other users can read, wherever the build is. */
  private String copyForAll(Path copies) throws Exception {
    List<String> entries = new ArrayList<>();
    for (String entry : classPath.split(":", -1)) {
      String copy = copies.resolve(entries.size() + "-" + new File(entry).getName()).toString();
      if (succeeds(List.of(), "cp", "-rL", entry, copy)) {
        entries.add(copy);
      }
    }
    assertThat(succeeds(List.of(), "chmod", "-R", "a+rX", copies.toString())).isTrue();
    return String.join(":", entries);
  }

  @Test
  void aSymbolicLinkInPlaceOfTheLockIsNotFollowed(@TempDir Path other) throws Exception {
    Path target = Files.createFile(other.resolve("target"));
    Files.setAttribute(target, "unix:mode", 0600);
    Files.createSymbolicLink(directory.resolve("lock"), target);
    assertThatThrownBy(() -> server(atServer)).hasMessageContaining("lock is not a regular file");
    assertThat(Files.getPosixFilePermissions(target))
        .isEqualTo(PosixFilePermissions.fromString("rw-------"));
  }

  @Test
  void aSymbolicLinkInPlaceOfASocketIsNotDialled(@TempDir Path other) throws Exception {
    Address address =
        start(builder("server", atServer, SharedMemory.in(other)).bind(anyPort())).address();
    try (Stream<Path> files = Files.list(other)) {
      Path socket = files.filter(file -> file.toString().endsWith(".sock")).findAny().orElseThrow();
      Files.createSymbolicLink(directory.resolve(socket.getFileName()), socket);
    }
    assertThatThrownBy(
            () -> client(atClient).connect(address, Policy.lossyClient()).awaitConnected(PATIENCE))
        .hasMessage(
            "Cannot connect to %s: Connection refused: nothing listens on that address in %s",
            address, directory);
  }

  @Test
  void oldLeftoversAreSweptButNotThroughASymbolicLink(@TempDir Path other) throws Exception {
    Path left = Files.createDirectory(directory.resolve("1.link"));
    Path fresh = Files.createDirectory(directory.resolve("2.link"));
    Path link = Files.createSymbolicLink(directory.resolve("3.link"), other);
    Path outside = Files.createFile(other.resolve("a-b.up"));
    for (Path old : List.of(Files.createFile(left.resolve("a-b.up")), left, link, outside, other)) {
      Files.setAttribute(
          old, "lastModifiedTime", FileTime.fromMillis(0), LinkOption.NOFOLLOW_LINKS);
    }
    server(atServer);
    assertThat(named(".link")).containsExactlyInAnyOrder(fresh, link);
    assertThat(outside).exists();
  }

  /** The first length has room for some sockets' names, but not for this one's. */
  @ParameterizedTest
  @ValueSource(ints = {80, 120})
  void aDirectoryWithTooLongAPathGetsACureThatWorks(int length) throws Exception {
    Path deep = directory.resolve("d".repeat(length - directory.toString().length() - 1));
    Files.createDirectory(deep);
    assertThatThrownBy(
            () -> start(builder("server", atServer, SharedMemory.in(deep)).bind(anyPort())))
        .hasMessageContainingAll("is too long a path", "at most 51 bytes");
    TransportProvider shorter =
        SharedMemory.in(Files.createSymbolicLink(directory.resolve("s"), deep));
    Address address = start(builder("server", atServer, shorter).bind(anyPort())).address();
    assertThat(fateOf(start(builder("client", atClient, shorter)).connect(address), 0, 10))
        .isEqualTo(Fate.ACKNOWLEDGED);
  }

  @Test
  void aFullFileSystemMeansTcpOrAMessageWithTheCure() throws Exception {
    List<String> smallMount = withTmpfs(directory, "256k");
    assertThat(peer(smallMount, "fill").inputReader().lines())
        .satisfiesExactly(
            line -> assertThat(line).isEqualTo("[shm, tcp]"),
            line ->
                assertThat(line)
                    .contains("has no room for a link", "--shm-size")
                    .doesNotEndWith("."),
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
          .hasMessageContaining(elsewhere.equals(other) ? "nothing listens" : "Make that directory")
          .hasMessageNotContaining("bare address");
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
