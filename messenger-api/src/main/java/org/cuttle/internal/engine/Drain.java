package org.cuttle.internal.engine;

import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.worker.Worker;

/**
 * Drains an engine: it begins the close once no peer has a call under way at this messenger, or
 * when the drain's time-out has passed. Any thread may call it.
 */
final class Drain {
  private final Engine engine;
  private final long timeoutNanos;

  /** The connections that still have calls, and the workers that have yet to count theirs. */
  private final AtomicInteger left;

  Drain(Engine engine, long timeoutNanos) {
    this.engine = engine;
    this.timeoutNanos = timeoutNanos;
    this.left = new AtomicInteger(engine.workers().size());
  }

  void begin() {
    engine.workers().forEach(each -> each.worker().post(() -> watch(each)));
  }

  /**
   * Counts one worker's connections, and waits for each to drain. Every worker sets a timer for the
   * time-out, because a callback may be blocking any of the others.
   */
  private void watch(EngineWorker worker) {
    Worker loop = worker.worker();
    loop.newTimer(this::onTimeUp).fireAt(loop.nowNanos() + timeoutNanos);
    for (Lifecycle connection : worker.connections().snapshot()) {
      left.incrementAndGet();
      connection.awaitDrained(this::onDrained);
    }
    onDrained();
  }

  private void onDrained() {
    if (left.decrementAndGet() == 0) {
      engine.beginClose();
    }
  }

  private void onTimeUp() {
    MessengerContext context = engine.context();
    if (!context.workers().isClosing()) {
      context
          .warnings()
          .warn(
              Warning.CLOSED_EARLY,
              "'%s' has drained for %d ms, and closes while %d peers still have calls."
                  .formatted(context.settings().name, timeoutNanos / 1_000_000, left.get()));
      engine.beginClose();
    }
  }
}
