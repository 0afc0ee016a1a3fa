package org.cuttle.internal.diagnostics;

import static java.util.Objects.requireNonNullElse;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.engine.Engine;
import org.cuttle.internal.engine.EngineWorker;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.status.ConnectionStatus;
import org.jspecify.annotations.Nullable;

/**
 * Describes what each of a messenger's connections is waiting for. Any thread may ask for a dump.
 * Each worker then describes its own connections, so that their state is never read from another
 * thread.
 */
public final class Dump {
  private static final long TIMEOUT_SECONDS = 5;

  private Dump() {}

  public static String of(Engine engine) {
    StringBuilder out = new StringBuilder();
    for (EngineWorker each : engine.workers()) {
      int index = each.context().index();
      CompletableFuture<@Nullable String> lines = new CompletableFuture<>();
      if (each.worker().isCurrent()) {
        lines.complete(describe(engine, index));
      } else if (!each.worker().post(() -> lines.complete(describe(engine, index)))) {
        lines.complete("");
      }
      String answer = lines.completeOnTimeout(null, TIMEOUT_SECONDS, TimeUnit.SECONDS).join();
      out.append(
          answer != null
              ? answer
              : "worker "
                  + index
                  + " does not answer. Is a callback blocking it?"
                  + each.worker().describeStack()
                  + "\n");
    }
    MemoryLimit limit = engine.memory().limit();
    if (limit.hasWaiters() || limit.usedBytes() > limit.limitBytes() / 4) {
      out.append(limit).append('\n');
    }
    return out.toString();
  }

  /** Describes one worker's connections. Only that worker may call it. */
  public static String describe(Engine engine, int worker) {
    StringBuilder out = new StringBuilder();
    for (Lifecycle connection : engine.table().snapshot()) {
      if (connection.workerIndex() == worker) {
        ConnectionStatus status = connection.status();
        out.append(
            "%s (%s, %s, worker %d)\n"
                .formatted(
                    status,
                    status.policy(),
                    requireNonNullElse(status.transport(), "no link"),
                    worker));
        connection.describeWaits().forEach(wait -> out.append("  ").append(wait).append('\n'));
      }
    }
    return out.toString();
  }
}
