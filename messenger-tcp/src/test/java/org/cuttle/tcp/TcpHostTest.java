package org.cuttle.tcp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Both drivers, in a JVM or a network namespace that is set up for the test. */
@EnabledOnOs(value = OS.LINUX, disabledReason = "only Linux has two drivers")
class TcpHostTest {
  private static final String NATIVE = "--enable-native-access=ALL-UNNAMED";
  private static final String REFUSED = "Cannot connect to it: Connection refused";

  @TempDir Path directory;

  @Test
  void everyWorkerGoesOnServingAfterALibraryTurnsNativeAccessOn() throws Exception {
    assertPrints(
        run(List.of(), "--illegal-native-access=warn", "load-library"),
        "false",
        "true",
        "answered",
        "answered");
  }

  @ParameterizedTest
  @ValueSource(strings = {"127.0.0.1", "0.0.0.0"})
  void aDialThatReachesItsOwnSocketIsRefusedAndLeavesThePortToItsServer(String host)
      throws Exception {
    assertPrints(
        run(namespace("true"), NATIVE, "dial-own-port", host),
        REFUSED,
        "answered",
        REFUSED,
        "answered");
  }

  @Test
  void aLinkLocalAddressOfThisHostNeedsNoZone() throws Exception {
    assertPrints(
        run(
            namespace("ip address add fe80::1/64 dev lo nodad"),
            NATIVE,
            "meet",
            "tcp://[fe80::1]:0"),
        "answered",
        "answered");
  }

  /** Returns the start of a command that runs in a new network namespace. */
  private static List<String> namespace(String setUp) throws Exception {
    String script = "ip link set lo up && " + setUp + " && exec \"$@\"";
    List<String> prefix = List.of("unshare", "--map-root-user", "--net", "sh", "-c", script, "-");
    assumeTrue(
        new ProcessBuilder(prefix).start().waitFor() == 0,
        "needs a network namespace in which this works: " + script);
    return prefix;
  }

  private List<String> run(List<String> prefix, String flag, String... arguments) throws Exception {
    List<String> command = new ArrayList<>(prefix);
    command.addAll(
        List.of(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            flag,
            "-Xmx256m",
            "-XX:TieredStopAtLevel=1",
            "-Djdk.net.hosts.file=" + hostsFile(),
            "-cp",
            System.getProperty("java.class.path"),
            TcpPeer.class.getName()));
    command.addAll(List.of(arguments));
    Process peer =
        new ProcessBuilder(command).redirectError(directory.resolve("log").toFile()).start();
    try {
      return peer.inputReader().lines().toList();
    } finally {
      peer.destroyForcibly();
    }
  }

  /** The JDK dials the host's own name in place of a wildcard, and that must be on loopback. */
  private Path hostsFile() throws Exception {
    String name = Files.readAllLines(Path.of("/proc/sys/kernel/hostname")).getFirst();
    return Files.writeString(directory.resolve("hosts"), "127.0.0.1 " + name + "\n");
  }

  private void assertPrints(List<String> lines, String... expected) throws Exception {
    assertThat(lines).as(Files.readString(directory.resolve("log"))).containsExactly(expected);
  }
}
