package org.cuttle.worker;

import static java.lang.System.Logger.Level.WARNING;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.System.Logger;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.cuttle.memory.Cluster;

/**
 * Pins threads to processors and moves memory to NUMA nodes, on Linux. Both only help speed, so a
 * refusal is logged and nothing more.
 */
@SuppressWarnings("restricted")
public final class Locality {
  public static final int MAX_CPUS = 1024;

  private static final Logger LOG = System.getLogger(Locality.class.getName());
  private static final long MPOL_PREFERRED = 1;
  private static final long MPOL_MF_MOVE = 2;

  /** libc has no wrapper for mbind, and its number differs by processor. */
  private static final Map<String, Long> MBIND = Map.of("amd64", 237L, "aarch64", 235L);

  private Locality() {}

  public static void pinCurrentThread(int cpu) {
    try (Arena arena = Arena.ofConfined()) {
      call("sched_setaffinity", 0, MAX_CPUS / 8, maskOf(arena, cpu));
    } catch (IOException e) {
      QuietLog.safely(
          LOG,
          WARNING,
          Thread.currentThread().getName() + " is not pinned to CPU " + cpu + ": " + e.getMessage(),
          null);
    }
  }

  /**
   * Moves a Cluster to the node of an RDMA device or a network interface, or else warns why not.
   */
  public static void moveNear(Cluster cluster, String device, Consumer<String> warnings) {
    try {
      moveToNode(cluster, nodeOf(Path.of("/sys/class"), device));
    } catch (IOException e) {
      warnings.accept("Memory is not placed near " + device + ": " + e.getMessage());
    }
  }

  static void moveToNode(Cluster cluster, int node) throws IOException {
    Long mbind = MBIND.get(System.getProperty("os.arch"));
    if (mbind == null) {
      throw new IOException("that needs x86-64 or Arm64");
    }
    try (Arena arena = Arena.ofConfined()) {
      call(
          "syscall",
          mbind,
          cluster.base(),
          cluster.end() - cluster.base(),
          MPOL_PREFERRED,
          maskOf(arena, node),
          MAX_CPUS + 1,
          MPOL_MF_MOVE);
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

  private static long maskOf(Arena arena, int bit) {
    MemorySegment mask = arena.allocate(JAVA_LONG, MAX_CPUS / Long.SIZE);
    mask.setAtIndex(JAVA_LONG, bit / Long.SIZE, 1L << bit);
    return mask.address();
  }

  private static void call(String function, long... arguments) throws IOException {
    Module module = Locality.class.getModule();
    if (!"Linux".equals(System.getProperty("os.name")) || !module.isNativeAccessEnabled()) {
      throw new IOException(
          "that needs Linux and --enable-native-access="
              + (module.isNamed() ? module.getName() : "ALL-UNNAMED"));
    }
    MemoryLayout[] words =
        Collections.nCopies(arguments.length, JAVA_LONG).toArray(MemoryLayout[]::new);
    Linker linker = Linker.nativeLinker();
    MethodHandle handle =
        linker.downcallHandle(
            linker.defaultLookup().findOrThrow(function), FunctionDescriptor.of(JAVA_INT, words));
    Object result;
    try {
      result = handle.invokeWithArguments(LongStream.of(arguments).boxed().toList());
    } catch (Throwable e) {
      throw new IOException(e);
    }
    if (!result.equals(0)) {
      throw new IOException("the kernel refused");
    }
  }
}
