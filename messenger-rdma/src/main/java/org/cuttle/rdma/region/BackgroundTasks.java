package org.cuttle.rdma.region;

import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import org.cuttle.rdma.verbs.Verbs;

/**
 * Runs tasks that are too slow for a worker on other threads. Most of them register or deregister
 * memory, which locks or unlocks its pages. Any thread may call it.
 */
public final class BackgroundTasks {
  private final Verbs verbs;
  private final Set<FutureTask<?>> unfinished = ConcurrentHashMap.newKeySet();

  public BackgroundTasks(Verbs verbs) {
    this.verbs = verbs;
  }

  public void start(Runnable work) {
    var _ = start(Executors.callable(work), () -> {});
  }

  /** Runs {@code whenDone}, on any thread, once the result can be had. */
  public <T> Future<T> start(Callable<T> work, Runnable whenDone) {
    FutureTask<T> task =
        new FutureTask<>(work) {
          @Override
          protected void done() {
            whenDone.run();
            unfinished.remove(this);
          }
        };
    unfinished.add(task);
    try {
      verbs.runInBackground(task);
    } catch (OutOfMemoryError noThread) {
      task.run();
    }
    return task;
  }

  /**
   * Runs those that have not begun, and waits for the others. Each ends when its system calls do.
   */
  public void finish() {
    boolean interrupted = false;
    for (FutureTask<?> task : unfinished) {
      task.run();
      while (!task.isDone()) {
        try {
          task.get();
        } catch (InterruptedException e) {
          interrupted = true;
        } catch (ExecutionException e) {
          // Whoever started it reads its result.
        }
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
