package org.cuttle.internal.runtime;

import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import org.agrona.concurrent.NanoClock;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/** The application's tasks on one worker, immediate and scheduled. Any thread may add one. */
public final class UserTasks {
  private static final int MAX_WAITING = 4096;
  private static final int MAX_SCHEDULED = 1 << 20;

  private final Worker worker;

  private final NanoClock clock;
  private final Warnings warnings;
  private final AtomicInteger waiting = new AtomicInteger();
  private final Set<Future<?>> scheduled = ConcurrentHashMap.newKeySet();

  /** Null until {@link #stop}. */
  private volatile @Nullable Runnable onIdle;

  public UserTasks(Worker worker, NanoClock clock, Warnings warnings) {
    this.worker = worker;

    this.clock = clock;
    this.warnings = warnings;
  }

  public void execute(Runnable task) {
    // The task is counted before the check, so a worker that stops just now still waits for it.
    if (waiting.incrementAndGet() > MAX_WAITING || isStopped()) {
      onTaskGone();
      throw new RejectedExecutionException(
          isStopped()
              ? "The messenger is closed"
              : "The worker's queue of " + MAX_WAITING + " tasks is full");
    }
    worker.post(
        () -> {
          onTaskGone();
          try {
            worker.catchUp(); // This takes over the messages that were sent before the task.
          } finally {
            Callbacks.run(task, warnings);
            Callbacks.clearInterrupt();
          }
        });
  }

  @SuppressWarnings("CollectionUndefinedEquality") // A future is equal to itself alone.
  public Future<?> schedule(Runnable task, long delayNanos) {
    if (scheduled.size() >= MAX_SCHEDULED) {
      throw new RejectedExecutionException("The worker has " + MAX_SCHEDULED + " scheduled tasks");
    }
    long dueNanos = clock.nanoTime() + delayNanos;
    CompletableFuture<@Nullable Void> done = new CompletableFuture<>();
    Timer timer = worker.newTimer(() -> runScheduled(task, done));
    Runnable forget =
        () -> {
          timer.cancel();
          scheduled.remove(done);
        };
    execute(
        () -> {
          scheduled.add(done);
          timer.fireAt(dueNanos);
          var _ = done.whenComplete((_, _) -> worker.post(forget));
          if (isStopped()) {
            done.cancel(false);
          }
        });
    return done;
  }

  /**
   * Takes no more tasks, and cancels the scheduled ones. The worker runs {@code onIdle} after the
   * last of the immediate tasks that are waiting.
   */
  void stop(Runnable onIdle) {
    this.onIdle = onIdle;
    List.copyOf(scheduled).forEach(task -> task.cancel(false));
  }

  public boolean isStopped() {
    return onIdle != null;
  }

  boolean isIdle() {
    return waiting.get() == 0;
  }

  private void onTaskGone() {
    Runnable idle = waiting.decrementAndGet() == 0 ? onIdle : null;
    if (idle != null) {
      worker.post(idle);
    }
  }

  private void runScheduled(Runnable task, CompletableFuture<@Nullable Void> done) {
    try {
      if (!done.isDone()) {
        task.run();
        done.complete(null);
      }
    } catch (Throwable e) {
      warnings.warn(Warning.CALLBACK_THREW, "A scheduled task threw", e);
      done.completeExceptionally(e);
    } finally {
      Callbacks.clearInterrupt();
    }
  }
}
