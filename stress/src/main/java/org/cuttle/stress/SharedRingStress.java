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
import org.openjdk.jcstress.infra.results.III_Result;
import org.openjdk.jcstress.infra.results.II_Result;

/** The ring of the shared-memory transport. */
public final class SharedRingStress {
  private static final int CAPACITY = 16;
  private static final ByteBuffer BYTES =
      ByteBuffer.allocate(2 * CAPACITY).putLong(0, 1).putLong(8, 2).putLong(16, 3);

  private SharedRingStress() {}

  /** Atomic access needs memory off the heap. */
  static class Fixture {
    final ByteBuffer memory = ByteBuffer.allocateDirect(RingLayout.HEADER_BYTES + 2 * CAPACITY);
    final RingWriter writer = new RingWriter(memory);
    final RingReader reader = new RingReader(memory);
    final ByteBuffer copy = ByteBuffer.allocate(2 * CAPACITY);

    Fixture() {
      writer.setCapacity(CAPACITY);
    }

    /** Returns 1 if the reader must be woken. */
    int write(int offset, int length) {
      try {
        return writer.write(BYTES, offset, length) > 0 && writer.publish() ? 1 : 0;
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

    int unread() {
      try {
        return writer.unread();
      } catch (IOException e) {
        throw new AssertionError(e);
      }
    }
  }

  @JCStressTest
  @Outcome(
      id = {"1, 2, 0", "1, 2, 3"},
      expect = Expect.ACCEPTABLE,
      desc = "Bytes are read whole, and never overwritten before that.")
  @State
  public static class BytesAreReusedUnderTheReader {
    private final Fixture fixture = new Fixture();

    public BytesAreReusedUnderTheReader() {
      var _ = fixture.write(0, CAPACITY);
    }

    @Actor
    public void writer() {
      var _ = fixture.write(CAPACITY, Long.BYTES);
    }

    @Actor
    public void reader(III_Result result) {
      for (int at = 0; at <= CAPACITY && fixture.available() > 0; at += Long.BYTES) {
        var _ = fixture.reader.read(fixture.copy, at, Long.BYTES);
      }
      result.r1 = (int) fixture.copy.getLong(0);
      result.r2 = (int) fixture.copy.getLong(8);
      result.r3 = (int) fixture.copy.getLong(16);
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
      result.r1 = fixture.write(0, Long.BYTES);
    }

    @Actor
    public void reader(II_Result result) {
      fixture.reader.requestWakeUp();
      result.r2 = fixture.available();
    }
  }

  @JCStressTest
  @Outcome(
      id = {"1, 16", "0, 0", "1, 0"},
      expect = Expect.ACCEPTABLE,
      desc = "It is woken, or sees the room, or both.")
  @State
  public static class AWriterNeverSleepsThroughRoom {
    private final Fixture fixture = new Fixture();

    public AWriterNeverSleepsThroughRoom() {
      var _ = fixture.write(0, CAPACITY);
    }

    @Actor
    public void reader(II_Result result) {
      result.r1 = fixture.reader.read(fixture.copy, 0, fixture.available()) ? 1 : 0;
    }

    @Actor
    public void writer(II_Result result) {
      fixture.writer.requestWakeUp();
      result.r2 = fixture.unread();
    }
  }
}
