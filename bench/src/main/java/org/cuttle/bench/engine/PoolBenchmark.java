package org.cuttle.bench.engine;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.AdaptiveByteBufAllocator;
import io.netty.buffer.ByteBuf;
import java.util.TreeSet;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.stream.LongStream;
import org.cuttle.internal.buffer.BlockCache;
import org.cuttle.internal.buffer.BlockPool;
import org.cuttle.internal.buffer.ClusterFactory;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.jspecify.annotations.Nullable;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Group;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;
import org.openjdk.jmh.infra.Control;

/** Taking and releasing 16 KiB chunks, and finding a chunk from an address. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Warmup(iterations = 2, time = 400, timeUnit = TimeUnit.MILLISECONDS)
@Measurement(iterations = 1, time = 400, timeUnit = TimeUnit.MILLISECONDS)
@Fork(
    value = 1,
    jvmArgsAppend = {
      "--sun-misc-unsafe-memory-access=allow",
      "-Dio.netty.noUnsafe=false",
      "-Dio.netty.leakDetection.level=disabled",
      // Netty keeps its per-thread caches for its own threads.
      "-Djmh.executor=CUSTOM",
      "-Djmh.executor.class=org.cuttle.bench.engine.PoolBenchmark$NettyThreads"
    })
public class PoolBenchmark {
  private static final int CHUNK_BYTES = 16 * 1024;

  private final Cluster cluster = Cluster.allocate(CHUNK_BYTES, 1024, HugePages.OFF);
  private final AdaptiveByteBufAllocator netty = new AdaptiveByteBufAllocator(true, true);
  private final long[] handles = new long[16];
  private final BlockCache cache = newCache();

  /** JMH's executor, on the kind of thread that Netty's event loops run on. */
  public static final class NettyThreads extends java.util.concurrent.ThreadPoolExecutor {
    public NettyThreads(int threads, String prefix) {
      super(
          threads,
          threads,
          0,
          TimeUnit.SECONDS,
          new LinkedBlockingQueue<>(),
          new io.netty.util.concurrent.DefaultThreadFactory(prefix, true));
    }
  }

  @Benchmark
  public void takeAndRelease() {
    cluster.release(cluster.take());
  }

  /** What a worker does for every payload that it owns. */
  @Benchmark
  public void takeAndReleaseABlock() {
    cache.take(CHUNK_BYTES).release();
  }

  /** Its owner is the thread that makes it. */
  private static BlockCache newCache() {
    Thread owner = Thread.currentThread();
    return new BlockPool(new ClusterFactory(HugePages.OFF, _ -> {}, _ -> {}), () -> {})
        .newCache(() -> Thread.currentThread() == owner);
  }

  @Benchmark
  public void takeAndReleaseSixteen() {
    cluster.release(handles, cluster.take(16L * CHUNK_BYTES, handles));
  }

  @Benchmark
  public boolean takeAndReleaseInNetty() {
    return netty.directBuffer(CHUNK_BYTES).release();
  }

  /** A pool, and a ring that carries its chunks from one thread to another. */
  @State(Scope.Group)
  public static class Relay {
    private static final int SLOTS = 256;

    private final Cluster cluster = Cluster.allocate(CHUNK_BYTES, 1024, HugePages.OFF);
    private final AdaptiveByteBufAllocator netty = new AdaptiveByteBufAllocator(true, true);

    /** A slot holds a handle plus one, or 0. */
    private final AtomicLongArray handles = new AtomicLongArray(SLOTS);

    private final AtomicReferenceArray<@Nullable ByteBuf> buffers =
        new AtomicReferenceArray<>(SLOTS);
  }

  /** One thread's place in the ring. */
  @State(Scope.Thread)
  public static class Place {
    private int count;

    int next() {
      return count++ & (Relay.SLOTS - 1);
    }
  }

  @Benchmark
  @Group("acrossTwoThreads")
  public void take(Relay relay, Place place, Control control) {
    int slot = place.next();
    while (relay.handles.getAcquire(slot) != 0) {
      if (control.stopMeasurement) {
        place.count--;
        return;
      }
    }
    relay.handles.setRelease(slot, relay.cluster.take() + 1);
  }

  @Benchmark
  @Group("acrossTwoThreads")
  public void release(Relay relay, Place place, Control control) {
    int slot = place.next();
    while (relay.handles.getAcquire(slot) == 0) {
      if (control.stopMeasurement) {
        place.count--;
        return;
      }
    }
    relay.cluster.release(relay.handles.getPlain(slot) - 1);
    relay.handles.setRelease(slot, 0);
  }

  @Benchmark
  @Group("acrossTwoThreadsInNetty")
  public void takeInNetty(Relay relay, Place place, Control control) {
    int slot = place.next();
    while (relay.buffers.getAcquire(slot) != null) {
      if (control.stopMeasurement) {
        place.count--;
        return;
      }
    }
    relay.buffers.setRelease(slot, relay.netty.directBuffer(CHUNK_BYTES));
  }

  @Benchmark
  @Group("acrossTwoThreadsInNetty")
  public void releaseInNetty(Relay relay, Place place, Control control) {
    int slot = place.next();
    while (relay.buffers.getAcquire(slot) == null) {
      if (control.stopMeasurement) {
        place.count--;
        return;
      }
    }
    requireNonNull(relay.buffers.getPlain(slot)).release();
    relay.buffers.setRelease(slot, null);
  }

  /** Clusters of several sizes, and the same chunks' addresses in a tree. */
  @State(Scope.Thread)
  public static class Chunks {
    private static final int BYTES = 64;

    @Param({"1000", "1000000"})
    public int count = 1;

    private Cluster cluster = Cluster.allocate(BYTES, 1, HugePages.OFF);
    private final TreeSet<Long> tree = new TreeSet<>();
    private long offset;

    @Setup
    public void fill() {
      cluster = Cluster.allocate(BYTES, count, HugePages.OFF);
      LongStream.range(0, count).forEach(i -> tree.add(cluster.base() + i * BYTES));
    }

    long nextAddress() {
      offset += 40_507;
      offset -= offset >= (long) count * BYTES ? (long) count * BYTES : 0;
      return cluster.base() + offset;
    }
  }

  @Benchmark
  public int chunkForAddress(Chunks chunks) {
    return chunks.cluster.indexOf(chunks.nextAddress());
  }

  @Benchmark
  public @Nullable Long chunkForAddressInATree(Chunks chunks) {
    return chunks.tree.floor(chunks.nextAddress());
  }
}
