package org.cuttle.internal.engine;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.agrona.concurrent.IdleStrategy;
import org.cuttle.internal.buffer.WorkerThread;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Waits;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.worker.SpinThenSleep;
import org.cuttle.internal.worker.Worker;

/** Runs each of a messenger's workers on a thread of its own. Any thread may call it. */
public final class WorkerThreads implements Runner {

  private final MessengerContext context;
  private final List<Thread> threads;

  private WorkerThreads(MessengerContext context, List<Thread> threads) {
    this.context = context;
    this.threads = threads;
  }

  /** The last worker to stop runs {@code onStopped}. */
  public static WorkerThreads start(Engine engine, Runnable onStopped) {
    Settings settings = engine.context().settings();
    AtomicInteger running = new AtomicInteger(settings.workers);
    Pinning pinning = Pinning.start(settings.name, settings.cpus, engine.context().warnings());
    List<Thread> threads = new ArrayList<>();
    for (EngineWorker worker : engine.workers()) {
      int index = worker.context().index();
      IdleStrategy idle = idleStrategy(settings, worker.worker());
      Runnable loop =
          () -> {
            try {
              IdleStrategy pinned = pinning.pinWorker(index, idle);
              Runnable run = () -> worker.worker().run(pinned, engine.failureHandler(worker));
              worker.worker().handling().runWith(run);
            } finally {
              engine.onDrained(worker); // If it gave up, the others must not wait for it.
              if (running.decrementAndGet() == 0) {
                pinning.close();
                engine.free();
                onStopped.run();
              }
            }
          };
      threads.add(new WorkerThread("cuttle-" + settings.name + "-" + index, settings.daemon, loop));
    }
    threads.forEach(Thread::start);
    return new WorkerThreads(engine.context(), threads);
  }

  @Override
  public boolean prepareToWait() {
    return !context.workers().isCurrent();
  }

  @Override
  public boolean awaitStopped(long timeoutNanos) {
    long start = System.nanoTime();
    for (Thread thread : threads) {
      Waits.uninterruptibly(
          timeoutNanos - (System.nanoTime() - start),
          nanos -> thread.join(Duration.ofNanos(nanos)));
    }
    return threads.stream().noneMatch(Thread::isAlive);
  }

  @Override
  public void reportStuck(EngineWorker worker) {
    Thread thread = threads.get(worker.context().index());
    if (thread.isAlive()) {
      context
          .warnings()
          .warn(
              Warning.WORKER_STUCK,
              thread.getName() + " has not stopped. Is a callback blocking it?",
              whereIs(thread));
    }
  }

  private static Throwable whereIs(Thread thread) {
    Throwable stack = new Throwable("The stack of " + thread.getName());
    stack.setStackTrace(thread.getStackTrace());
    return stack;
  }

  private static IdleStrategy idleStrategy(Settings settings, Worker worker) {
    return settings.idleStrategies != null
        ? settings.idleStrategies.get()
        : new SpinThenSleep(worker, settings.spinNanos, Runtime.getRuntime().availableProcessors());
  }
}
