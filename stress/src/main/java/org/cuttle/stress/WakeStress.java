package org.cuttle.stress;

import java.io.IOException;
import java.net.InetSocketAddress;
import org.cuttle.internal.worker.SpinThenSleep;
import org.cuttle.internal.worker.Worker;
import org.cuttle.transport.Driver;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Waiter;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.Expect;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Mode;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.ZZ_Result;

/**
 * Checks that a worker which is on its way to sleep does not miss work. Each test's worker stops
 * when it gets some work.
 */
public final class WakeStress {
  private WakeStress() {}

  @JCStressTest(Mode.Termination)
  @Outcome(id = "TERMINATED", expect = Expect.ACCEPTABLE, desc = "The worker woke.")
  @State
  public static class ByASignal {
    private final Worker worker = new Worker(() -> 0);
    private final org.cuttle.internal.worker.Signal stop = worker.newSignal(worker::stop);

    @Actor
    public void worker() {
      worker.run(SpinThenSleep.withoutSpinning(worker), Rethrow.FAILURES);
    }

    @org.openjdk.jcstress.annotations.Signal
    public void producer() {
      stop.raise();
    }
  }

  @JCStressTest
  @Outcome(
      id = {"false, true", "true, false", "false, false"},
      expect = Expect.ACCEPTABLE,
      desc = "It saw the work, or was woken.")
  @Outcome(id = "true, true", expect = Expect.FORBIDDEN, desc = "It slept, and nobody woke it.")
  @State
  public static class ByATask implements Driver, Waiter {
    private final Worker worker = new Worker(() -> 0);
    private volatile boolean woken;
    private volatile boolean produced;
    private boolean slept;

    @SuppressWarnings("this-escape")
    public ByATask() {
      worker.add(this);
    }

    @Actor
    public void worker() {
      worker.run(SpinThenSleep.withoutSpinning(worker), Rethrow.FAILURES);
    }

    @Actor
    public void producer() {
      worker.post(this::stop);
      produced = true;
    }

    @Arbiter
    public void judge(ZZ_Result result) {
      result.r1 = slept;
      result.r2 = !woken;
    }

    /**
     * Stands for a sleep that only {@link #wake} would end, and stays in it until the producer has
     * been.
     */
    @Override
    public void await(long timeoutNanos) {
      slept = true;
      while (!produced) {
        Thread.onSpinWait();
      }
      stop();
    }

    @Override
    public void wake() {
      woken = true;
    }

    @Override
    public boolean allowsHelperThread() {
      return false;
    }

    @Override
    public InetSocketAddress listen(InetSocketAddress address) {
      return address;
    }

    @Override
    public void stopListening(InetSocketAddress bound) {}

    @Override
    public Link dial(InetSocketAddress remote, int workerHint, LinkHandler handler)
        throws IOException {
      throw new IOException("It has no links");
    }

    @Override
    public int poll(long nowNanos) {
      return 0;
    }

    @Override
    public long prepareToSleep(long nowNanos) {
      return Long.MAX_VALUE;
    }

    @Override
    public Waiter waiter() {
      return this;
    }

    @Override
    public void close() {}

    private void stop() {
      worker.stop();
    }
  }
}
