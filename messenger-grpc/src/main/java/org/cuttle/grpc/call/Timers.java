package org.cuttle.grpc.call;

import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * One transport's timers, which are all cancelled when the transport closes. Any thread may call
 * it.
 */
public final class Timers {
  /**
   * The thread for the timers and deadlines of all channels and servers. It ends when it is idle,
   * and never keeps the JVM alive.
   */
  public static final ScheduledExecutorService SHARED = newScheduler();

  private final Set<Future<?>> set = ConcurrentHashMap.newKeySet();
  private volatile boolean cancelled;

  public void after(Duration delay, Runnable task) {
    set.removeIf(Future::isDone);
    set.add(SHARED.schedule(task, TimeUnit.NANOSECONDS.convert(delay), TimeUnit.NANOSECONDS));
    if (cancelled) {
      cancel();
    }
  }

  void cancel() {
    cancelled = true;
    set.forEach(each -> each.cancel(false));
  }

  private static ScheduledExecutorService newScheduler() {
    ScheduledThreadPoolExecutor scheduler =
        new ScheduledThreadPoolExecutor(
            1, Thread.ofPlatform().daemon().name("cuttle-grpc-timer").factory());
    scheduler.setRemoveOnCancelPolicy(true);
    scheduler.setKeepAliveTime(1, TimeUnit.MINUTES);
    scheduler.allowCoreThreadTimeOut(true);
    return scheduler;
  }
}
