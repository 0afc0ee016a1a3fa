package org.cuttle.stress;

import org.cuttle.internal.worker.Ring;
import org.cuttle.internal.worker.Sleep;
import org.cuttle.internal.worker.Worker;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.Expect;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.III_Result;
import org.openjdk.jcstress.infra.results.I_Result;

/** The ring from other threads to a worker. */
public final class RingStress {
  private RingStress() {}

  /** A ring of two slots, and a worker that adds up what it is handed. */
  static class Fixture {
    final class Slot implements Runnable {
      int value;

      @Override
      public void run() {
        sum += value;
      }
    }

    final Ring<Slot> ring = new Ring<>(2, Slot::new);
    final Worker worker = new Worker(() -> 0, ring, new Sleep());
    int sum;

    int offer(int value) {
      long position = ring.claim();
      if (position == Ring.FULL) {
        return 0;
      }
      ring.slot(position).value = value;
      ring.publish(position);
      return value;
    }
  }

  @JCStressTest
  @Outcome(
      id = {"1, 0, 101", "0, 10, 110"},
      expect = Expect.ACCEPTABLE,
      desc = "One of them has the last slot.")
  @State
  public static class TwoProducersRaceForTheLastSlot {
    private final Fixture fixture = new Fixture();

    public TwoProducersRaceForTheLastSlot() {
      fixture.offer(100);
    }

    @Actor
    public void one(III_Result result) {
      result.r1 = fixture.offer(1);
    }

    @Actor
    public void other(III_Result result) {
      result.r2 = fixture.offer(10);
    }

    @Arbiter
    public void drain(III_Result result) {
      fixture.worker.step(Rethrow.FAILURES);
      result.r3 = fixture.sum;
    }
  }

  @JCStressTest
  @Outcome(id = "0", expect = Expect.ACCEPTABLE, desc = "All that was accepted is run once, whole.")
  @State
  public static class SlotsAreReusedUnderTheWorker {
    private final Fixture fixture = new Fixture();
    private int accepted;

    @Actor
    public void producer() {
      accepted = fixture.offer(1) + fixture.offer(10) + fixture.offer(100) + fixture.offer(1000);
    }

    @Actor
    public void worker() {
      fixture.worker.step(Rethrow.FAILURES);
      fixture.worker.step(Rethrow.FAILURES);
    }

    @Arbiter
    public void drain(I_Result result) {
      fixture.worker.step(Rethrow.FAILURES);
      result.r1 = accepted - fixture.sum;
    }
  }
}
