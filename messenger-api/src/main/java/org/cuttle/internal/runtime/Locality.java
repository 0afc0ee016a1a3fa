package org.cuttle.internal.runtime;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.os.Libc;

/**
 * Moves memory to the NUMA node of a device, on Linux. The move only helps speed, so if the system
 * refuses it, that is logged and is not an error. Any thread may call it.
 */
public final class Locality {
  private Locality() {}

  /** Moves a Cluster to the node of an RDMA device or a network interface. */
  public static void moveNear(Cluster cluster, String device, Warnings warnings) {
    try {
      int node = nodeOf(Path.of("/sys/class"), device);
      checkAllowed();
      long page =
          // The length is rounded up to whole huge pages, since the kernel will not split a huge
          // page.
          cluster.onHugePages() ? Libc.hugePageBytes() : 1;
      Libc.moveToNode(
          cluster.base(), Math.ceilDiv(cluster.end() - cluster.base(), page) * page, node);
    } catch (IOException e) {
      warnings.warn(
          Warning.NOT_PLACED, "Memory is not placed near " + device + ": " + e.getMessage());
    }
  }

  public static void checkAllowed() throws IOException {
    if (!Libc.isAvailable()) {
      throw new IOException("that needs Linux and " + Libc.flag());
    }
  }

  static int nodeOf(Path classes, String device) throws IOException {
    for (String kind : List.of("infiniband", "net")) {
      Path file = classes.resolve(kind, device, "device", "numa_node");
      String node = Files.isReadable(file) ? Files.readString(file).strip() : "";
      if (node.matches("\\d{1,3}")) {
        return Integer.parseInt(node);
      }
    }
    throw new IOException("the system knows of no NUMA node for it");
  }
}
