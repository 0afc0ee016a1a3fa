package org.cuttle.memory.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Calls Linux's C library to map memory, and to choose threads' processors and memory's NUMA node.
 * Check {@link #isAvailable} first. Any thread may call it. The constants are those of x86-64 and
 * Arm64.
 */
@SuppressWarnings("restricted")
public final class Libc {
  public static final long MAP_FAILED = -1;
  public static final int MAX_CPUS = 1024;
  public static final int CURRENT_THREAD = 0;

  private static final int PROT_READ_WRITE = 0x3;
  private static final int MAP_PRIVATE_ANONYMOUS = 0x2 | 0x20;
  private static final int MAP_FIXED = 0x10;
  private static final int MAP_NORESERVE = 0x4000;
  private static final int MAP_HUGETLB = 0x40000;
  private static final int MAP_HUGE_SHIFT = 26;
  private static final int MADV_DONTNEED = 4;
  private static final int MADV_NOHUGEPAGE = 15;
  private static final int MADV_POPULATE_WRITE = 23;

  private static final long MPOL_PREFERRED = 1;
  private static final long MPOL_MF_MOVE = 2;

  /** libc has no wrapper for mbind, and its number differs by processor. */
  private static final Map<String, Long> MBIND = Map.of("amd64", 237L, "aarch64", 235L);

  /**
   * This is read once, because the JVM's answer can change, and memory must be freed in the way
   * that it was allocated. Without {@code --enable-native-access}, the JVM turns native access on
   * for the whole class path when any library there first loads native code.
   */
  private static final boolean AVAILABLE =
      "Linux".equals(System.getProperty("os.name"))
          && Libc.class.getModule().isNativeAccessEnabled();

  private Libc() {}

  /**
   * Returns whether this is Linux, and the JVM has given this module native access. The answer
   * never changes.
   */
  public static boolean isAvailable() {
    return AVAILABLE;
  }

  /**
   * Returns the JVM flag that {@link #isAvailable} needs. {@code --illegal-native-access=allow} is
   * no substitute, because the JVM does not tell a library of it.
   */
  public static String flag() {
    Module module = Libc.class.getModule();
    return "--enable-native-access=" + (module.isNamed() ? module.getName() : "ALL-UNNAMED");
  }

  /**
   * Returns the size of the huge pages that are used, or 0 if the system has none. It never
   * changes.
   */
  public static long hugePageBytes() {
    return HugePageSize.BYTES;
  }

  /** Returns how many huge pages of the size {@link #hugePageBytes} are free. */
  public static long freeHugePages() {
    return countOf(hugePageBytes(), "free_hugepages");
  }

  private static long countOf(long pageBytes, String file) {
    try {
      return Long.parseLong(
          Files.readString(
                  Path.of("/sys/kernel/mm/hugepages/hugepages-" + pageBytes / 1024 + "kB", file))
              .strip());
    } catch (IOException noSuchSize) {
      return 0;
    }
  }

  private static long defaultHugePageBytes() {
    try {
      Matcher size =
          Pattern.compile("Hugepagesize: +(\\d+) kB")
              .matcher(Files.readString(Path.of("/proc/meminfo")));
      return size.find() ? Long.parseLong(size.group(1)) * 1024 : 0;
    } catch (IOException notLinux) {
      return 0;
    }
  }

  /** Maps a whole number of huge pages. Returns their address, or {@link #MAP_FAILED}. */
  public static long mapHuge(long length) {
    return mmap(
        0, length, MAP_HUGETLB | Long.numberOfTrailingZeros(hugePageBytes()) << MAP_HUGE_SHIFT);
  }

  /**
   * Maps ordinary pages until {@code arena} is closed. They read as zeroes, and the kernel supplies
   * each only when it is first touched.
   */
  public static MemorySegment map(long bytes, long alignment, Arena arena) {
    long length = bytes + alignment;
    long address = mmap(0, length, 0);
    if (address == MAP_FAILED) {
      throw new OutOfMemoryError("Cannot map " + bytes + " bytes: the kernel refused");
    }
    return MemorySegment.ofAddress(address)
        .reinterpret(length, arena, _ -> unmap(address, length))
        .asSlice(-address & (alignment - 1), bytes);
  }

  /** Faults pages in. Returns false where touching them would have raised SIGBUS. */
  public static boolean populate(long address, long length) {
    return (int) call(Functions.MADVISE, address, length, MADV_POPULATE_WRITE) == 0;
  }

  /** Gives ordinary pages back to the system. The range stays mapped, and reads as zeroes. */
  public static void discard(long address, long length) {
    call(Functions.MADVISE, address, length, MADV_DONTNEED);
  }

  /** Keeps the kernel from backing a range with transparent huge pages. */
  public static void keepOrdinaryPages(long address, long length) {
    call(Functions.MADVISE, address, length, MADV_NOHUGEPAGE);
  }

  /**
   * Gives a whole mapping of huge pages back, with its reservation, by mapping untouched ordinary
   * pages over it. {@link #discard} is not safe for huge pages, because a later touch could find no
   * huge page and raise SIGBUS.
   */
  public static void discardHuge(long address, long length) {
    mmap(address, length, MAP_FIXED | MAP_NORESERVE);
  }

  public static void unmap(long address, long length) {
    call(Functions.MUNMAP, address, length);
  }

  /**
   * Returns the processors that a thread may run on.
   *
   * @param thread the kernel's id for it, or {@link #CURRENT_THREAD}
   */
  public static BitSet affinity(int thread) throws IOException {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment mask = maskOf(arena, new BitSet());
      check(call(Functions.SCHED_GETAFFINITY, thread, mask.byteSize(), mask.address()));
      return BitSet.valueOf(mask.toArray(JAVA_LONG));
    }
  }

  /**
   * Sets the processors that a thread may run on. Threads that it starts afterwards inherit them.
   */
  public static void setAffinity(int thread, BitSet cpus) throws IOException {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment mask = maskOf(arena, cpus);
      check(call(Functions.SCHED_SETAFFINITY, thread, mask.byteSize(), mask.address()));
    }
  }

  /** Moves a range of memory to a NUMA node, and has its later pages come from there too. */
  public static void moveToNode(long address, long length, int node) throws IOException {
    Long mbind = MBIND.get(System.getProperty("os.arch"));
    if (mbind == null) {
      throw new IOException("that needs x86-64 or Arm64");
    }
    BitSet nodes = new BitSet();
    nodes.set(node);
    try (Arena arena = Arena.ofConfined()) {
      check(
          call(
              Functions.SYSCALL,
              mbind,
              address,
              length,
              MPOL_PREFERRED,
              maskOf(arena, nodes).address(),
              MAX_CPUS + 1L,
              MPOL_MF_MOVE));
    }
  }

  private static MemorySegment maskOf(Arena arena, BitSet bits) {
    return arena.allocateFrom(JAVA_LONG, Arrays.copyOf(bits.toLongArray(), MAX_CPUS / Long.SIZE));
  }

  private static void check(Object result) throws IOException {
    if (!result.equals(0)) {
      throw new IOException("the kernel refused");
    }
  }

  private static long mmap(long address, long length, int flags) {
    return (long)
        call(
            Functions.MMAP,
            address,
            length,
            PROT_READ_WRITE,
            MAP_PRIVATE_ANONYMOUS | flags,
            -1,
            0L);
  }

  private static Object call(MethodHandle function, Object... arguments) {
    try {
      return function.invokeWithArguments(arguments);
    } catch (Throwable e) {
      throw new IllegalStateException("A call into libc threw", e);
    }
  }

  /**
   * Chooses 2 MiB huge pages if the system has reserved any, and otherwise the system's default
   * size. The default is not the first choice because it is 512 MiB on Arm64 with 64 KiB pages, and
   * each Cluster takes at least one whole huge page.
   */
  private static final class HugePageSize {
    static final long USUAL_BYTES = 2 << 20;
    static final long BYTES =
        countOf(USUAL_BYTES, "nr_hugepages") > 0 ? USUAL_BYTES : defaultHugePageBytes();
  }

  /** Linked on first use, after native access is known to be on. */
  private static final class Functions {
    static final MethodHandle MMAP =
        link(
            "mmap",
            FunctionDescriptor.of(
                JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG));
    static final MethodHandle MADVISE =
        link("madvise", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT));
    static final MethodHandle MUNMAP =
        link("munmap", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG));

    static final MethodHandle SCHED_GETAFFINITY =
        link("sched_getaffinity", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG));
    static final MethodHandle SCHED_SETAFFINITY =
        link("sched_setaffinity", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG));
    static final MethodHandle SYSCALL =
        link(
            "syscall",
            FunctionDescriptor.of(
                JAVA_INT, Collections.nCopies(7, JAVA_LONG).toArray(MemoryLayout[]::new)));

    private static MethodHandle link(String name, FunctionDescriptor signature) {
      Linker linker = Linker.nativeLinker();
      return linker.downcallHandle(linker.defaultLookup().findOrThrow(name), signature);
    }
  }
}
