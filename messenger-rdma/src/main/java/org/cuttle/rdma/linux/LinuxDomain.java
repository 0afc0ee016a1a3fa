package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.OptionalLong;
import java.util.concurrent.ConcurrentHashMap;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.TransportUnavailableException;
import org.jspecify.annotations.Nullable;

/**
 * A protection domain, an {@code ibv_pd}. It makes the device's memory regions, memory windows and
 * queues. Any thread may call it.
 */
final class LinuxDomain implements Verbs.Domain {
  /** Memory that a device can reach. Being here keeps it from the collector. */
  private static final Map<Long, MemorySegment> REGISTERED = new ConcurrentHashMap<>();

  final long pointer;
  private final Libraries libs;
  private final LinuxId pin;
  private final long context;
  private final String deviceName;
  private final int maxCompletions;
  private final int maxSharedReceives;
  private final int maxReads;
  private final boolean hasMemoryWindows;
  private final AsyncEvents events;

  LinuxDomain(Libraries libs, LinuxId pin, String deviceName) throws IOException {
    this.libs = libs;
    this.pin = pin;
    this.context = pin.context();
    this.deviceName = deviceName;
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment limits = arena.allocate(Abi.DEVICE_ATTR_BYTES, 8);
      libs.check("ibv_query_device", libs.ibv.ibv_query_device(context, limits.address()));
      this.maxCompletions = limits.get(JAVA_INT, Abi.DEVICE_ATTR_MAX_CQE);
      this.maxSharedReceives = limits.get(JAVA_INT, Abi.DEVICE_ATTR_MAX_SRQ_WR);
      this.maxReads =
          Math.min(
              limits.get(JAVA_INT, Abi.DEVICE_ATTR_MAX_READS_SERVED),
              limits.get(JAVA_INT, Abi.DEVICE_ATTR_MAX_READS_MADE));
      this.hasMemoryWindows =
          (limits.get(JAVA_INT, Abi.DEVICE_ATTR_CAPABILITIES)
                  & (Abi.IBV_DEVICE_MEM_WINDOW_TYPE_2A | Abi.IBV_DEVICE_MEM_WINDOW_TYPE_2B))
              != 0;
    }

    this.events = AsyncEvents.acquire(libs, context);
    this.pointer = libs.ibv.ibv_alloc_pd(context);
    if (pointer == 0) {
      IOException failure = libs.failure("ibv_alloc_pd");
      events.release();
      throw failure;
    }
  }

  @Override
  public int maxCompletions() {
    return maxCompletions;
  }

  @Override
  public int maxSharedReceives() {
    return maxSharedReceives;
  }

  @Override
  public int pinnedBytesPerLink() {
    return Sysfs.pinnedBytesPerLink(Sysfs.DEVICES.resolve(deviceName), libs.libc.getpagesize());
  }

  @Override
  public int maxReads() {
    return maxReads;
  }

  @Override
  public boolean hasMemoryWindows() {
    return hasMemoryWindows;
  }

  @Override
  public Verbs.@Nullable MemoryWindow createMemoryWindow() {
    return hasMemoryWindows ? LinuxMemoryWindow.create(libs, context, pointer) : null;
  }

  @Override
  public Verbs.Region register(MemorySegment memory, Verbs.Access wanted) throws IOException {
    int access =
        switch (wanted) {
          case READ -> 0;
          case WRITE -> Abi.IBV_ACCESS_LOCAL_WRITE;
          case MEMORY_WINDOWS ->
              Abi.IBV_ACCESS_LOCAL_WRITE | (hasMemoryWindows ? Abi.IBV_ACCESS_MW_BIND : 0);
        };
    // Nothing reads bytes before their completion, so the bus may write them in any order.
    long region =
        libs.ibv.ibv_reg_mr(
            pointer, memory.address(), memory.byteSize(), access | Abi.IBV_ACCESS_RELAXED_ORDERING);
    if (region == 0 && libs.errno() == Abi.EINVAL) {
      region = libs.ibv.ibv_reg_mr(pointer, memory.address(), memory.byteSize(), access);
    }
    if (region == 0) {
      int errno = libs.errno();
      throw errno == Abi.ENOMEM || errno == Abi.EPERM
          ? lockLimitFailure(memory.byteSize())
          : libs.failure("ibv_reg_mr");
    }
    REGISTERED.put(region, memory);
    return new Region(libs, region, Libraries.intAt(region + Abi.MR_LKEY), memory);
  }

  @Override
  public Verbs.CompletionQueue createCompletionQueue(int entries, Verbs.@Nullable Channel channel)
      throws IOException {
    return new LinuxCompletionQueue(libs, context, entries, (LinuxChannel) channel);
  }

  @Override
  public Verbs.SharedQueue createSharedQueue(int depth) throws IOException {
    return new LinuxSharedQueue(libs, context, pointer, depth);
  }

  @Override
  public void close() {
    libs.checkFreed("ibv_dealloc_pd", libs.ibv.ibv_dealloc_pd(pointer));
    events.release();
    pin.destroy();
  }

  private IOException lockLimitFailure(long bytes) {
    OptionalLong limit = Sysfs.lockLimitBytes();
    String start = "cannot register %d KiB with %s: ".formatted(bytes / 1024, deviceName);
    return limit.isPresent()
        ? new TransportUnavailableException(
            start + "the locked-memory limit is " + limit.getAsLong() / 1024 + " KiB",
            "Raise it (ulimit -l, or LimitMEMLOCK= under systemd), or lower sendMemory and receiveMemory.")
        : new TransportUnavailableException(
            start + "it is out of memory", "Lower sendMemory and receiveMemory.");
  }

  private record Region(Libraries libs, long pointer, int localKey, MemorySegment memory)
      implements Verbs.Region {
    @Override
    public void deregister() {
      if (libs.checkFreed("ibv_dereg_mr", libs.ibv.ibv_dereg_mr(pointer))) {
        REGISTERED.remove(pointer, memory);
      }
    }
  }
}
