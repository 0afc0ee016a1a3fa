package org.cuttle.internal.worker;

import java.util.Arrays;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.agrona.concurrent.IdleStrategy;
import org.agrona.concurrent.NanoClock;
import org.cuttle.transport.Driver;
import org.jspecify.annotations.Nullable;

/**
 * An event loop. Each <i>pass</i> of the loop runs the tasks and signals that other threads have
 * posted, polls the transports' drivers, fires the timers that are due, and then runs the flushes.
 * Either a thread of its own runs the loop, or the application polls it. Only the methods that say
 * so may be called from outside the loop.
 */
public final class Worker implements SpinThenSleep.Loop {
  private static final ThreadLocal<Boolean> RUNS_A_LOOP = ThreadLocal.withInitial(() -> false);

  /** Hears of exceptions that reach the loop. Neither method may throw. */
  public interface FailureHandler {
    /** It is not known which connections this affects. The loop goes on after a pause. */
    void onFailure(Throwable thrown);

    /** The loop keeps failing. It polls its drivers no more, and runs only to shut down. */
    void onGivingUp(Throwable thrown);
  }

  /**
   * The pause after a failed pass doubles from 1 ms, so this many in a row take about two seconds.
   */
  private static final int MAX_FAILED_PASSES = 11;

  private static final int TIMER_BUDGET = 256;

  private final NanoClock clock;

  private final Timers timers = new Timers();
  private final Handling handling = new Handling();
  private final Flush.Queue flushes = new Flush.Queue();
  private final AtomicReference<@Nullable Signal> signals = new AtomicReference<>();

  /**
   * Tasks from other threads, such as taking a new link. The queue needs no limit of its own: each
   * task stands for something that has a limit, and each pass runs all that were there when it
   * began.
   */
  private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();

  private final Sleep sleep = new Sleep();
  private Driver[] drivers = {};
  private @Nullable Signal takenSignals;
  private @Nullable Thread thread;
  private long nowNanos;
  private int failedPasses;
  private boolean gaveUp;
  private boolean stopping;
  private boolean refusingTasks;
  private boolean inPass;
  private boolean isCatchingUp;

  public Worker(NanoClock clock) {
    this.clock = clock;
    this.nowNanos = clock.nanoTime();
  }

  /** Returns whether the caller is inside the loop. Any thread may call it. */
  public boolean isCurrent() {
    return thread == Thread.currentThread();
  }

  @Override
  public long nowNanos() {
    return nowNanos;
  }

  /** Returns the time now, for timing something within a pass. */
  public long readClock() {
    return clock.nanoTime();
  }

  public Handling handling() {
    return handling;
  }

  public Timer newTimer(Runnable action) {
    return new Timer(timers, action);
  }

  public Signal newSignal(Runnable action) {
    return new Signal(this, action);
  }

  public Flush newFlush(Runnable action) {
    return new Flush(flushes, action);
  }

  public void add(Driver driver) {
    drivers = Arrays.copyOf(drivers, drivers.length + 1);
    drivers[drivers.length - 1] = driver;
    sleep.add(driver.waiter());
  }

  /**
   * Runs {@code task} in the loop, or returns false if the loop has ended. Any thread may call it.
   */
  public boolean post(Runnable task) {
    synchronized (tasks) {
      if (refusingTasks) {
        return false;
      }
      tasks.add(task);
    }
    sleep.wake();
    return true;
  }

  /** Returns whether the calling thread runs the loop of any messenger's worker. */
  public static boolean isWorkerThread() {
    return RUNS_A_LOOP.get();
  }

  /** Ends the loop after this pass. */
  public void stop() {
    stopping = true;
  }

  /** Runs the loop on this thread, until it is stopped. */
  public void run(IdleStrategy idle, FailureHandler failures) {
    thread = Thread.currentThread();
    boolean nested = isWorkerThread(); // A callback may be closing a messenger that has no threads.
    RUNS_A_LOOP.set(true);
    inPass = true;
    Throwable failure = null;
    while (!stopping) {
      // Recovery is inside the try, since with a full heap it can throw too.

      try {
        if (failure != null) {
          LockSupport.parkNanos(1_000_000L << (gaveUp ? 0 : failedPasses));
          onFailedPass(failure, failures);
          failure = null;
          continue;
        }
        nowNanos = clock.nanoTime();
        idle.idle(doWork());
        failedPasses = 0;
      } catch (Throwable e) {
        failure = failure == null ? e : failure;
      }
    }
    close(failures::onFailure);
    RUNS_A_LOOP.set(nested);
  }

  /** Makes this the worker's thread, unless another live one is. Any thread may call it. */
  public synchronized boolean tryClaim() {
    if (thread == null || !thread.isAlive()) {
      thread = Thread.currentThread();
    }
    return isCurrent();
  }

