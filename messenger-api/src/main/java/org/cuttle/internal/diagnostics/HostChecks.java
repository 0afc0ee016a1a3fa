package org.cuttle.internal.diagnostics;

import static java.util.Objects.requireNonNull;

import java.io.File;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.stream.Stream;
import org.cuttle.Doctor;
import org.cuttle.internal.settings.Settings;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.cuttle.memory.os.Libc;
import org.cuttle.memory.os.NoHugePagesException;
import org.cuttle.metrics.Finding;

/**
 * The {@link Doctor}'s checks of the JVM and the operating system, which apply whatever the
 * transport. Any thread that may block can call it.
 */
public final class HostChecks {
  private HostChecks() {}

  public static List<Finding> examine(Settings settings) {
    return List.of(jdk(), flags(), hugePages(settings), numa(settings));
  }

  private static Finding jdk() {
    return Finding.ok(
        "jdk",
        "%s %s on %s %s, with %d processors"
            .formatted(
                System.getProperty("java.vendor"),
                Runtime.version(),
                System.getProperty("os.name"),
                System.getProperty("os.arch"),
                Runtime.getRuntime().availableProcessors()));
  }

  /** System properties are left out, since they can hold secrets. */
  private static Finding flags() {
    if (ModuleLayer.boot().findModule("java.management").isEmpty()) {
      return Finding.ok("jvm flags", "Unknown, since this runtime lacks java.management");
    }
    List<String> flags =
        ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
            .filter(flag -> flag.matches("(-X|--).*") && !flag.startsWith("-Xrun"))
            .toList();
    return Finding.ok("jvm flags", flags.isEmpty() ? "None" : String.join(" ", flags));
  }

  private static Finding hugePages(Settings settings) {
    if (settings.hugePages == HugePages.OFF) {
      return Finding.ok("huge pages", "Not asked for; " + Libc.freeHugePages() + " are free");
    }
    try {
      List<Cluster> both =
          Stream.of(settings.receiveBytes, settings.sendBytes)
              .map(
                  bytes ->
                      Cluster.allocate(
                          settings.chunkSize, bytes / settings.chunkSize, HugePages.REQUIRED))
              .toList();
      return Finding.ok(
          "huge pages",
          both.size()
              + " Clusters were filled from them, and "
              + Libc.freeHugePages()
              + " more are free");
    } catch (UncheckedIOException e) {
      Finding.Level level =
          settings.hugePages == HugePages.REQUIRED ? Finding.Level.PROBLEM : Finding.Level.NOTE;
      NoHugePagesException refusal = (NoHugePagesException) requireNonNull(e.getCause());
      return new Finding(level, "huge pages", refusal.reason(), refusal.cure());
    }
  }

  private static Finding numa(Settings settings) {
    String[] nodes =
        new File("/sys/devices/system/node").list((_, name) -> name.matches("node\\d+"));
    if (nodes == null || nodes.length <= 1) {
      return Finding.ok("numa", "One node");
    }
    return settings.memoryNear == null
        ? Finding.note(
            "numa",
            nodes.length + " nodes, and memory may land on any",
            "For speed, set memoryNear to the device, and pinWorkers to its node's processors.")
        : Finding.ok(
            "numa", nodes.length + " nodes; memory is asked for near " + settings.memoryNear);
  }
}
