package org.cuttle.internal.worker;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.agrona.LangUtil;
import org.agrona.concurrent.NanoClock;
import org.jspecify.annotations.Nullable;

/**
 * Lends a worker's loop to a virtual thread, the <i>borrower</i>. Where processors are few, a
 * worker and the carriers of its callers and handlers otherwise wake each other through the kernel
 * for every batch. The borrower takes turns with them on the carriers, which only takes a yield.
 *
 * <p>The worker's own thread, the <i>owner</i>, stands by. It runs the callbacks, which may rely on
 * their thread, and it takes the loop back from a borrower that has no carrier. That is possible
 * only between passes, so a borrower gives up its carrier within one only if it must.
 */
@SuppressWarnings("ThreadPriorityCheck") // Its yields only help speed. Nothing depends on them.
final class LoopLender {
  /**
   * A carrier serves one queue until that is empty, and a thread that yields goes back to the same
   * queue. So that the other queues are served too, the owner replaces the borrower this often.
   */
  private static final long TICK_NANOS = 500_000;

  /** The owner takes the loop back if a new borrower has had no carrier for this long. */
  private static final long RECALL_NANOS = 1_000_000;

  /**
   * A carrier with a borrower never sleeps, and the kernel may leave a thread that has just woken
   * waiting behind it for milliseconds. So the carrier gives way this often.
   */
  private static final long YIELD_NANOS = 100_000;

  /** A callback that takes longer may be waiting for a virtual thread that needs the carrier. */
  private static final long KEEP_CARRIER_NANOS = 100_000_000;

  private enum State {
    /** The owner has the loop. */
    OWNED,

    /** Between two passes of a loan. Either thread may take the loop. */
    OFFERED,

    /** A borrower is in a pass. */
    BORROWED,

    /** A borrower is in a pass, and waits for the owner to run a callback. */
    CALLING_BACK
  }

  private final Worker worker;
  private final LendingPolicy policy;
  private final NanoClock clock;
  private final ThreadFactory borrowers;
  private final Runnable yieldProcessor;
  private final Runnable borrow = this::borrow;
  private final Thread owner = Thread.currentThread();

  /** The newest. Each older one ends at its next turn. */
  private volatile @Nullable Thread borrower;

  private volatile boolean awaitsCarrier;

  /** Changing it publishes the whole worker, and the fields below, to the next thread. */
  private final AtomicReference<State> state = new AtomicReference<>(State.OWNED);

  private @Nullable Thread caller;
  private @Nullable Runnable callback;
  private @Nullable Throwable failure;

  /** Only the owner may make it. */
  LoopLender(
      Worker worker,
      LendingPolicy policy,
      NanoClock clock,
      ThreadFactory borrowers,
      Runnable yieldProcessor) {
    this.yieldProcessor = yieldProcessor;
    this.worker = worker;
    this.policy = policy;
    this.clock = clock;
    this.borrowers = borrowers;
  }

  boolean isBorrower() {
    return Thread.currentThread() != owner && worker.isCurrent();
  }

  /** For the owner, after each pass: makes a loan if that is worth it, and waits until it ends. */
  boolean tryLoan() {
    if (!policy.begins(worker.nowNanos(), worker.virtualHandOvers(), worker.callbacks())
        || awaitsCarrier
        || worker.needsOwner()) {
      return false;
    }
    state.set(State.OFFERED);
    standBy();
    borrower = null;
    worker.setThread(owner);
    rethrowFailure();
    return true;
  }

  /** For a borrower: has the owner run {@code call}, and waits for that. */
  void callOnOwner(Runnable call) {
    caller = Thread.currentThread();
    callback = call;
    state.set(State.CALLING_BACK);
    LockSupport.unpark(owner);
    long since = clock.nanoTime();
    while (state.get() == State.CALLING_BACK) {
      if (clock.nanoTime() - since >= KEEP_CARRIER_NANOS || !tryToYieldProcessor()) {
        Thread.interrupted();
        LockSupport.park();
      }
    }
    rethrowFailure();
  }

  private void standBy() {
    long startedNanos = clock.nanoTime() - TICK_NANOS;
    for (State seen; (seen = state.get()) != State.OWNED; ) {
      long now = clock.nanoTime();
      if (seen == State.CALLING_BACK) {
        runCallback();
      } else if (now - startedNanos >= TICK_NANOS && !awaitsCarrier && tryToStartBorrower()) {
        startedNanos = now;
      } else if (now - startedNanos >= RECALL_NANOS
          && state.compareAndSet(State.OFFERED, State.OWNED)) {
        policy.onRecalled(now);
      } else {
        Thread.interrupted(); // A stray interrupt would end every wait at once.
        LockSupport.parkNanos(TICK_NANOS);
      }
    }
  }

  private boolean tryToStartBorrower() {
    try {
      Thread next = borrowers.newThread(borrow);
      borrower = next;
      awaitsCarrier = true;
      next.start();
      return true;
    } catch (Throwable e) {
      awaitsCarrier = false;
      return false; // An earlier borrower may be in a pass, so the owner must go on standing by.
    }
  }

  private boolean tryToYieldProcessor() {
    try {
      yieldProcessor.run();
      return true;
    } catch (RuntimeException | OutOfMemoryError e) {
      return false;
    }
  }

  private void runCallback() {
    Thread waiting = requireNonNull(caller);
    worker.setThread(owner);
    try {
      requireNonNull(callback).run();
    } catch (Throwable e) {
      failure = e;
    }
    Thread.interrupted();
    caller = null;
    callback = null;
    worker.setThread(waiting);
    state.set(State.BORROWED);
    LockSupport.unpark(waiting);
  }

  private void borrow() {
    try {
      worker.markThread();
      awaitsCarrier = false;
      long yieldedNanos = clock.nanoTime();
      while (borrower == Thread.currentThread() && takeTurn()) {
        long now = clock.nanoTime();
        if (now - yieldedNanos >= YIELD_NANOS) {
          yieldedNanos = now;
          var _ = tryToYieldProcessor();
        }
        Thread.yield();
      }
    } catch (OutOfMemoryError betweenPasses) {
      // The owner replaces it, or takes the loop back.
    }
  }

  /** Runs a pass, unless another thread is in one. Returns false if this borrower is to end. */
  private boolean takeTurn() {
    if (!state.compareAndSet(State.OFFERED, State.BORROWED)) {
      // During a callback nobody replaces this thread, so it would keep its carrier from the other
      // queues. The callback may be waiting for a thread in one of them. A loan that outlives the
      // callback gets a new borrower at the owner's next tick.
      return state.get() != State.CALLING_BACK;
    }
    worker.setThread(Thread.currentThread());
    try {
      int work = worker.doLentWork();

      if (policy.goesOn(worker.nowNanos(), work, worker.virtualHandOvers(), worker.callbacks())
          && !worker.needsOwner()) {
        state.set(State.OFFERED);
        return true;
      }
    } catch (Throwable e) {
      failure = e;
    }
    state.set(State.OWNED);
    LockSupport.unpark(owner);
    return false;
  }

  private void rethrowFailure() {
    Throwable thrown = failure;
    if (thrown != null) {
      failure = null;
      LangUtil.rethrowUnchecked(thrown);
    }
  }
}
