package org.cuttle.rdma.linux;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.cuttle.rdma.verbs.DeviceKind;

/**
 * What the kernel's files say of the RDMA devices, and of this process's limit on locked memory.
 */
final class Sysfs {
  static final Path DEVICES = Path.of("/sys/class/infiniband");

  private static final int CAP_IPC_LOCK = 14;

  /** From the source of mlx5, which gives each queue pair whole pages of its own. */
  private static final int QUEUE_PAIR_BYTES = 32 * 1024;

  /** One link's part of its group's completion queue: 64 completions of 64 bytes. */
  private static final int COMPLETION_BYTES_PER_LINK = 64 * 64;

  private Sysfs() {}

  static DeviceKind kindOf(String device) {
    String type = read(DEVICES.resolve(device, "node_type"));
    return type.startsWith("4:")
        ? DeviceKind.IWARP
        : type.matches("[567]:.*") ? DeviceKind.NO_CONNECTION_MANAGER : DeviceKind.SUPPORTED;
  }

  /** Soft-RoCE, which names its parent interface, keeps its queues in the kernel's memory. */
  static int pinnedBytesPerLink(Path device, int pageBytes) {
    return Files.exists(device.resolve("parent"))
        ? 0
        : Math.ceilDiv(QUEUE_PAIR_BYTES, pageBytes) * pageBytes + COMPLETION_BYTES_PER_LINK;
  }

  /**
   * Returns the name of the driver of a device's card, or an empty string if it has no card.
   * Nothing else tells cards apart: udev renames devices, and mana may report no vendor.
   */
  static String driverOf(Path device) {
    try {
      return Files.readSymbolicLink(device.resolve("device", "driver")).getFileName().toString();
    } catch (IOException e) {
      return "";
    }
  }

  /** Soft-RoCE alone has this attribute, which names the interface that it runs on. */
  static boolean isSoftRoce(String name) {
    return Files.exists(DEVICES.resolve(name, "parent"));
  }

  /** Returns nothing if there is no limit. */
  static OptionalLong lockLimitBytes() {
    return number("/proc/self/limits", "Max locked memory +(\\d+)", 10);
  }

  /** In a user namespace the capability shows, and does not count. */
  static boolean isExemptFromLockLimit() {
    return (number("/proc/self/status", "CapEff:\\s+(\\w+)", 16).orElse(0) >> CAP_IPC_LOCK & 1) != 0
        && read(Path.of("/proc/self/uid_map")).matches("0\\s+0\\s+4294967295|unknown");
  }

  static long lockableBytes() {
    OptionalLong limit = lockLimitBytes();
    return limit.isEmpty() || isExemptFromLockLimit()
        ? Long.MAX_VALUE
        : limit.getAsLong() - 1024 * number("/proc/self/status", "VmPin:\\s+(\\d+)", 10).orElse(0);
  }

  static List<String> list(Path directory) {
    return Stream.of(Objects.requireNonNullElse(directory.toFile().list(), new String[0]))
        .sorted()
        .toList();
  }

  static String read(Path file) {
    try {
      return Files.readString(file).strip();
    } catch (IOException e) {
      return "unknown";
    }
  }

  private static OptionalLong number(String file, String pattern, int radix) {
    return Pattern.compile(pattern)
        .matcher(read(Path.of(file)))
        .results()
        .mapToLong(found -> Long.parseUnsignedLong(found.group(1), radix))
        .findFirst();
  }
}
