package org.cuttle.internal.worker;

import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** A worker with no drivers, which lends its loop whenever it can. */
@Timeout(60)
class LoopLenderTest implements LendingPolicy, Worker.FailureHandler {
  private volatile Long frozenNanos;
  private final Worker worker =
      new Worker(
          () -> requireNonNullElse(frozenNanos, System.nanoTime()),
          new Ring<Runnable>(2, () -> () -> {}),
          new Sleep());
  private final BlockingQueue<Throwable> failures = new LinkedBlockingQueue<>();
  private final CountDownLatch recalled = new CountDownLatch(1);
  private Thread owner;
  private int steps;

  @AfterEach
  void itStopsWhoeverHasTheLoop() throws InterruptedException {
    worker.newSignal(worker::stop).raise();
    owner.join();
    assertThat(failures).isEmpty();
  }

  @Test
  void borrowersAreReplacedAndNoTwoThreadsAreEverInTheLoop() throws Exception {
    start(Thread.ofVirtual().factory());
    Set<Thread> seen = ConcurrentHashMap.newKeySet();
    AtomicInteger inside = new AtomicInteger();
    int asked = 0;
    for (; seen.size() < 20; asked++) {
      seen.add(
          inAPass(
              () -> {
                assertThat(inside.incrementAndGet()).isEqualTo(1);
                assertThat(worker.isCurrent()).isTrue();
                assertThat(Worker.isWorkerThread()).isTrue();
                LockSupport.parkNanos(1); // Another borrower may get the carrier meanwhile.
                steps++;
                inside.decrementAndGet();
                return Thread.currentThread();
              }));
    }
    assertThat(inAPass(() -> steps)).isEqualTo(asked);
  }

  @Test
  void theOwnerRunsCallbacksTasksAndTimers() throws Exception {
    start(Thread.ofVirtual().factory());
    assertThat(inALentPass(() -> worker.ask(this::threadOfTheLoop))).isSameAs(owner);
    CompletableFuture<Thread> task = new CompletableFuture<>();
    inALentPass(() -> worker.post(() -> task.complete(threadOfTheLoop())));
    assertThat(task.get()).isSameAs(owner);
    CompletableFuture<Thread> timer = new CompletableFuture<>();
    inALentPass(
        () -> {
          worker.newTimer(() -> timer.complete(threadOfTheLoop())).fireAt(worker.nowNanos());
          return true;
        });
    assertThat(timer.get()).isSameAs(owner);
  }

  @Test
  void aPassEndsThoughItsCallbackStartsThreadsThatTakeEveryCarrier() throws Exception {
    start(Thread.ofVirtual().factory());
    CompletableFuture<Void> passEnded = new CompletableFuture<>();
    Runnable spin =
        () -> {
          while (!passEnded.isDone()) {
            Thread.onSpinWait();
          }
        };
    try {
      inALentPass(
          () -> {
            frozenNanos = System.nanoTime(); // So no callback counts as slow.
            for (int i = 0; i < 4 * Runtime.getRuntime().availableProcessors(); i++) {
              worker.callBack(() -> Thread.startVirtualThread(spin));
            }
            frozenNanos = null;
            return true;
          });
      assertThat(inAPass(() -> true)).isTrue();
    } finally {
      passEnded.complete(null);
    }
  }

  @Test
  void aCallbackMayWaitForEveryCarrier() throws Exception {
    start(Thread.ofVirtual().factory());
    CountDownLatch mounted = new CountDownLatch(Runtime.getRuntime().availableProcessors());
    Runnable meet =
        () -> {
          mounted.countDown();
          while (mounted.getCount() > 0) {
            Thread.onSpinWait();
          }
        };
    Supplier<Boolean> callback =
        () ->
            Stream.generate(() -> CompletableFuture.runAsync(meet, Thread::startVirtualThread))
                .limit(mounted.getCount())
                .toList()
                .stream()
                .allMatch(each -> each.join() == null);
    assertThat(inALentPass(() -> worker.ask(callback))).isTrue();
  }

  /**
   * One that went on yielding would keep its carrier from the threads that a callback waits for.
   */
  @Test
  void aBorrowerThatIsWaitingForItsTurnEndsWhenACallbackStarts() throws Exception {
    AtomicReference<Thread> newest = new AtomicReference<>();
    start(borrow -> newest.updateAndGet(_ -> Thread.ofVirtual().unstarted(borrow)));
    Callable<Boolean> step =
        () -> {
          while (newest.get() == Thread.currentThread()) {
            LockSupport.parkNanos(100_000);
          }
          FutureTask<Boolean> ended =
              new FutureTask<>(() -> newest.get().join(Duration.ofSeconds(20)));
          worker.callBack(ended);
          return ended.get();
        };
    assertThat(inALentPass(step)).isTrue();
  }

  @Test
  void whatACallbackThrowsInALentPassIsAFailureOfThatPass() throws Exception {
    start(Thread.ofVirtual().factory());
    Error thrown = new Error("on purpose");
    inALentPass(
        () -> {
          Runnable throwing =
              () -> {
                throw thrown;
              };
          worker.newFlush(() -> worker.callBack(throwing)).request();
          return true;
        });
    assertThat(failures.poll(30, SECONDS)).isSameAs(thrown);
    assertThat(inALentPass(() -> true)).isTrue();
  }

  @Test
  void aBorrowerWithNoCarrierLosesTheLoopAndNoMoreQueueUpBehindIt() throws Exception {
    CompletableFuture<Void> carrier = new CompletableFuture<>();
    AtomicInteger made = new AtomicInteger();
    start(
        borrow -> {
          made.incrementAndGet();
          return Thread.ofVirtual()
              .unstarted(
                  () -> {
                    carrier.join();
                    borrow.run();
                  });
        });
    recalled.await();
    for (int pass = 0; pass < 100; pass++) {
      assertThat(inAPass(Thread::currentThread)).isSameAs(owner);
    }
    assertThat(made).hasValue(1);
    carrier.complete(null);
    assertThat(inALentPass(() -> true)).isTrue();
  }

  @Test
  void theOwnerKeepsTheLoopIfNoBorrowerCanBeMade() throws Exception {
    start(
        _ -> {
          throw new OutOfMemoryError("on purpose");
        });
    recalled.await();
    assertThat(inAPass(Thread::currentThread)).isSameAs(owner);
  }

  private void start(ThreadFactory borrowers) {
    owner =
        Thread.ofPlatform()
            .start(
                () -> {
                  worker.lendBy(this, borrowers, Thread::onSpinWait);
                  worker.run(SpinThenSleep.withoutSpinning(worker), this);
                });
  }

  private Thread threadOfTheLoop() {
    return worker.isCurrent() ? Thread.currentThread() : null;
  }

  private <T> T inAPass(Callable<T> step) throws Exception {
    FutureTask<T> result = new FutureTask<>(step);
    worker.newSignal(result).raise();
    return result.get();
  }

  private <T> T inALentPass(Callable<T> step) throws Exception {
    T result = null;
    while (result == null) {
      result = inAPass(() -> worker.isLent() ? step.call() : null);
    }
    return result;
  }

  @Override
  public boolean begins(long nowNanos, long handOvers, long callbacks) {
    return true;
  }

  @Override
  public boolean goesOn(long nowNanos, int work, long handOvers, long callbacks) {
    return true;
  }

  @Override
  public void onRecalled(long nowNanos) {
    recalled.countDown();
  }

  @Override
  public void onFailure(Throwable thrown) {
    failures.add(thrown);
  }

  @Override
  public void onGivingUp(Throwable thrown) {
    failures.add(thrown);
  }
}
