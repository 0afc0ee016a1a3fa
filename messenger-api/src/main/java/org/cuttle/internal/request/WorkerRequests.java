package org.cuttle.internal.request;

import java.util.ArrayDeque;
import org.cuttle.internal.runtime.Watchdog;
import org.cuttle.internal.worker.Flush;
import org.cuttle.internal.worker.Worker;

/** What the requests of all one worker's connections share. Only that worker may call it. */
public final class WorkerRequests {
  private static final int MAX_SPARES = 4096;

  public final Seniority seniority;
  final RequestAges ages;

  private final ArrayDeque<HandlerCall> spares = new ArrayDeque<>();
  private final ArrayDeque<Watchdog.Wait> answered = new ArrayDeque<>();
  private final Flush wake;

  public WorkerRequests(Worker worker, Seniority seniority) {
    this.seniority = seniority;
    this.ages = seniority.addWorker();
    this.wake =
        worker.newFlush(
            () -> {
              while (!answered.isEmpty()) {
                answered.remove().end();
              }
            });
  }

  HandlerCall take() {
    return spares.isEmpty() ? new HandlerCall() : spares.removeLast();
  }

  void recycle(HandlerCall request) {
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
