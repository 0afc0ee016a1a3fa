package org.cuttle.internal.worker;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.cuttle.transport.Waiter;
import org.jspecify.annotations.Nullable;

/**
 * Lets a worker sleep until any of its drivers, or another thread, has work for it. Only the worker
 * may call it, except where a method says otherwise.
 *
 * <p>No wake-up can be lost. The worker announces its sleep, looks once more for work, and only
 * then waits. A thread that has work for the worker publishes the work, and then looks for the
 * announcement. So either the worker sees the work, or the other thread sees the announcement and
 * wakes the worker.
 */
public final class Sleep {
  private static final long POLL_NANOS = 1_000_000;
  private static final long MAX_NANOS = 3_600_000_000_000L;

  private final AtomicBoolean asleep = new AtomicBoolean();
  private final List<Helper> helpers = new ArrayList<>();
  private volatile @Nullable Thread thread;
  private volatile @Nullable Waiter own;
  private long maxNanos = MAX_NANOS;

  /** Whether {@link #own} waits for other drivers too. */
  private boolean merged;

  void add(@Nullable Waiter waiter) {
    Waiter current = own;
    if (waiter == null) {
      return;
    }
    if (current == null) {
      own = waiter;
    } else if (current.alsoAwait(waiter)) {
      merged = true;
    } else if (!merged && waiter.alsoAwait(current)) {
      own = waiter;
      merged = true;
    } else if (waiter.allowsHelperThread()) {
      helpers.add(new Helper(waiter));
    } else if (current.allowsHelperThread()) {
      for (Helper each : List.copyOf(helpers)) {
        if (waiter.alsoAwait(each.waiter)) {
          each.stop();
          helpers.remove(each);
          merged = true;
        }
      }
      helpers.add(new Helper(current));
      own = waiter;
    } else {
      maxNanos = POLL_NANOS;
    }
  }

  /** From now on only {@link #wake} and the time end a wait. */
  void stopWaitingForDrivers() {
    close();
    helpers.clear();
    own = null;
  }

  void announce() {
    if (thread == null) {
      thread = Thread.currentThread();
    }
    asleep.set(true);
  }

  void await(long nanos) {
    if (nanos > 0) {
      for (int i = 0; i < helpers.size(); i++) {
        helpers.get(i).watch();
      }
      Thread.interrupted(); // A callback's stray interrupt would end every wait at once.
      Waiter waiter = own;
      if (waiter == null) {
        LockSupport.parkNanos(Math.min(nanos, maxNanos));
      } else {
        waiter.await(Math.min(nanos, maxNanos));
      }
    }
    asleep.setRelease(false);
  }

  /** Wakes the worker for work that was published with a full fence. Any thread may call it. */
  void wake() {
    if (asleep.get() && asleep.compareAndSet(true, false)) {
      Waiter waiter = own;
      if (waiter == null) {
        LockSupport.unpark(thread);
      } else {
        waiter.wake();
      }
    }
  }

  void close() {
    helpers.forEach(Helper::stop);
  }

  /** A thread that waits for one driver, on behalf of a worker that waits for another. */
  private final class Helper {
    private final Waiter waiter;
    private final Thread helper;
    private volatile boolean watching;
    private volatile boolean stopped;

    Helper(Waiter waiter) {
      this.waiter = waiter;
      this.helper = Thread.ofPlatform().daemon().name("cuttle-waiter").unstarted(this::run);
      helper.start();
    }

    void watch() {
      if (!watching) {
        watching = true;
        LockSupport.unpark(helper);
      }
    }

    void stop() {
      stopped = true;
      waiter.wake();
      LockSupport.unpark(helper);
      try {
        helper.join(Duration.ofSeconds(5));
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
    }

    private void run() {
      while (!stopped) {
        if (watching) {
          waiter.await(MAX_NANOS);
          watching = false;
          wake();
        } else {
          LockSupport.park();
        }
      }
    }
  }
}
