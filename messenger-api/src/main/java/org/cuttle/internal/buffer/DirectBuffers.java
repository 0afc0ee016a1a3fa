package org.cuttle.internal.buffer;

import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.VMOption;
import java.lang.foreign.MemorySegment;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The direct buffers behind the Clusters of all messengers. Any thread may call it.
 *
 * <p>Direct buffers are the only memory that the JDK's gathering writes take with no garbage. But
 * they count against {@code -XX:MaxDirectMemorySize}, which the application needs too, and at that
 * limit the JDK stalls for half a second before it throws. So a new buffer is made only while
 * Cuttle's buffers stay within a quarter of the limit, and those of the whole JVM within half.
 *
 * <p>Only the collector can free a direct buffer, and it may not run for a long time. Until it
 * does, a buffer that has been given back serves the next request of the same size.
 */
final class DirectBuffers {
  /** Buffers are aligned to this, and a sliver of each is lost to that. */
  private static final int ALIGNMENT = PoolCluster.CHUNK_BYTES;

  /** It is 0 on a runtime that cannot tell, so that no buffer is made there. */
  private static final long LIMIT_BYTES =
      ModuleLayer.boot().findModule("jdk.management").isPresent() ? Jvm.limitBytes() : 0;

  /** Every buffer that has not been collected. The class's lock guards it. */
  private static final List<Entry> ENTRIES = new ArrayList<>();

  /** Aligned bytes, which are the holder's until it runs {@code giveBack}, once. */
  record Lease(ByteBuffer bytes, Runnable giveBack) {}

  private static final class Entry extends WeakReference<ByteBuffer> {
    final int capacity;
    volatile boolean spare;

    Entry(ByteBuffer buffer) {
      super(buffer);
      this.capacity = buffer.capacity();
    }

    /** A slice keeps the buffer that it was cut from reachable. */
    Lease lease(ByteBuffer buffer) {
      spare = false;
      int skip = (int) (-MemorySegment.ofBuffer(buffer).address() & (ALIGNMENT - 1));
      return new Lease(buffer.slice(skip, capacity - ALIGNMENT), () -> spare = true);
    }
  }

  private DirectBuffers() {}

  /** Returns that many zeroed bytes, or null if Cuttle may have no more direct memory. */
  static synchronized @Nullable Lease take(long bytes) {
    long capacity = bytes + ALIGNMENT;
    ENTRIES.removeIf(entry -> entry.refersTo(null));
    for (Entry entry : ENTRIES) {
      ByteBuffer buffer = entry.spare && entry.capacity == capacity ? entry.get() : null;
      if (buffer != null) {
        MemorySegment.ofBuffer(buffer).fill((byte) 0);
        return entry.lease(buffer);
      }
    }
    long ownBytes = ENTRIES.stream().mapToLong(entry -> entry.capacity).sum();
    if (capacity > Integer.MAX_VALUE
        || ownBytes + capacity > LIMIT_BYTES / 4
        || Jvm.usedBytes() + capacity > LIMIT_BYTES / 2) {
      return null;
    }
    ByteBuffer buffer = ByteBuffer.allocateDirect((int) capacity);
    ENTRIES.add(new Entry(buffer));
    return ENTRIES.getLast().lease(buffer);
  }

  /** It is loaded only where the management modules are present. */
  private static final class Jvm {
    static long limitBytes() {
      try {
        HotSpotDiagnosticMXBean hotSpot =
            ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        if (hotSpot == null) {
          return 0;
        }
        VMOption option = hotSpot.getVMOption("MaxDirectMemorySize");
        return option.getOrigin() == VMOption.Origin.DEFAULT
            ? Runtime.getRuntime().maxMemory()
            : Long.parseLong(option.getValue());
      } catch (IllegalArgumentException notHotSpot) {
        return 0;
      }
    }

    static long usedBytes() {
      return ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
          .filter(pool -> pool.getName().equals("direct"))
          .mapToLong(BufferPoolMXBean::getTotalCapacity)
          .sum();
    }
  }
}
