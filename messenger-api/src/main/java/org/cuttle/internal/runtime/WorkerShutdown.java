package org.cuttle.internal.runtime;

import java.util.HashSet;
import java.util.Set;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a worker of a closing messenger may stop. In the first stage, the worker's
 * connections and groups drain. The second stage begins when those of all the workers have drained,
 * and in it the worker waits for its last links to close and its last tasks to run. Only that
 * worker may call it.
 */
public final class WorkerShutdown {
  private final Worker worker;
  private final UserTasks tasks;
  private final Set<Object> undrained = new HashSet<>();
  private @Nullable Runnable onDrained;
  private int openLinks;

  public WorkerShutdown(Worker worker, UserTasks tasks) {
    this.worker = worker;
    this.tasks = tasks;
  }

  /** Makes a shutdown wait until {@link #onDrained} is called for the same part. */
  public void await(Object part) {
    undrained.add(part);
  }

  public void onDrained(Object part) {
    undrained.remove(part);
    check();
  }

  public void addLinks(int change) {
    openLinks += change;
    assert openLinks >= 0;
    if (change < 0) {
      check();
    }
  }

  public boolean hasBegun() {
    return onDrained != null;
  }

  /** Starts the first stage. {@code onDrained} runs at least once when that is over. */
  public void begin(Runnable onDrained) {
    this.onDrained = onDrained;
    check();
  }

  /** Starts the second stage. */
  public void finish() {
    tasks.stop(this::check);
    check();
  }

  private void check() {
    if (onDrained != null && undrained.isEmpty()) {
      onDrained.run();
      if (tasks.isStopped() && tasks.isIdle() && openLinks == 0) {
        worker.stop();
      }
    }
  }
}
