package org.cuttle.internal.tls;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingDeque;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * The threads that do the slow work of TLS handshakes, so that the workers need not. The newest
 * work runs first, because when there is a backlog the oldest handshake is about to be given up
 * anyway. The queue has no limit of its own, since {@code maxHandshakes} bounds it. Any thread may
 * call it.
 */
public final class HandshakeExecutor {
  private final ThreadPoolExecutor threads;

  public HandshakeExecutor(String name) {
    int count = Math.clamp(Runtime.getRuntime().availableProcessors() / 2, 1, 8);
    BlockingQueue<Runnable> newestFirst =
        new LinkedBlockingDeque<>() {
          @Override
          public boolean offer(Runnable work) {
            return offerFirst(work);
          }
        };
    threads =
        new ThreadPoolExecutor(
            count,
            count,
            10,
            TimeUnit.SECONDS,
            newestFirst,
            Thread.ofPlatform().daemon().name("cuttle-" + name + "-tls-", 0).factory());
    threads.allowCoreThreadTimeOut(true);
  }

  void start(Runnable work) {
    threads.execute(work);
  }

  void cancel(Runnable work) {
    threads.remove(work);
  }

  /** Called once every worker has stopped. */
  public void close() {
    threads.shutdown();
  }
}
