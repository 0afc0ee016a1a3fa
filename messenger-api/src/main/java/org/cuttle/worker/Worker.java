package org.cuttle.worker;

import static java.lang.System.Logger.Level.ERROR;

import java.lang.System.Logger;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicReference;
import org.agrona.concurrent.NanoClock;
import org.cuttle.transport.Driver;
import org.jspecify.annotations.Nullable;

/**
 * One loop over some drivers, timers and queues. A thread runs it, or a simulation steps it. Only
 * the methods that say so may be called from outside the loop.
 */
@SuppressWarnings("ThreadPriorityCheck") // Its yields only help speed. Nothing depends on them.
public final class Worker {
  private static final Logger LOG = System.getLogger(Worker.class.getName());
  private static final int RING_BUDGET = 1024;
  private static final int TASK_BUDGET = 64;
  private static final int TIMER_BUDGET = 256;

  /** The kernel likes to wake a peer on its waker's processor, where spinning would hold it up. */
  private static final long YIELD_AFTER_NANOS = 20_000;

  private final NanoClock clock;
  private final Ring<?> ring;
  private final Timers timers = new Timers();
  private final ArrayDeque<Flush> flushes = new ArrayDeque<>();
  private final AtomicReference<@Nullable Signal> signals = new AtomicReference<>();

  /** The engine's own rare errands, such as a new link. Bounded by the number of links. */
  private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();

  private final Sleep sleep = new Sleep();
  private Driver[] drivers = {};
  private @Nullable Signal takenSignals;
  private @Nullable Thread thread;
  private long nowNanos;
  private boolean stopping;
  private boolean refusingTasks;

  public Worker(NanoClock clock, Ring<?> ring) {
    this.clock = clock;
    this.ring = ring;
    this.nowNanos = clock.nanoTime();
  }

  /** Returns whether the caller is inside the loop. Any thread may call it. */
  public boolean isCurrent() {
    return thread == Thread.currentThread();
  }

  /** Returns the time at which the current pass began. */
  public long nowNanos() {
    return nowNanos;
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

  /** Runs {@code task} in the loop, or returns false if that has ended. Any thread may call it. */
  public boolean post(Runnable task) {
    synchronized (tasks) {
      if (refusingTasks) {
        return false;
      }
      tasks.add(task);
    }
    wake();
    return true;
  }

  /** Wakes the loop for work that was published with a full fence. Any thread may call it. */
  public void wake() {
    sleep.wake();
  }

  /** Ends the loop after this pass. */
  public void stop() {
    stopping = true;
  }

  /** Runs the loop on this thread. After work it spins for {@code spinNanos}, then sleeps. */
  public void run(long spinNanos) {
    thread = Thread.currentThread();
    long lastWorkNanos = 0;
    while (!stopping) {
      try {
        if (doWork() > 0) {
          lastWorkNanos = nowNanos;
        }
        long idleNanos = nowNanos - lastWorkNanos;
        if (idleNanos >= spinNanos) {
          trySleep();
        } else if (idleNanos >= YIELD_AFTER_NANOS) {
          Thread.yield();
        }
      } catch (RuntimeException | OutOfMemoryError e) {
        LOG.log(
            ERROR, "Unexpected failure in " + Thread.currentThread().getName() + "; it goes on", e);
      }
    }
    close();
  }

  /** Runs one pass on this thread, and returns how much it did. For simulations. */
  public int step() {
    if (refusingTasks) {
      return 0;
    }
    thread = Thread.currentThread();
    try {
      int work = doWork();
      if (stopping) {
        close();
      }
      return work;
    } finally {
      thread = null;
    }
  }

  /** Returns whether the loop has ended. For simulations. */
  public boolean hasEnded() {
    return refusingTasks;
  }

  /** Runs the tasks that are left and closes the drivers. */
  public void close() {
    synchronized (tasks) {
      refusingTasks = true;
    }
    while (runTasks() + ring.drain(RING_BUDGET) + runSignals() > 0 || ring.size() > 0) {
      Thread.onSpinWait();
    }
    sleep.close();
    for (Driver driver : drivers) {
      driver.close();
    }
  }

  void push(Signal signal) {
    Signal top;
    do {
      top = signals.get();
      signal.next = top;
    } while (!signals.compareAndSet(top, signal));
    wake();
  }

  private int doWork() {
    nowNanos = clock.nanoTime();
    return runTasks()
        + ring.drain(RING_BUDGET)
        + runSignals()
        + poll()
        + timers.expire(nowNanos, TIMER_BUDGET)
        + flush();
  }

  private int runTasks() {
    int count = 0;
    for (Runnable task; count < TASK_BUDGET && (task = tasks.poll()) != null; count++) {
      task.run();
    }
    return count;
  }

  private int runSignals() {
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

  private int poll() {
    int work = 0;
    for (Driver driver : drivers) {
      work += driver.poll(nowNanos);
    }
    return work;
  }

  private int flush() {
    int count = flushes.size();
    for (int i = 0; i < count; i++) {
      flushes.remove().run();
    }
    for (Driver driver : drivers) {
      driver.endPass();
    }
    return count;
  }

  private void trySleep() {
    if (stopping || !flushes.isEmpty()) {
      return;
    }
    sleep.announce();
    long nanos = 0;
    if (ring.size() == 0 && tasks.isEmpty() && signals.get() == null) {
      nanos = timers.nextDeadlineNanos() - nowNanos;
      for (int i = 0; i < drivers.length && nanos > 0; i++) {
        nanos = Math.min(nanos, drivers[i].prepareToSleep(nowNanos));
      }
    } else if (ring.size() > 0) {
      Thread.yield(); // A producer may have lost its processor between claiming and publishing.
    }
    sleep.await(nanos);
  }
}
