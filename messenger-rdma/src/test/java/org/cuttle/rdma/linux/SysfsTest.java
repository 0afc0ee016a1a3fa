package org.cuttle.rdma.linux;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SysfsTest {
  @Test
  void aQueuePairLocksWholePagesExceptOnSoftRoce(@TempDir Path device) throws IOException {
    assertThat(Sysfs.pinnedBytesPerLink(device, 4096)).isEqualTo(36 * 1024);
    assertThat(Sysfs.pinnedBytesPerLink(device, 16_384)).isEqualTo(36 * 1024);
    assertThat(Sysfs.pinnedBytesPerLink(device, 65_536)).isEqualTo(68 * 1024);
    Files.writeString(device.resolve("parent"), "eth0\n");
    assertThat(Sysfs.pinnedBytesPerLink(device, 65_536)).isZero();
  }

  @Test
  void aDriverIsFoundWhateverItsDeviceIsCalled(@TempDir Path device) throws IOException {
    assertThat(Sysfs.driverOf(device)).isEmpty();
    Files.createSymbolicLink(
        Files.createDirectory(device.resolve("device")).resolve("driver"),
        Path.of("../../../bus/pci/drivers/mana"));
    assertThat(Sysfs.driverOf(device)).isEqualTo("mana");
  }
}
