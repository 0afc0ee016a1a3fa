package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.SplittableRandom;
import org.cuttle.shm.ring.RingLayout;
import org.cuttle.shm.ring.RingReader;
import org.cuttle.shm.ring.RingWriter;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Both ends of a shared-memory ring on one thread, taking turns as a seed says. */
class SharedRingTest {
  private static final int SMALL_END = RingLayout.HEADER_BYTES + RingLayout.SMALL_CAPACITY;
  private static final int LARGE_END = RingLayout.HEADER_BYTES + RingLayout.LARGE_CAPACITY;
  private static final int PERIOD = 251;
  private static final int MOST = 40_000;

  private final ByteBuffer memory = ByteBuffer.allocateDirect(LARGE_END);
  private final RingWriter writer = new RingWriter(memory);
  private final RingReader reader = new RingReader(memory);
  private final ByteBuffer pattern = ByteBuffer.allocate(PERIOD + MOST);
  private final ByteBuffer copy = ByteBuffer.allocate(MOST);
  private long written;
  private long read;

  SharedRingTest() {
    for (int i = 0; i < pattern.capacity(); i++) {
      pattern.put(i, (byte) (i % PERIOD));
    }
  }

  /** A limit on the buffer stands for the end of a file that has been cut short. */
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4})
  void bytesComeOutAsTheyWentInWhileTheRingWrapsGrowsAndShrinks(int seed) throws IOException {
    SplittableRandom random = new SplittableRandom(seed);
    int shrunk = 0;
    memory.limit(SMALL_END);
    for (int step = 0; step < 50_000; step++) {
      int choice = random.nextInt(100);
      if (choice < 40) {
        write(size(random));
      } else if (choice < 85) {
        assertThat(isNextPartOfThePattern(read(size(random)))).isTrue();
      } else if (choice < 95) {
        reader.release();
      } else if (choice == 95) {
        memory.limit(LARGE_END);
        writer.grow();
      } else if (choice == 96) {
        drain();
        assertThat(write(1024)).as("an empty ring takes a small frame whole").isEqualTo(1024);
      } else if (writer.shrink() && memory.limit() == LARGE_END) {
        memory.limit(SMALL_END);
        shrunk++;
      }
    }
    drain();
    assertThat(shrunk).isGreaterThan(10);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4})
  void scribblingMakesNeitherEndLeaveTheRing(int seed) {
    SplittableRandom random = new SplittableRandom(seed);
    int refusals = 0;
    for (int step = 0; step < 20_000; step++) {
      int word = random.nextBoolean() ? 128 : random.nextInt(SMALL_END / 8) * 8;
      memory.putLong(word, random.nextLong() >> random.nextInt(64));
      try {
        write(size(random));
        read(size(random));
        reader.release();
      } catch (IOException refused) {
        refusals++;
        memory.put(0, new byte[SMALL_END]);
      }
    }
    assertThat(refusals).isPositive();
    assertThat(memory.slice(SMALL_END, LARGE_END - SMALL_END))
        .isEqualTo(ByteBuffer.allocate(LARGE_END - SMALL_END));
  }

  private static int size(SplittableRandom random) {
    return 1 + random.nextInt(random.nextInt(10) == 0 ? MOST : 300);
  }

  private int write(int wanted) throws IOException {
    int length = writer.begin(wanted);
    if (length > 0) {
      writer.put(pattern, (int) (written % PERIOD), length);
      writer.publish();
      written += length;
    }
    return length;
  }

  private int read(int most) throws IOException {
    int length = Math.min(most, reader.available());
    if (length > 0) {
      reader.read(copy, 0, length);
    }
    return length;
  }

  private boolean isNextPartOfThePattern(int length) {
    ByteBuffer expected = pattern.slice((int) (read % PERIOD), length);
    read += length;
    return copy.slice(0, length).equals(expected);
  }

  private void drain() throws IOException {
    for (int length; (length = read(MOST)) > 0; ) {
      assertThat(isNextPartOfThePattern(length)).isTrue();
    }
    reader.release();
    assertThat(read).isEqualTo(written);
    assertThat(writer.unread()).isZero();
  }
}
