package org.cuttle.internal.tls;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingDeque;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * The threads that do handshakes' slow work. The newest goes first: in a crowd, the oldest is about
 * to be given up anyway. The limit on handshakes bounds the queue. Any thread may call it.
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
