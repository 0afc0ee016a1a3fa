package org.cuttle.internal.connection;

import java.util.ArrayDeque;
import org.cuttle.internal.runtime.Watchdog;
import org.cuttle.internal.worker.Flush;
import org.cuttle.internal.worker.Worker;

/** What the requests of all one worker's connections share. Only that worker may call it. */
final class WorkerRequests {
  private static final int MAX_SPARES = 4096;

  final RequestAges ages;

  private final ArrayDeque<PendingRequest> spares = new ArrayDeque<>();
  private final ArrayDeque<Watchdog.Wait> answered = new ArrayDeque<>();
  private final Flush wake;

  WorkerRequests(Worker worker, Seniority seniority) {
    this.ages = seniority.addWorker();
    this.wake =
        worker.newFlush(
            () -> {
              while (!answered.isEmpty()) {
                answered.remove().end();
              }
            });
  }

  PendingRequest take() {
    return spares.isEmpty() ? new PendingRequest() : spares.removeLast();
  }

  void recycle(PendingRequest request) {
    if (spares.size() < MAX_SPARES) {
      spares.add(request);
    }
  }

  /** Callers are woken together, so that their scheduler wakes a thread once for all of them. */
  void wakeAfterPass(Watchdog.Wait wait) {
    answered.add(wait);
    wake.request();
  }
}
