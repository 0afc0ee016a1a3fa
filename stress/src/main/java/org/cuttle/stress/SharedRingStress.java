package org.cuttle.stress;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.cuttle.shm.ring.RingLayout;
import org.cuttle.shm.ring.RingReader;
import org.cuttle.shm.ring.RingWriter;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Expect;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.II_Result;

/** Races between the reader and the writer of the shared-memory transport's ring. */
public final class SharedRingStress {
  /** With its word and the next record's, a first record of this size fills a small ring. */
  private static final int FULL = RingLayout.SMALL_CAPACITY - Long.BYTES;

  private static final ByteBuffer ONES = ByteBuffer.allocate(FULL).putLong(0, 1);
  private static final ByteBuffer TWO = ByteBuffer.allocate(Long.BYTES).putLong(0, 2);

  private SharedRingStress() {}

  /** Atomic access needs memory off the heap. */
  static class Fixture {
    final ByteBuffer memory =
        ByteBuffer.allocateDirect(RingLayout.HEADER_BYTES + RingLayout.SMALL_CAPACITY);
    final RingWriter writer = new RingWriter(memory);
    boolean mustWakeWriter;
    final RingReader reader = new RingReader(memory);
    final ByteBuffer copy = ByteBuffer.allocate(FULL);

    /** Returns 1 if the reader must be woken. */
    int write(ByteBuffer bytes) {
      try {
        if (writer.begin(bytes.capacity()) < bytes.capacity()) {
          return 0;
        }
        writer.put(bytes, 0, bytes.capacity());
        writer.publish();
        return writer.mustWakeReader() ? 1 : 0;
      } catch (IOException e) {
        throw new AssertionError(e);
      }
    }

    int available() {
      try {
        return reader.available();
      } catch (IOException e) {
        throw new AssertionError(e);
      }
    }

    /** Reads and releases the next record. Returns its first eight bytes, or 0 if there is none. */
    int read() {
      int length = available();
      if (length == 0) {
        return 0;
      }
      reader.read(copy, 0, length);
      mustWakeWriter = reader.release();
      return (int) copy.getLong(0);
    }

    int isEmpty() {
      try {
        return writer.unread() == 0 ? 1 : 0;
      } catch (IOException e) {
        throw new AssertionError(e);
      }
    }
  }

  @JCStressTest
  @Outcome(
      id = {"1, 0", "1, 2"},
      expect = Expect.ACCEPTABLE,
      desc = "Bytes are read whole, and never overwritten before that.")
  @State
  public static class BytesAreReusedUnderTheReader {
    private final Fixture fixture = new Fixture();

    public BytesAreReusedUnderTheReader() {
      var _ = fixture.write(ONES);
    }

    @Actor
    public void writer() {
      var _ = fixture.write(TWO);
    }

    @Actor
    public void reader(II_Result result) {
      result.r1 = fixture.read();
      result.r2 = fixture.read();
    }
  }

  @JCStressTest
  @Outcome(
      id = {"1, 0", "0, 8", "1, 8"},
      expect = Expect.ACCEPTABLE,
      desc = "It is woken, or sees the bytes, or both.")
  @State
  public static class AReaderNeverSleepsThroughBytes {
    private final Fixture fixture = new Fixture();

    @Actor
    public void writer(II_Result result) {
      result.r1 = fixture.write(TWO);
    }

    @Actor
    public void reader(II_Result result) {
      fixture.reader.requestWakeUp();
      result.r2 = fixture.available();
    }
  }

  @JCStressTest
  @Outcome(
      id = {"1, 0", "0, 1", "1, 1"},
      expect = Expect.ACCEPTABLE,
      desc = "It is woken, or sees the room, or both.")
  @State
  public static class AWriterNeverSleepsThroughRoom {
    private final Fixture fixture = new Fixture();

    public AWriterNeverSleepsThroughRoom() {
      var _ = fixture.write(ONES);
    }

    @Actor
    public void reader(II_Result result) {
      var _ = fixture.read();
      result.r1 = fixture.mustWakeWriter ? 1 : 0;
    }

    @Actor
    public void writer(II_Result result) {
      fixture.writer.requestWakeUp();
      result.r2 = fixture.isEmpty();
    }
  }
}
