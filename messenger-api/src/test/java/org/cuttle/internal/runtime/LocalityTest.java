package org.cuttle.internal.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.cuttle.memory.os.Libc;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@EnabledOnOs(value = OS.LINUX, disabledReason = "Only Linux has these calls")
class LocalityTest {
  @Test
  void movesAClusterToANodeThatExists() throws Exception {
    Path maps = Path.of("/proc/self/numa_maps");
    assumeTrue(Files.exists(maps), "This kernel has no NUMA support");
    Cluster cluster = Cluster.allocate(4096, 256, HugePages.OFF);
    assertThatThrownBy(() -> Libc.moveToNode(cluster.base(), 1 << 20, 999))
        .hasMessage("the kernel refused");
    Libc.moveToNode(cluster.base(), 1 << 20, 0);
    assertThat(Files.readString(maps)).contains(Long.toHexString(cluster.base()) + " prefer:0");
  }

  @Test
  void findsADevicesNodeUnlessItHasNone(@TempDir Path classes) throws Exception {
    Files.writeString(
        Files.createDirectories(classes.resolve("infiniband/mlx5_0/device")).resolve("numa_node"),
        "1\n");
    Files.writeString(
        Files.createDirectories(classes.resolve("net/eth0/device")).resolve("numa_node"), "-1\n");
    assertThat(Locality.nodeOf(classes, "mlx5_0")).isOne();
    assertThatThrownBy(() -> Locality.nodeOf(classes, "eth0")).hasMessageContaining("no NUMA node");
  }
}
