package org.cuttle.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class ClusterTest {
  private final Cluster cluster = Cluster.allocate(4096, 8, HugePages.OFF);

  @Test
  void ownsExactlyFromBaseToEnd() {
    assertThat(cluster.base() % (64 * 1024)).isZero();
    assertThat(cluster.end() - cluster.base()).isEqualTo(8 * 4096);
    assertThat(cluster.owns(cluster.base() - 1)).isFalse();
    assertThat(cluster.owns(cluster.base())).isTrue();
    assertThat(cluster.owns(cluster.end() - 1)).isTrue();
    assertThat(cluster.owns(cluster.end())).isFalse();
    assertThatThrownBy(() -> cluster.indexOf(cluster.end())).hasMessageContaining("outside");
  }

  @Test
  void findsTheChunkForAnyAddressInsideIt() {
    for (int i = 0; i < 8; i++) {
      assertThat(cluster.handleAt(cluster.base() + i * 4096L)).isEqualTo(Cluster.NONE);
      long handle = cluster.take();
      long address = cluster.address(handle);
      assertThat(cluster.indexOf(address)).isEqualTo(i);
      assertThat(cluster.handleAt(address)).isEqualTo(handle);
      assertThat(cluster.handleAt(address + 4095)).isEqualTo(handle);
    }
  }

  @Test
  void takesEnoughChunksOrNone() {
    long[] handles = new long[16];
    assertThat(cluster.take(0, handles)).isZero();
    assertThat(cluster.take(8 * 4096 + 1, handles)).isEqualTo(-1);
    assertThat(cluster.available()).isEqualTo(8);
    assertThat(cluster.take(7 * 4096 + 1, handles)).isEqualTo(8);
    assertThat(cluster.take()).isEqualTo(Cluster.NONE);
    assertThat(cluster.takeChunk()).isNull();
    cluster.release(handles, 8);
    assertThat(cluster.available()).isEqualTo(8);
  }

  @Test
  void aStaleHandleThrowsAfterItsChunkHasANewOwner() {
    long stale = cluster.take();
    long address = cluster.address(stale);
    cluster.release(stale);
    long fresh = cluster.take();
    assertThat(cluster.address(fresh)).isEqualTo(address);
    assertThatThrownBy(() -> cluster.release(stale)).hasMessageContaining("Stale");
    assertThatThrownBy(() -> cluster.retain(stale)).hasMessageContaining("Stale");
    assertThatThrownBy(() -> cluster.address(stale)).hasMessageContaining("Stale");
    assertThatThrownBy(() -> cluster.release(Cluster.NONE)).hasMessageContaining("not a handle");
    assertThat(cluster.available()).isEqualTo(7);
  }

  @Test
  void aStaleHandleInABatchLosesNoChunk() {
    long handle = cluster.take();
    assertThatThrownBy(() -> cluster.release(new long[] {handle, handle}, 2))
        .hasMessageContaining("Stale");
    assertThat(cluster.available()).isEqualTo(8);
  }

  @Property(tries = 200, seed = "1")
  void countsReferencesLikeAModel(@ForAll long seed) {
    Cluster pool = Cluster.allocate(64, 6, HugePages.OFF);
    SplittableRandom random = new SplittableRandom(seed);
    List<Long> references = new ArrayList<>();
    for (int step = 0; step < 200; step++) {
      int choice = random.nextInt(4);
      if (choice == 0 || references.isEmpty()) {
        long[] handles = new long[3];
        int taken = pool.take(random.nextInt(193), handles);
        for (int i = 0; i < taken; i++) {
          assertThat(references).doesNotContain(handles[i]);
          references.add(handles[i]);
        }
      } else if (choice == 1) {
        references.add(references.get(random.nextInt(references.size())));
        pool.retain(references.getLast());
      } else {
        pool.release(references.remove(random.nextInt(references.size())));
      }
      assertThat(pool.available()).isEqualTo(6 - new HashSet<>(references).size());
    }
  }

  @Test
  void neverGivesOneChunkToTwoThreads() throws Exception {
    AtomicIntegerArray holders = new AtomicIntegerArray(8);
    Callable<Integer> churn =
        () -> {
          long[] handles = new long[3];
          int clashes = 0;
          for (int round = 0; round < 200_000; round++) {
            int taken = Math.max(0, cluster.take(4096L * (1 + round % 3), handles));
            for (int i = 0; i < taken; i++) {
              clashes += holders.getAndIncrement(cluster.indexOf(cluster.address(handles[i])));
            }
            for (int i = 0; i < taken; i++) {
              holders.decrementAndGet(cluster.indexOf(cluster.address(handles[i])));
            }
            cluster.release(handles, taken);
          }
          return clashes;
        };
    try (ExecutorService threads = Executors.newFixedThreadPool(4)) {
      for (Future<Integer> clashes : threads.invokeAll(Collections.nCopies(4, churn))) {
        assertThat(clashes.get()).isZero();
      }
    }
    assertThat(cluster.available()).isEqualTo(8);
  }

  @Tag("long")
  @Test
  void worksBeyondFourGibibytes() {
    assumeTrue(Runtime.getRuntime().maxMemory() > 5L << 30, "needs 5 GiB of direct memory");
    Cluster large = Cluster.allocate(1 << 20, 4097, HugePages.OFF);
    long[] handles = new long[4097];
    assertThat(large.take(4097L << 20, handles)).isEqualTo(4097);
    long last = large.address(handles[4096]);
    assertThat(last - large.base()).isEqualTo(1L << 32);
    assertThat(large.handleAt(large.end() - 1)).isEqualTo(handles[4096]);
    large.view(last, 8).put(0, (byte) 7);
    assertThat(large.segment().get(JAVA_BYTE, 1L << 32)).isEqualTo((byte) 7);
  }

  @Test
  void requiredHugePagesAreSuppliedOrTheCureIsNamed() {
    int moreThanAnyMachineHas = 1 << 16;
    assertThatThrownBy(() -> Cluster.allocate(1 << 30, moreThanAnyMachineHas, HugePages.REQUIRED))
        .isInstanceOf(UncheckedIOException.class)
        .hasMessageMatching("Cannot fill .* from huge pages: .*(nr_hugepages|Linux).*");
  }

  @Test
  void preferredHugePagesAlwaysGiveUsableMemory() {
    try (Chunk chunk = Cluster.allocate(4096, 8, HugePages.PREFERRED).takeChunk()) {
      assertThat(chunk.writeLong(42).readLong()).isEqualTo(42);
    }
  }

  @Test
  void ordinaryPagesAreNotReportedAsHuge() {
    assertThat(cluster.onHugePages()).isFalse();
  }

  @Test
  void aManagerTellsItsClustersApart() {
    Cluster send = Cluster.allocate(4096, 2, HugePages.OFF);
    MemoryManager memory = new MemoryManager(cluster, send);
    long address = send.address(send.take());
    assertThat(memory.isTxBuffer(address)).isTrue();
    assertThat(memory.isRxBuffer(address)).isFalse();
    assertThat(memory.clusterOf(address)).isSameAs(send);
    assertThat(memory.clusterOf(cluster.base())).isSameAs(cluster);
    assertThat(memory.clusterOf(0)).isNull();
    assertThat(memory.chunksInUse()).isEqualTo(1);
  }

  @Test
  void isAlignedForPagesOfUpTo64KiB() {
    assertThat(Cluster.allocate(512, 3, HugePages.OFF).base() % (64 * 1024)).isZero();
  }

  @Test
  void aLeakReportSaysWhereTheChunkWasTaken() throws Exception {
    BlockingQueue<Throwable> leaks = new LinkedBlockingQueue<>();
    Cluster cluster = Cluster.allocate(512, 2, HugePages.OFF);
    cluster.detectLeaks(new LeakDetector(leaks::add));
    cluster.takeChunk().close();
    cluster.takeChunk();
    Throwable leak;
    do {
      System.gc();
    } while ((leak = leaks.poll(10, TimeUnit.MILLISECONDS)) == null);
    assertThat(leak)
        .hasMessageContaining("A Chunk was never closed")
        .hasStackTraceContaining("aLeakReportSaysWhereTheChunkWasTaken");
  }

  @Test
  void itRetiresWhenItsLastChunkComesBackAndThenHandsOutNone() {
    Cluster own = Cluster.over(ByteBuffer.allocateDirect(200), 64);
    AtomicInteger retirements = new AtomicInteger();
    long[] batch = {own.take()};
    long single = own.take();
    own.retire(retirements::incrementAndGet);
    own.release(single);
    assertThat(retirements).hasValue(0);
    own.release(batch, 1);
    assertThat(retirements).hasValue(1);
    assertThat(own.take()).isEqualTo(Cluster.NONE);
    assertThat(own.available()).isEqualTo(3);
    assertThatThrownBy(() -> own.retire(() -> {})).hasMessageContaining("retired already");
  }
}
