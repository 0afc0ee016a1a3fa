package org.cuttle.internal.engine;

import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.cuttle.internal.runtime.DispatchExecutor;
import org.cuttle.internal.runtime.Waits;

/**
 * One thread's wait for an engine to close. The wait ends in bounded time, even if a callback
 * blocks a worker for ever. Only the waiting thread uses it.
 *
 * <p>The workers enforce the close's time-out themselves, and when it passes they still have to end
 * their links. So the wait goes on past the time-out, but only while every worker keeps running its
 * loop. If the wait gives up on a worker, no memory is freed, because the worker may still use it.
 * A worker that comes back later finishes the close by itself.
 */
final class CloseWait {
  /** A worker that runs no task for this long is taken to be blocked in a callback. */
  private static final long ANSWER_NANOS = 1_000_000_000;

  /** Beyond the time-out, for farewells and for a device to give its buffers back. */
  private static final long TEARDOWN_NANOS = 10_000_000_000L;

  private final List<EngineWorker> workers;
  private final Runner runner;
  private final long timeoutNanos;
  private final long startNanos = System.nanoTime();

  CloseWait(List<EngineWorker> workers, Runner runner, long timeoutNanos) {
    this.workers = workers;
    this.runner = runner;
    this.timeoutNanos = timeoutNanos;
  }

  /** Returns the workers that it gave up on, or none if all have stopped. */
  List<EngineWorker> awaitWorkers() {
    Set<EngineWorker> silent = ConcurrentHashMap.newKeySet();
    boolean stopped = runner.awaitStopped(nanosLeft() - ANSWER_NANOS);
    while (!stopped && silent.isEmpty()) {
      if (nanosLeft() < -TEARDOWN_NANOS) {
        return workers;
      }
      for (EngineWorker each : workers) {
        silent.add(each);
        if (!each.worker().post(() -> silent.remove(each))) {
          silent.remove(each); // Its loop has ended, and it is closing its drivers.
        }
      }
      stopped = runner.awaitStopped(ANSWER_NANOS);
    }
    return stopped ? List.of() : List.copyOf(silent);
  }

  /** The last callbacks are submitted as the workers stop, so they always get a moment. */
  void awaitCallbacks(DispatchExecutor executor) {
    Waits.uninterruptibly(Math.max(nanosLeft(), ANSWER_NANOS), executor::awaitIdle);
  }

  private long nanosLeft() {
    return timeoutNanos - (System.nanoTime() - startNanos);
  }
}
