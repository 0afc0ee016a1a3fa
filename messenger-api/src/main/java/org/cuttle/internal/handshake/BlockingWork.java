package org.cuttle.internal.handshake;

import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * Runs the application's code that may block during one link's authentication: the suppliers of
 * secrets and tokens, and the authenticator. It runs that code off the worker, one call at a time,
 * and gives the result back to the worker. Only the link's worker may use it.
 */
final class BlockingWork {
  interface Step<T> {
    void run(T value) throws IOException;
  }

  private final Handshakes handshakes;
  private final Worker worker;
  private final FramedLink link;
  private @Nullable Future<?> running;
  private @Nullable Timer timeout;

  BlockingWork(Handshakes handshakes, FramedLink link) {
    this.handshakes = handshakes;
    this.worker = handshakes.context.worker();
    this.link = link;
  }

  /**
   * Runs {@code work}, and gives its result to {@code then} on the worker. If it has no result,
   * {@code otherwise} is told why, in words that follow the work's name.
   *
   * <p>A call that ignores its interrupt still counts, so a worker's calls are bounded whatever the
   * application does. Links that have been admitted get room beyond {@code maxHandshakes}, so that
   * strangers cannot keep them from renewing their tokens.
   */
  <T> void start(boolean isAdmitted, Callable<T> work, Step<T> then, Step<String> otherwise)
      throws IOException {
    Settings settings = handshakes.messenger.settings();
    AtomicInteger calls = handshakes.blockingCalls;
    if (calls.get() >= 2L * settings.maxHandshakes + (isAdmitted ? settings.maxConnections : 0)) {
      otherwise.run("has too many calls under way (maxHandshakes)");
      return;
    }
    // The work gets less than the whole handshake, so that there is time left to say what was slow.
    long limitNanos = settings.handshakeNanos / 4 * 3;
    FutureTask<T> task = new FutureTask<>(work);
    running = task;
    timeout =
        worker.newTimer(
            () ->
                end(task, () -> otherwise.run("took more than " + limitNanos / 1_000_000 + " ms")));
    timeout.fireAt(worker.nowNanos() + limitNanos);

    FramedLink.Step report =
        () -> {
          if (task.state() == Future.State.SUCCESS) {
            then.run(task.resultNow());
          } else {
            otherwise.run("has failed: " + task.exceptionNow().getMessage());
          }
        };
    settings.blockingExecutor.execute(
        () -> {
          task.run();
          calls.decrementAndGet();
          worker.post(() -> end(task, report));
        });
    calls.incrementAndGet();
  }

  /** Interrupts the work, if there is any, and drops its result. */
  void cancel() {
    if (running != null) {
      running.cancel(true);
      running = null;
    }
    if (timeout != null) {
      timeout.cancel();
    }
  }

  private void end(Future<?> task, FramedLink.Step last) {
    if (running == task) {
      cancel();
      link.run(last);
    }
  }
}
