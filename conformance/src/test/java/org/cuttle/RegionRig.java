package org.cuttle;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.zip.CRC32C;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.Personality;
import org.junit.jupiter.api.AfterEach;

/** What the tests of published regions have in common. */
abstract class RegionRig extends Rig {
  private final Queue<RegisteredMemory> memories = new ConcurrentLinkedQueue<>();

  RegionRig(Fabric fabric) {
    super(fabric);
  }

  @AfterEach
  void closeMemories() {
    memories.forEach(RegisteredMemory::close);
  }

  /** Returns whether a get needs no work of the owner's, once it has its key. */
  boolean getsDirectly() {
    return !tls && (fabric == Fabric.SHM || putsDirectly());
  }

  boolean putsDirectly() {
    return !tls && fabric.isRdma() && Personality.CHOSEN.hasMemoryWindows();
  }

  RegisteredMemory zeroes(Messenger messenger, int bytes) {
    RegisteredMemory memory = messenger.allocateRegistered(bytes);
    memories.add(memory);
    return memory;
  }

  /** Returns memory that holds {@code payload(seed, bytes)}. */
  RegisteredMemory noise(Messenger messenger, int seed, int bytes) {
    RegisteredMemory memory = zeroes(messenger, bytes);
    memory.asSegment().copyFrom(MemorySegment.ofArray(payload(seed, bytes)));
    return memory;
  }

  /** Returns a batch of one range, which is all of the memory. */
  static Batch whole(RegisteredMemory memory) {
    return memory.newBatch().add(0, 0, (int) memory.asSegment().byteSize());
  }

  static int[] shuffled(int count, long seed) {
    List<Integer> pages = new ArrayList<>(range(count));
    Collections.shuffle(pages, new Random(seed));
    return pages.stream().mapToInt(page -> page).toArray();
  }

  static int checksum(RegisteredMemory memory, long offset, int length) {
    CRC32C crc = new CRC32C();
    crc.update(memory.asSegment().asSlice(offset, length).toArray(JAVA_BYTE));
    return (int) crc.getValue();
  }

  static void assertSame(RegisteredMemory one, RegisteredMemory other) {
    assertThat(one.asSegment().mismatch(other.asSegment()))
        .as("the first byte to differ")
        .isEqualTo(-1);
  }

  static void assertZero(RegisteredMemory memory) {
    MemorySegment zeroes = MemorySegment.ofArray(new byte[(int) memory.asSegment().byteSize()]);
    assertThat(memory.asSegment().mismatch(zeroes))
        .as("the first byte that is not 0")
        .isEqualTo(-1);
  }

  static Throwable failureOf(CompletableFuture<Void> batch) {
    return catchThrowable(batch::get).getCause();
  }

  static void assertFails(
      CompletableFuture<Void> batch, BatchFailedException.Reason reason, String text) {
    assertThat(failureOf(batch))
        .hasMessageContaining(text)
        .isInstanceOfSatisfying(
            BatchFailedException.class, failure -> assertThat(failure.reason()).isEqualTo(reason));
  }

  static long oneSided(Connection connection) {
    return connection.counters().get(Counter.BYTES_ONE_SIDED);
  }
}
