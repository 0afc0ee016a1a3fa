package org.cuttle.internal.buffer;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;

class BargingLockTest {
  private static final Duration PATIENCE = Duration.ofSeconds(30);

  private final BargingLock lock = new BargingLock();

  @Test
  void aWorkerPassesAVirtualThreadThatWaitsForACarrier() throws InterruptedException {
    int carriers = Runtime.getRuntime().availableProcessors();
    AtomicInteger busy = new AtomicInteger();
    AtomicBoolean done = new AtomicBoolean();
    Thread first;
    Thread worker;
    try {
      lock.lock();
      try {
        first = Thread.ofVirtual().start(this::passThrough);
        spinUntil(() -> first.getState() == Thread.State.WAITING);
        for (int i = 0; i < carriers; i++) {
          Thread.startVirtualThread(
              () -> {
                busy.incrementAndGet();
                while (!done.get()) {
                  Thread.onSpinWait();
                }
              });
        }
        spinUntil(() -> busy.get() == carriers);
        worker = new WorkerThread("worker", true, this::passThrough);
        worker.start();
        spinUntil(() -> worker.getState() != Thread.State.RUNNABLE);
      } finally {
        lock.unlock();
      }
      assertThat(worker.join(PATIENCE)).isTrue();
      assertThat(first.isAlive()).isTrue();
    } finally {
      done.set(true);
    }
    assertThat(first.join(PATIENCE)).isTrue();
  }

  @Test
  void anApplicationsPlatformThreadSleepsInTheLineAndDoesNotPoll() throws InterruptedException {
    Thread sender;
    lock.lock();
    try {
      sender = Thread.ofPlatform().start(this::passThrough);
      spinUntil(() -> sender.getState() != Thread.State.RUNNABLE);
      assertThat(lock.hasQueuedThread(sender)).isTrue();
    } finally {
      lock.unlock();
    }
    assertThat(sender.join(PATIENCE)).isTrue();
  }

  @SuppressWarnings("LockNotBeforeTry")
  private void passThrough() {
    lock.lock();
    lock.unlock();
  }

  private static void spinUntil(BooleanSupplier condition) {
    for (long start = System.nanoTime(); !condition.getAsBoolean(); Thread.onSpinWait()) {
      assertThat(System.nanoTime() - start).isLessThan(PATIENCE.toNanos());
    }
  }
}
