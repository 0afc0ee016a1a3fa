package org.cuttle.internal.request;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.internal.runtime.Watchdog;
import org.cuttle.internal.worker.Flush;
import org.cuttle.internal.worker.Worker;

/**
 * The state for outgoing requests that one worker keeps for all its connections together: the ages
 * of the requests, spare call objects, and the blocked callers that are due to be woken. Only that
 * worker may call it.
 */
public final class WorkerRequests {
  private static final int MAX_SPARES = 4096;

  public final Seniority seniority;
  final RequestAges ages;

  private final ArrayDeque<HandlerCall> spares = new ArrayDeque<>();
  private final List<Watchdog.Wait> answered = new ArrayList<>();
  private final Flush wake;

  public WorkerRequests(Worker worker, Seniority seniority) {
    this.seniority = seniority;
    this.ages = seniority.addWorker();
    this.wake = worker.newFlush(this::wakeAnswered);
  }

  HandlerCall take() {
    return spares.isEmpty() ? new HandlerCall() : spares.removeLast();
  }

  void recycle(HandlerCall request) {
    if (spares.size() < MAX_SPARES) {
      spares.add(request);
    }
  }

  /** Ends a virtual thread's wait at the end of this pass. */
  void wakeAfterPass(Watchdog.Wait wait) {
    answered.add(wait);
    wake.request();
  }

  /**
   * The worker wakes one thread, however many callers are due. Each wake-up from outside the
   * virtual threads' scheduler may cost a system call and the worker's processor, and one from
   * inside costs neither. So a virtual thread wakes the callers, if there are several.
   */
  private void wakeAnswered() {
    try {
      if (answered.size() == 1) {
        answered.getFirst().end();
      } else {
        List<Watchdog.Wait> due = List.copyOf(answered);
        Thread.startVirtualThread(() -> due.forEach(Watchdog.Wait::end));
      }
    } catch (OutOfMemoryError e) {
      // The watchdog ends their waits within two ticks.
    }
    answered.clear();
  }
}