  /**
   * Returns whether its thread is inside a pass, as opposed to between two calls of {@link #poll}.
   */
  public boolean isInPass() {
    return inPass;
  }

  /** Runs one pass on the thread that has claimed it, and returns how much that did. */
  public int poll(FailureHandler failures) {
    assert isCurrent() && !inPass;
    if (refusingTasks) {
      return 0;
    }
    inPass = true;
    try {
      nowNanos = clock.nanoTime();
      // What was sent since the last pass need not wait for this one to poll.
      int work = (flushes.isEmpty() ? 0 : flush()) + doWork();
      failedPasses = 0;
      return work;
    } catch (Throwable e) {
      onFailedPass(e, failures);
      return 1;
    } finally {
      if (stopping) {
        close(failures::onFailure);
      }
      inPass = false;
    }
  }

  /** As {@link #poll}, but the thread is the worker's for this pass only. For simulations. */
  public int step(FailureHandler failures) {
    thread = Thread.currentThread();
    try {
      return poll(failures);
    } finally {
      thread = null;
    }
  }

  /** Returns where its thread is now, with a line for each frame. Any thread may call it. */
  public synchronized String describeStack() {
    return thread == null
        ? ""
        : Stream.of(thread.getStackTrace())
            .map(frame -> "\n\tat " + frame)
            .collect(Collectors.joining());
  }

  /** Returns whether the loop has ended. */
  public boolean hasEnded() {
    return refusingTasks;
  }

  /** Runs the tasks that are left and closes the drivers. */
  public void close(Consumer<Throwable> onFailure) {
    synchronized (tasks) {
      refusingTasks = true;
    }
    for (int failed = 0; failed < MAX_FAILED_PASSES; ) {
      try {
        if (runTasks() + runSignals() + flushes.run() == 0) {
          break;
        }
      } catch (Throwable e) {
        failed++;
        onFailure.accept(e);
      }
    }
    sleep.close();
    for (Driver driver : drivers) {
      try {
        driver.close();
      } catch (Throwable e) {
        onFailure.accept(e);
      }
    }
  }

  void push(Signal signal) {
    Signal top;
    do {
      top = signals.get();
      signal.next = top;
    } while (!signals.compareAndSet(top, signal));
    sleep.wake();
  }

  private void onFailedPass(Throwable thrown, FailureHandler failures) {
    if (++failedPasses < MAX_FAILED_PASSES) {
      failures.onFailure(thrown);
    } else if (gaveUp) {
      stopping = true;
    } else {
      gaveUp = true;
      failedPasses = 0;
      sleep.stopWaitingForDrivers();
      failures.onGivingUp(thrown);
    }
  }

  private int doWork() {
    return runTasks()
        + runSignals()
        + (gaveUp ? 0 : pollDrivers())
        + timers.expire(nowNanos, TIMER_BUDGET)
        + flush();
  }

  private int runTasks() {
    int count = tasks.isEmpty() ? 0 : tasks.size();
    for (int i = 0; i < count; i++) {
      tasks.remove().run();
    }
    return count;
  }

  /**
   * Does all that other threads have signalled so far, with no budget. A task calls it if it must
   * come after that work.
   */
  public void catchUp() {
    isCatchingUp = true;
    try {
      runSignals();
    } finally {
      isCatchingUp = false;
    }
  }

  public boolean isCatchingUp() {
    return isCatchingUp;
  }

  /** Runs the actions of the signals that have been raised, and returns how many. */
  public int runSignals() {
    if (takenSignals == null && signals.get() != null) {
      takenSignals = signals.getAndSet(null);
    }
    int count = 0;
    for (Signal signal; (signal = takenSignals) != null; count++) {
      takenSignals = signal.next;
      signal.run();
    }
    return count;
  }

  private int pollDrivers() {
    int work = 0;
    for (Driver driver : drivers) {
      work += driver.poll(nowNanos);
    }
    return work;
  }

  private int flush() {
    int count = flushes.run();
    for (int i = 0; i < drivers.length && !gaveUp; i++) {
      drivers[i].endPass();
    }
    return count;
  }

  @Override
  public void trySleep() {
    if (stopping || !flushes.isEmpty()) {
      return;
    }
    sleep.announce();
    long nanos = 0;
    if (tasks.isEmpty() && signals.get() == null) {
      nanos = timers.nextDeadlineNanos() - nowNanos;
      for (int i = 0; i < drivers.length && nanos > 0 && !gaveUp; i++) {
        nanos = Math.min(nanos, drivers[i].prepareToSleep(nowNanos));
      }
    }
    sleep.await(nanos);
  }
}
