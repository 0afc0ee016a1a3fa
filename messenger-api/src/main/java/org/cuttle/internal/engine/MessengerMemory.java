package org.cuttle.internal.engine;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.BlockPool;
import org.cuttle.internal.buffer.ChunkAllocator;
import org.cuttle.internal.buffer.ClusterFactory;
import org.cuttle.internal.buffer.ClusterMemory;
import org.cuttle.internal.runtime.Locality;
import org.cuttle.internal.runtime.MemoryRegistry;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.cuttle.memory.LeakDetector;
import org.cuttle.memory.MemoryManager;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.TransportMemory;
import org.jspecify.annotations.Nullable;

/** All of a messenger's off-heap memory, and the limit on it. Any thread may call it. */
public final class MessengerMemory {
  private final ClusterMemory receive;
  private final ClusterMemory send;
  private final MemoryManager clusters;
  private final ChunkAllocator sendChunks;
  private final BlockPool pool;
  private final MemoryLimit limit;
  private final MemoryRegistry registry = new MemoryRegistry();
  private final List<MemorySweeper> sweepers = new CopyOnWriteArrayList<>();

  /** The receive chunks that the workers read sockets into. */
  private final long[] readChunks;

  MessengerMemory(Settings settings, Warnings warnings, @Nullable LeakDetector leaks)
      throws IOException {
    Consumer<Cluster> place =
        cluster -> {
          if (settings.memoryNear != null) {
            Locality.moveNear(cluster, settings.memoryNear, warnings);
          }
        };
    this.receive = fill(settings, settings.receiveBytes, warnings);
    try {
      this.send = fill(settings, settings.sendBytes, warnings);
    } catch (IOException | OutOfMemoryError e) {
      receive.retire();
      throw e;
    }
    this.clusters = new MemoryManager(receive.cluster(), send.cluster());
    for (Cluster cluster : List.of(clusters.receive(), clusters.send())) {
      cluster.detectLeaks(leaks);
      place.accept(cluster);
    }
    this.sendChunks = new ChunkAllocator(clusters.send());
    this.pool =
        new BlockPool(
            new ClusterFactory(
                settings.hugePages, place, line -> warnings.warn(Warning.NO_HUGE_PAGES, line)),
            () -> sweepers.forEach(MemorySweeper::requestTrim),
            settings.oneSidedBytes);
    this.limit =
        new MemoryLimit(
            settings.memoryBytes,
            () -> sweepers.forEach(MemorySweeper::onShortage),
            settings.rulesOff);
    long readBytes = (long) settings.workers * Settings.READ_BUFFER_BYTES;
    this.readChunks = new long[(int) (readBytes / settings.chunkSize)];
    clusters.receive().take(readBytes, readChunks);
  }

  public MemoryManager clusters() {
    return clusters;
  }

  public BlockPool pool() {
    return pool;
  }

  public MemoryLimit limit() {
    return limit;
  }

  public MemoryRegistry registry() {
    return registry;
  }

  ChunkAllocator sendChunks() {
    return sendChunks;
  }

  /** A new Cluster hands out its chunks in order, so each worker's are adjacent. */
  ByteBuffer readBuffer(int worker) {
    Cluster cluster = clusters.receive();
    return cluster.view(
        cluster.base() + (long) worker * Settings.READ_BUFFER_BYTES, Settings.READ_BUFFER_BYTES);
  }

  /** Returns null if the limit has no room for it. */
  @Nullable TransportMemory allocateForTransport(int bytes) {
    if (!limit.tryTakeForTransport(bytes)) {
      return null;
    }
    Block block;
    try {
      block = pool.take(bytes);
    } catch (OutOfMemoryError e) {
      limit.giveBackFromTransport(bytes);
      return null;
    }
    ByteBuffer view = block.bytes().slice(0, bytes).order(LITTLE_ENDIAN);
    return new TransportMemory() {
      @Override
      public ByteBuffer bytes() {
        return view;
      }

      @Override
      public void free() {
        block.release();
        limit.giveBackFromTransport(bytes);
      }
    };
  }

  void add(MemorySweeper sweeper) {
    sweepers.add(sweeper);
  }

  void putLevels(Map<Counter, Long> levels) {
    levels.put(Counter.SEND_CHUNKS_IN_USE, inUse(clusters.send()));
    levels.put(Counter.RECEIVE_CHUNKS_IN_USE, inUse(clusters.receive()));

    levels.put(Counter.MEMORY_IN_USE, limit.usedBytes());
    levels.put(Counter.MEMORY_LIMIT, limit.limitBytes());
    levels.put(Counter.BLOCKS_IN_USE, (long) pool.inUse());
  }

  /**
   * Called once, after the last worker has stopped. Memory that a handler or the application still
   * holds stays valid, and is freed when it is released.
   */
  void free() {
    clusters.receive().release(readChunks, readChunks.length);
    sweepers.forEach(MemorySweeper::free);
    pool.close();
    receive.retire();
    send.retire();
  }

  private static ClusterMemory fill(Settings settings, int bytes, Warnings warnings)
      throws IOException {
    int chunks = bytes / settings.chunkSize;
    if (settings.hugePages != HugePages.OFF) {
      try {
        return ClusterMemory.huge(settings.chunkSize, chunks);
      } catch (UncheckedIOException e) {
        if (settings.hugePages == HugePages.REQUIRED) {
          throw requireNonNull(e.getCause());
        }
        warnings.warn(Warning.NO_HUGE_PAGES, e.getMessage() + " Using ordinary pages.");
      }
    }
    return ClusterMemory.ordinary(settings.chunkSize, chunks);
  }

  private static long inUse(Cluster cluster) {
    return (long) cluster.chunkCount() - cluster.available();
  }
}
