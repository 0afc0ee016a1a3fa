package org.cuttle.stress;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.internal.buffer.Block;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.cuttle.transport.BulkRegion;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.Expect;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.II_Result;
import org.openjdk.jcstress.infra.results.ZZ_Result;

/** Races on the reference counts of chunks and blocks, and on the free list of chunks. */
public final class ReferenceStress {
  /** Filling a Cluster is far slower than the races, so they all use the same one. */
  private static final Cluster CLUSTER = Cluster.allocate(8, 1 << 20, HugePages.OFF);

  private static final ByteBuffer BYTES = ByteBuffer.allocateDirect(8);
  private static final BulkRegion REGION = new BulkRegion(MemorySegment.ofBuffer(BYTES));

  private ReferenceStress() {}

  private static int succeeds(Runnable call) {
    try {
      call.run();
      return 1;
    } catch (IllegalStateException stale) {
      return 0;
    }
  }

  @JCStressTest
  @Outcome(
      id = {"1, 0", "0, 1"},
      expect = Expect.ACCEPTABLE,
      desc = "The second release throws.")
  @State
  public static class AChunkIsReleasedTwiceAtOnce {
    private final long handle = CLUSTER.take();

    @Actor
    public void one(II_Result result) {
      result.r1 = succeeds(() -> CLUSTER.release(handle));
    }

    @Actor
    public void other(II_Result result) {
      result.r2 = succeeds(() -> CLUSTER.release(handle));
    }
  }

  @JCStressTest
  @Outcome(id = "true, true", expect = Expect.ACCEPTABLE, desc = "Each has its chunks to itself.")
  @State
  public static class TwoThreadsTakeAndGiveBack {
    @Actor
    public void one(ZZ_Result result) {
      result.r1 = keepsMark(1);
    }

    @Actor
    public void other(ZZ_Result result) {
      result.r2 = keepsMark(2);
    }

    /** Gives the first back while it holds the second, which is the shape of an ABA fault. */
    private static boolean keepsMark(long mark) {
      long first = CLUSTER.take();
      long second = CLUSTER.take();
      long offset = CLUSTER.address(second) - CLUSTER.base();
      CLUSTER.segment().set(JAVA_LONG, offset, mark);
      CLUSTER.release(first);
      boolean kept = CLUSTER.segment().get(JAVA_LONG, offset) == mark;
      CLUSTER.release(second);
      return kept;
    }
  }

  @JCStressTest
  @Outcome(
      id = {"1, 0", "0, 1"},
      expect = Expect.ACCEPTABLE,
      desc = "It is retained or recycled, never both.")
  @State
  public static class ABlockIsRetainedAsItsLastHolderLetsGo {
    private int recycled;
    private final Block block = Block.wrap(BYTES, REGION, () -> recycled++);

    @Actor
    public void retainer(II_Result result) {
      result.r1 = succeeds(block::retain);
    }

    @Actor
    public void releaser() {
      block.release();
    }

    @Arbiter
    public void count(II_Result result) {
      result.r2 = recycled;
    }
  }
}
