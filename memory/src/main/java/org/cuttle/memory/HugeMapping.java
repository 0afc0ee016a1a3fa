package org.cuttle.memory;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.cuttle.memory.os.Libc;
import org.cuttle.memory.os.NoHugePagesException;

/**
 * Maps anonymous huge pages on Linux. The mapping lasts until its segment is unreachable. Any
 * thread may call it.
 */
@SuppressWarnings("restricted")
final class HugeMapping {

  private HugeMapping() {}

  static MemorySegment map(long bytes) throws IOException {
    if (!Libc.isAvailable()) {
      throw refusal(
          bytes, "they need Linux and native access", "Run there with " + Libc.flag() + ".");
    }
    long pageSize = Libc.hugePageBytes();
    if (pageSize == 0) {
      throw refusal(bytes, "this system has none", "They need Linux with hugetlbfs.");
    }
    long pages = Math.ceilDiv(bytes, pageSize);
    long length = pages * pageSize;
    long address = Libc.mapHuge(length);
    if (address == Libc.MAP_FAILED) {
      throw refusal(
          bytes, "fewer than " + pages + " are free", "Reserve more with sysctl vm.nr_hugepages.");
    }
    // A cgroup denies huge pages only at first touch, with SIGBUS. This touches them safely.
    if (!Libc.populate(address, length)) {
      Libc.unmap(address, length);
      throw refusal(
          bytes,
          "the kernel reserved them but would not supply them",
          "Raise the cgroup's hugetlb limit," + " and use Linux 5.14 or later.");
    }
    return MemorySegment.ofAddress(address)
        .reinterpret(bytes, Arena.ofAuto(), _ -> Libc.unmap(address, length));
  }

  private static IOException refusal(long bytes, String cause, String cure) {
    return new NoHugePagesException(
        "Cannot fill " + bytes / 1024 + " KiB from huge pages: " + cause, cure);
  }
}
