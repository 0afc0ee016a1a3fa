package org.cuttle;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.cuttle.budget.MemoryLimit;
import org.cuttle.config.Values;

/** Answers "why is it stuck?". Each worker describes its own connections, so nothing is shared. */
final class Dump {
  private static final long PATIENCE_SECONDS = 5;

  private Dump() {}

  static String of(Engine engine) {
    StringBuilder out = new StringBuilder();
    for (Station station : engine.stations) {
      CompletableFuture<String> lines = new CompletableFuture<>();
      if (station.worker.isCurrent()) {
        lines.complete(describe(station));
      } else if (!station.worker.post(() -> lines.complete(describe(station)))) {
        lines.complete("");
      }
      String stuck = "worker " + station.index + " does not answer. Is a callback blocking it?\n";
      out.append(lines.completeOnTimeout(stuck, PATIENCE_SECONDS, TimeUnit.SECONDS).join());
    }
    MemoryLimit limit = engine.limit;
    if (limit.hasWaiters()
        || limit.replies.waiterCount() + limit.messages.waiterCount() > 0
        || limit.usedBytes() > limit.limitBytes() / 4) {
      out.append(memory(engine)).append('\n');
    }
    return out.toString();
  }

  /** Says in one line what the memory limit is spent on. */
  static String memory(Engine engine) {
    return "Of memoryLimit = %s, there is %s."
        .formatted(Values.showSize(engine.limit.limitBytes()), engine.limit);
  }

  static String describe(Station station) {
    StringBuilder out = new StringBuilder();
    for (Connection connection : station.engine.directory.snapshot()) {
      if (connection.station == station) {
        out.append(
            "%s (%s, %s, worker %d)\n"
                .formatted(
                    connection,
                    connection.policy,
                    connection.transport().orElse("no link"),
                    station.index));
        waits(connection).forEach(wait -> out.append("  ").append(wait).append('\n'));
      }
    }
    return out.toString();
  }

  private static List<String> waits(Connection connection) {
    List<String> waits = new ArrayList<>();
    connection.lifecycle.describeWaits(waits);
    connection.delivery.inbox.describeWaits(waits);
    if (connection.requests.count() > 0) {
      waits.add(connection.requests.count() + " requests wait for their replies");
    }
    return waits;
  }
}
