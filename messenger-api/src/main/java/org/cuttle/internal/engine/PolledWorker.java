package org.cuttle.internal.engine;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.cuttle.internal.runtime.Waits;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.worker.SpinThenSleep;
import org.cuttle.internal.worker.Worker;

/**
 * Runs the one worker of a messenger that has no threads of its own. The first thread to poll it
 * becomes the worker's thread, and no other thread may poll it while that one lives. Any thread may
 * wait for it to stop.
 */
public final class PolledWorker implements Runner {
  private final Engine engine;
  private final Worker worker;
  private final Worker.FailureHandler failures;
  private final PolledClock clock;
  private final Runnable onStopped;
  private final CountDownLatch stopped = new CountDownLatch(1);

  public PolledWorker(Engine engine, PolledClock clock, Runnable onStopped) {
    this.engine = engine;
    this.worker = engine.workers().getFirst().worker();
    this.failures = engine.failureHandler(engine.workers().getFirst());
    this.clock = clock;
    this.onStopped = onStopped;
  }

  public int poll() {
    if (!worker.isCurrent() && !worker.tryClaim()) {
      throw new IllegalStateException("Another thread polls the messenger '" + name() + "'");
    }
    if (worker.isInPass() && !hasStopped()) {
      throw new IllegalStateException("A messenger cannot be polled from its own callback");
    }
    // A pass clears the interrupts that callbacks leave, and must not take the application's own.
    boolean interrupted = Thread.interrupted();
    int work = hasStopped() ? 0 : worker.poll(failures);
    afterRunning(interrupted);
    return work;
  }

  public boolean hasStopped() {
    return stopped.getCount() == 0;
  }

  /** Runs the worker to its end on this thread, unless another thread polls it. */
  @Override
  public boolean prepareToWait() {
    clock.onClosing();
    if (worker.tryClaim() && !hasStopped()) {
      if (worker.isInPass()) {
        return false;
      }
      boolean interrupted = Thread.interrupted();
      worker.run(SpinThenSleep.withoutSpinning(worker), failures);
      afterRunning(interrupted);
    }
    return true;
  }

  @Override
  public boolean awaitStopped(long timeoutNanos) {
    Waits.uninterruptibly(
        timeoutNanos,
        nanos -> {
          var _ = stopped.await(nanos, TimeUnit.NANOSECONDS);
        });
    return hasStopped();
  }

  @Override
  public void reportStuck(EngineWorker stuck) {
    engine
        .context()
        .warnings()
        .warn(
            Warning.WORKER_STUCK,
            "'"
                + name()
                + "' has not stopped. The thread that polls it must go on until it has, or close it itself."
                + worker.describeStack());
  }

  private void afterRunning(boolean wasInterrupted) {
    if (worker.hasEnded() && !hasStopped()) {
      engine.free();
      onStopped.run();
      stopped.countDown();
    }
    if (wasInterrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private String name() {
    return engine.context().settings().name;
  }
}
