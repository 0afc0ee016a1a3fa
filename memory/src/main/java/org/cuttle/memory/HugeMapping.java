package org.cuttle.memory;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Maps anonymous huge pages on Linux. */
@SuppressWarnings("restricted")
final class HugeMapping {
  private static final int PROT_READ_WRITE = 0x3;
  private static final int MAP_PRIVATE_ANONYMOUS_HUGETLB = 0x2 | 0x20 | 0x40000;
  private static final int MADV_POPULATE_WRITE = 23;
  private static final long MAP_FAILED = -1;

  private HugeMapping() {}

  static MemorySegment map(long bytes) throws IOException {
    Module module = HugeMapping.class.getModule();
    if (!module.isNativeAccessEnabled()) {
      String name = module.isNamed() ? module.getName() : "ALL-UNNAMED";
      throw refusal(bytes, "native access is off. Run with --enable-native-access=" + name + ".");
    }
    long pageSize = pageSize(bytes);
    long pages = Math.ceilDiv(bytes, pageSize);
    long length = pages * pageSize;
    long address = Libc.mmap(length);
    if (address == MAP_FAILED) {
      throw refusal(
          bytes, "fewer than " + pages + " are free. Reserve more with sysctl vm.nr_hugepages.");
    }
    if (!populate(address, length)) {
      Libc.munmap(address, length);
      throw refusal(
          bytes,
          "the kernel reserved them but would not supply them. Raise the cgroup's hugetlb limit,"
              + " and use Linux 5.14 or later.");
    }
    return MemorySegment.ofAddress(address)
        .reinterpret(bytes, Arena.ofAuto(), _ -> Libc.munmap(address, length));
  }

  /** A cgroup denies huge pages only at first touch, with SIGBUS. This touches them safely. */
  private static boolean populate(long address, long length) {
    return Libc.madvise(address, length, MADV_POPULATE_WRITE) == 0;
  }

  private static long pageSize(long bytes) throws IOException {
    Path meminfo = Path.of("/proc/meminfo");
    if (Files.isReadable(meminfo)) {
      Matcher size = Pattern.compile("Hugepagesize: +(\\d+) kB").matcher(Files.readString(meminfo));
      if (size.find()) {
        return Long.parseLong(size.group(1)) * 1024;
      }
    }
    throw refusal(bytes, "this system has none. They need Linux with hugetlbfs.");
  }

  private static IOException refusal(long bytes, String cause) {
    return new IOException("Cannot fill " + bytes / 1024 + " KiB from huge pages: " + cause);
  }

  /** Linked on first use, after native access is known to be on. */
  private static final class Libc {
    private static final MethodHandle MMAP =
        link(
            "mmap",
            FunctionDescriptor.of(
                JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG));
    private static final MethodHandle MADVISE =
        link("madvise", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT));
    private static final MethodHandle MUNMAP =
        link("munmap", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG));

    static long mmap(long length) {
      return (long) call(MMAP, 0L, length, PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS_HUGETLB, -1, 0L);
    }

    static int madvise(long address, long length, int advice) {
      return (int) call(MADVISE, address, length, advice);
    }

    static void munmap(long address, long length) {
      call(MUNMAP, address, length);
    }

    private static MethodHandle link(String name, FunctionDescriptor signature) {
      Linker linker = Linker.nativeLinker();
      return linker.downcallHandle(linker.defaultLookup().findOrThrow(name), signature);
    }

    private static Object call(MethodHandle function, Object... arguments) {
      try {
        return function.invokeWithArguments(arguments);
      } catch (Throwable e) {
        throw new IllegalStateException("A call into libc threw", e);
      }
    }
  }
}
