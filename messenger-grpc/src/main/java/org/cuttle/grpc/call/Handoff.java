package org.cuttle.grpc.call;

import com.google.common.util.concurrent.MoreExecutors;
import io.grpc.internal.SerializingExecutor;
import java.util.ArrayDeque;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * An executor that stands between gRPC and the application's executor, to save thread wake-ups. A
 * small call's headers, message and end all arrive at once, and gRPC would wake a thread for each
 * of the three. This class gives them to the application's executor as one task. Any thread may
 * call it.
 */
public final class Handoff implements Executor {
  /** As gRPC's default executor does, it has a daemon thread for each callback that is running. */
  private static final Executor DEFAULT =
      Executors.newCachedThreadPool(Thread.ofPlatform().daemon().name("cuttle-grpc-", 0).factory());

  private static final ThreadLocal<@Nullable Batch> OPEN = new ThreadLocal<>();

  private final Executor target;

  private Handoff(Executor target) {
    this.target = target;
  }

  /** Takes null for the default. Returns null for gRPC's direct executor, which wakes nobody. */
  public static @Nullable Handoff to(@Nullable Executor target) {
    return target == MoreExecutors.directExecutor()
        ? null
        : new Handoff(target == null ? DEFAULT : target);
  }

  /**
   * Runs {@code events}, which must all be of one call, and then hands on what gRPC has made of
   * them. If the executor refuses that task, it goes to {@code onRefused}.
   */
  public void batch(Runnable events, Consumer<Runnable> onRefused) {
    Batch outer = OPEN.get();
    if (outer != null && outer.owner == this) {
      events.run();
      return;
    }
    Batch batch = new Batch(this);
    OPEN.set(batch);
    try {
      events.run();
    } finally {
      OPEN.set(outer);
      submit(batch, onRefused);
    }
  }

  /**
   * As {@link #batch}, for events that end a call. Its owner must hear of that even if the executor
   * is full, so a virtual thread then runs the task. A direct executor has no {@code handoff}.
   */
  public static void batchLast(@Nullable Handoff handoff, Runnable events) {
    if (handoff == null) {
      events.run();
    } else {
      handoff.batch(events, Thread::startVirtualThread);
    }
  }

  @Override
  public void execute(Runnable task) {
    Batch batch = OPEN.get();
    if (batch == null || batch.owner != this) {
      target.execute(task);
    } else if (task instanceof SerializingExecutor) {
      batch.callbacks = task;
    } else {
      batch.chores.add(task);
    }
  }

  private void submit(Batch batch, Consumer<Runnable> onRefused) {
    try {
      if (batch.callbacks != null || !batch.chores.isEmpty()) {
        target.execute(batch);
      }
    } catch (RuntimeException refusal) {
      onRefused.accept(batch);
    }
  }

  /**
   * The tasks of one batch. The application's callbacks run last, since they may wait for one of
   * gRPC's own tasks, the <i>chores</i>, such as a cancel.
   */
  private static final class Batch implements Runnable {
    final Handoff owner;
    final ArrayDeque<Runnable> chores = new ArrayDeque<>(1);
    @Nullable Runnable callbacks;

    Batch(Handoff owner) {
      this.owner = owner;
    }

    @Override
    public void run() {
      try {
        chores.forEach(Runnable::run);
      } finally {
        if (callbacks != null) {
          callbacks.run();
        }
      }
    }
  }
}
