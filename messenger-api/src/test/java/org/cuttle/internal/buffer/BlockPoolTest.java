package org.cuttle.internal.buffer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.cuttle.transport.BulkRegion;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

class BlockPoolTest {
  private static final int MIB = 1 << 20;

  private final List<Cluster> placed = new ArrayList<>();
  private final List<String> warnings = new ArrayList<>();
  private final AtomicInteger trimRequests = new AtomicInteger();
  @AutoClose private final BlockPool pool = pool(HugePages.OFF);

  private BlockPool pool(HugePages hugePages) {
    return new BlockPool(
        new ClusterFactory(hugePages, placed::add, warnings::add), trimRequests::incrementAndGet);
  }

  private static List<Block> take(int count, Supplier<Block> source) {
    return Stream.generate(source).limit(count).toList();
  }

  private void trimFully() {
    for (int calls = 0; pool.trim(); calls++) {
      assertThat(calls).isLessThan(5);
    }
  }

  @Test
  void aSizeIsRoundedUpByAnEighthAtMost() {
    for (long bytes = 1; bytes <= 1 << 30; bytes += 1 + bytes / 37) {
      assertThat((long) SizeClass.bytes(SizeClass.of((int) bytes)))
          .isBetween(bytes, bytes + Math.max(511, bytes / 8));
      assertThat(SizeClass.bytes(SizeClass.ofBulk((int) bytes)) % 4096).isZero();
    }
    assertThat(SizeClass.bytes(SizeClass.ofBulk(1 << 30))).isEqualTo(1 << 30);
    assertThat(SizeClass.ofBulk(1 << 30)).isLessThan(SizeClass.COUNT);
  }

  @Test
  void blocksLieInClustersAndNeverOverlapWhateverIsTrimmed() {
    SplittableRandom random = new SplittableRandom(1);
    BlockCache cache = pool.newCache(random::nextBoolean);
    List<Block> held = new ArrayList<>();
    for (int step = 0; step < 20_000; step++) {
      if (random.nextInt(100) == 0) {
        cache.trim();
        pool.trim();
      } else if (held.size() > random.nextInt(300)) {
        Block block = held.remove(random.nextInt(held.size()));
        assertThat(List.of(block.bytes().getLong(0), block.bytes().getLong(block.capacity() - 8)))
            .containsOnly(block.address());
        block.release();
      } else {
        Allocator source = random.nextBoolean() ? cache : pool;
        int bytes = random.nextInt(1 << random.nextInt(21));
        boolean bulk = random.nextBoolean();
        Block block = bulk ? source.takeBulk(bytes) : source.take(bytes);
        assertThat(held)
            .noneMatch(
                other ->
                    other.address() < block.address() + block.capacity()
                        && block.address() < other.address() + other.capacity());
        assertThat(placed)
            .anyMatch(
                each ->
                    each.owns(block.address())
                        && each.owns(block.address() + block.capacity() - 1));
        assertThat(
                bulk
                    ? block.address() % 4096 == 0 && block.region().contains(block.address(), bytes)
                    : block.region() == null)
            .isTrue();
        block.bytes().putLong(0, block.address()).putLong(block.capacity() - 8, block.address());
        held.add(block);
      }
    }
    assertThat(pool.inUse()).isEqualTo(held.size());
    held.forEach(Block::release);
    cache.close();
    pool.close();
    assertThat(pool.mappedBytes()).isZero();
  }

  @Test
  void theMemoryOfABurstOfOneSizeServesAnother() {
    take(64, () -> pool.takeBulk(MIB)).forEach(Block::release);
    long mapped = pool.mappedBytes();
    List<Block> small = take(90_000, () -> pool.take(300));
    assertThat(small).allMatch(block -> block.capacity() == 512);
    assertThat(pool.mappedBytes()).isEqualTo(mapped);
    small.forEach(Block::release);
  }

  /** A page that has gone back to the system reads as zeroes. */
  @Test
  @EnabledOnOs(value = OS.LINUX, disabledReason = "Only there can pages be given back")
  void idlePagesGoBackAndTheirRegistrationEndsWhileNeighboursKeepTheirBytes() {
    List<Block> warm = take(16, () -> pool.takeBulk(MIB));
    List<Block> blocks = take(8, () -> pool.takeBulk(MIB));
    blocks.forEach(block -> block.bytes().putLong(0, 7));
    Block kept = blocks.getLast();
    Block neighbour = blocks.get(6);
    BulkRegion registered = kept.region();
    blocks.subList(0, 7).forEach(Block::release);
    assertThat(trimRequests).hasValue(1);
    trimFully();
    assertThat(neighbour.bytes().getLong(0)).isZero();
    assertThat(kept.bytes().getLong(0)).isEqualTo(7);
    assertThat(registered.tryRetain()).isFalse();
    assertThat(kept.region()).isNotNull().isNotSameAs(registered);
    warm.forEach(Block::release);
    pool.close();
    assertThat(kept.bytes().getLong(0)).isEqualTo(7);
    kept.release();
    assertThat(kept.bytes().getLong(0)).isZero();
  }

  @Test
  void theKernelIsToldNotToFillTheGapsAroundALiveBlock() throws IOException {
    assumeTrue(
        Files.exists(Path.of("/sys/kernel/mm/transparent_hugepage")),
        "This system has no transparent huge pages");
    List<Block> blocks = take(24, () -> pool.takeBulk(MIB));
    blocks.subList(0, 23).forEach(Block::release);
    trimFully();
    long address = blocks.getLast().address();
    assertThat(
            Pattern.compile("(?ms)^(\\p{XDigit}+)-(\\p{XDigit}+) .*?^VmFlags:(.*?)$")
                .matcher(Files.readString(Path.of("/proc/self/smaps")))
                .results()
                .filter(each -> Long.parseUnsignedLong(each.group(1), 16) <= address)
                .filter(each -> address < Long.parseUnsignedLong(each.group(2), 16))
                .map(each -> each.group(3)))
        .singleElement()
        .asString()
        .contains(" nh");
    blocks.getLast().release();
  }

  @Test
  void aStaleViewOfMemoryThatHasBeenFreedThrows() {
    Block beyondDirectBuffers = pool.takeBulk(300 * MIB);
    ByteBuffer view = beyondDirectBuffers.bytes();
    beyondDirectBuffers.release();
    trimFully();
    assertThat(pool.mappedBytes()).isZero();
    assertThatThrownBy(() -> view.get(0)).isInstanceOf(IllegalStateException.class);
  }

  @Test
  void aBlockThatIsReusedBetweenTrimsIsNeverMadeAgain() {
    BlockCache cache = pool.newCache(() -> true);
    List<Block> warm = take(2, () -> pool.take(MIB));
    for (Allocator source : List.of(cache, pool)) {
      Block first = source.take(5000);
      first.release();
      for (int i = 0; i < 5; i++) {
        pool.trim();
        cache.trim();
        assertThat(source.take(5000)).isSameAs(first);
        first.release();
      }
    }
    warm.forEach(Block::release);
  }

  @Test
  void aBlockComesFromHugePagesOrElseThereIsAWarning() {
    BlockPool huge = pool(HugePages.REQUIRED);
    huge.takeBulk(MIB).release();
    assertThat(warnings).hasSize(placed.getFirst().onHugePages() ? 0 : 1);
    huge.close();
  }
}
