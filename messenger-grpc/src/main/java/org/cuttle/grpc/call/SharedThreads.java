package org.cuttle.grpc.call;

import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * The threads that all channels and servers share. They end when they are idle, and never keep the
 * JVM alive.
 */
public final class SharedThreads {
  /**
   * As gRPC's default executor does, it has a thread for each callback that is running. So the
   * limits on calls bound it.
   */
  public static final Executor CALLBACKS =
      Executors.newCachedThreadPool(Thread.ofPlatform().daemon().name("cuttle-grpc-", 0).factory());

  public static final ScheduledExecutorService TIMER = newTimer();

  private SharedThreads() {}

  private static ScheduledExecutorService newTimer() {
    ScheduledThreadPoolExecutor timer =
        new ScheduledThreadPoolExecutor(
            1, Thread.ofPlatform().daemon().name("cuttle-grpc-timer").factory());
    timer.setRemoveOnCancelPolicy(true);
    timer.setKeepAliveTime(1, TimeUnit.MINUTES);
    timer.allowCoreThreadTimeOut(true);
    return timer;
  }
}
