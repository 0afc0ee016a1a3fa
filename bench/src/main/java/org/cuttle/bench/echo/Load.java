package org.cuttle.bench.echo;

import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Makes a client send in the style that its {@link Work} names, and counts and times the echoes.
 */
final class Load implements Closeable {
  /** The offered rate is 10,000 a second, which is well within what every contender can do. */
  static final long PACE_NANOS = 100_000;

  final org.HdrHistogram.Recorder latency =
      new org.HdrHistogram.Recorder(TimeUnit.HOURS.toNanos(1), 3);

  private final Work work;
  private final AtomicLong echoes = new AtomicLong();
  private LongSupplier counter = echoes::get;
  private final List<Thread> callers = new ArrayList<>();
  private volatile @Nullable Thread sender;
  private volatile long wakeAtEchoes = Long.MAX_VALUE;
  private volatile boolean stopped;
  private volatile long firstDueNanos;
  private long paced;
  private long lastEchoNanos;

  Load(Work work) {
    this.work = work;
  }

  long echoes() {
    return counter.getAsLong();
  }

  /** For a client in another process. */
  void countWith(LongSupplier counter) {
    this.counter = counter;
  }

  /** Called on the client's one receiving thread. Returns whether to send as many again. */
  boolean onEchoes(int count) {
    long before = echoes.getPlain();
    if (work.isSelfClocked()) {
      echoes.setRelease(before + count);
      if (work.isOneAtATime()) {
        long now = System.nanoTime();
        latency.recordValue(before == 0 ? 0 : now - lastEchoNanos);
        lastEchoNanos = now;
      }
      return true;
    }
    for (int i = 0; i < count && work.isPaced(); i++) {
      latency.recordValue(System.nanoTime() - firstDueNanos - (before + i) * PACE_NANOS);
    }
    echoes.set(before + count);
    if (before + count >= wakeAtEchoes) {
      wakeAtEchoes = Long.MAX_VALUE;
      LockSupport.unpark(sender);
    }
    return false;
  }

  void drive(Echo.Client client) {
    switch (work.style()) {
      case INLINE, TURNS, POLLED -> {}
      case CALLS -> startCallers(client);
      case THREADS -> startSender(client::send);
      case REQUESTS -> {
        Runnable done = () -> onEchoes(1);
        startSender(
            () -> {
              var _ = client.request(done);
            });
      }
      case PACED -> {
        firstDueNanos = System.nanoTime() + 10_000_000;
        client.schedule(() -> pace(client), 0);
      }
    }
  }

  @Override
  public void close() throws IOException {
    stopped = true;
    for (Thread thread : sender == null ? callers : List.of(sender)) {
      LockSupport.unpark(thread);
      try {
        thread.join();
      } catch (InterruptedException e) {
        throw new InterruptedIOException();
      }
    }
  }

  private void startCallers(Echo.Client client) {
    LongAdder calls = new LongAdder();
    countWith(calls::sum);
    for (int i = 0; i < work.window(); i++) {
      Callable<?> caller = client.newCaller(i % work.connections());
      callers.add(
          Thread.startVirtualThread(
              () -> {
                try {
                  for (; !stopped; calls.increment()) {
                    caller.call();
                  }
                } catch (Exception e) {
                  throw new IllegalStateException(e);
                }
              }));
    }
  }

  /**
   * The sender sleeps when it has the most messages in flight that the work allows, until half of
   * them have been echoed.
   */
  private void startSender(Runnable send) {
    Thread thread =
        new Thread(
            () -> {
              for (long sent = 0; !stopped; sent++) {
                if (sent - echoes.get() >= work.window()) {
                  long wanted = sent - work.window() / 2;
                  wakeAtEchoes = wanted;
                  while (echoes.get() < wanted && !stopped) {
                    LockSupport.parkNanos(1_000_000);
                  }
                }
                send.run();
              }
            },
            "application");
    sender = thread;
    thread.start();
  }

  private void pace(Echo.Client client) {
    for (long now = System.nanoTime(); firstDueNanos + paced * PACE_NANOS - now <= 0; paced++) {
      client.send();
    }
    if (!stopped) {
      client.schedule(() -> pace(client), firstDueNanos + paced * PACE_NANOS - System.nanoTime());
    }
  }
}
