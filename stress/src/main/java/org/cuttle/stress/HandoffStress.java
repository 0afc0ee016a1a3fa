package org.cuttle.stress;

import org.cuttle.internal.buffer.BlockPool;
import org.cuttle.internal.buffer.ClusterFactory;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.HandoffQueue;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.worker.Worker;
import org.cuttle.memory.HugePages;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.Expect;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.I_Result;

/** Races on {@link HandoffQueue}, through which other threads pass messages to a worker. */
public final class HandoffStress {
  private static final BlockPool POOL =
      new BlockPool(new ClusterFactory(HugePages.OFF, _ -> {}, _ -> {}), () -> {});

  /** One such message fills more than half of a first page. */
  private static final int DATA_BYTES = 300;

  private HandoffStress() {}

  /**
   * A queue that keeps no spare page, and a worker that records the order of the messages: it
   * appends the last byte of each to a number, as a decimal digit.
   */
  static class Fixture {
    final Worker worker = new Worker(() -> 0);
    private final HandoffQueue queue =
        new HandoffQueue(worker, POOL, null, this::takeOver, () -> false);
    int digits;

    void send(int digit) {
      byte[] data = new byte[DATA_BYTES];
      data[DATA_BYTES - 1] = (byte) digit;
      MessageDescriptor message = new MessageDescriptor();
      message.kind = Header.MESSAGE;
      message.data.set(data, 0, DATA_BYTES);
      queue.add(message, 0, null, 0);
    }

    private void takeOver(MessageDescriptor message, int epoch, int copiedBytes) {
      digits = 10 * digits + message.data.buffer().get(message.data.offset() + DATA_BYTES - 1);
    }
  }

  @JCStressTest
  @Outcome(
      id = {"123", "132", "312"},
      expect = Expect.ACCEPTABLE,
      desc = "Each message is taken once, and each thread's are in order.")
  @State
  public static class TwoSendersRaceToTurnThePage {
    private final Fixture fixture = new Fixture();

    @Actor
    public void one() {
      fixture.send(1);
      fixture.send(2);
    }

    @Actor
    public void other() {
      fixture.send(3);
    }

    @Arbiter
    public void drain(I_Result result) {
      fixture.worker.runSignals();
      result.r1 = fixture.digits;
    }
  }

  @JCStressTest
  @Outcome(id = "123", expect = Expect.ACCEPTABLE, desc = "All are taken once, whole and in order.")
  @State
  public static class PagesAreGivenBackUnderTheSender {
    private final Fixture fixture = new Fixture();

    @Actor
    public void sender() {
      fixture.send(1);
      fixture.send(2);
      fixture.send(3);
    }

    @Actor
    public void worker() {
      for (int i = 0; i < 3; i++) {
        fixture.worker.runSignals();
      }
    }

    @Arbiter
    public void drain(I_Result result) {
      fixture.worker.runSignals();
      result.r1 = fixture.digits;
    }
  }
}
