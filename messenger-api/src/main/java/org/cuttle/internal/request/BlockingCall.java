package org.cuttle.internal.request;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import java.util.concurrent.locks.LockSupport;
import org.cuttle.Message;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Watchdog;
import org.cuttle.internal.worker.Handling;
import org.jspecify.annotations.Nullable;

/**
 * A call whose caller blocks until there is an outcome. The caller's thread watches the deadline
 * itself, since a callback may be holding the worker up. The thread that makes this object must be
 * the one that calls {@link #await}, and the connection's worker delivers the outcome.
 */
public final class BlockingCall extends PendingCall {
  /** The outcome of a call whose thread has stopped waiting. */
  private static final Object GIVEN_UP = new Object();

  private static final AtomicReferenceFieldUpdater<BlockingCall, @Nullable Object> OUTCOME =
      AtomicReferenceFieldUpdater.newUpdater(BlockingCall.class, Object.class, "outcome");

  private final Thread thread = Thread.currentThread();

  /**
   * The wait that the {@link Watchdog} ends. Only a virtual thread with a time-out of several ticks
   * has one. Any other thread parks with a time-out from the start.
   */
  private final Watchdog.@Nullable Wait wait;

  /** The reply, an exception or GIVEN_UP. The first to be set stays. */
  private volatile @Nullable Object outcome;

  public BlockingCall(long timeoutNanos) {
    super(true);
    this.wait =
        thread.isVirtual() && timeoutNanos > 4 * Watchdog.TICK_NANOS ? new Watchdog.Wait() : null;
    awaitBy(thread);
  }

  /** Waits for the reply. An interrupt or a time-out cancels the call. */
  public RetainedMessage await(MessengerContext messenger)
      throws IOException, TimeoutException, InterruptedException {
    Handling.beforeWait();
    try {
      park(messenger);
    } catch (InterruptedException e) {
      if (trySettle(GIVEN_UP)) {
        var _ = tryWithdraw();
        abandon();
      } else if (outcome instanceof RetainedMessage unwanted) {
        unwanted.close();
      }
      throw e;
    } finally {
      Handling.afterWait();
    }
    if (outcome instanceof RetainedMessage reply) {
      return reply;
    }
    if (outcome instanceof TimeoutException late) {
      throw late;
    }
    throw (IOException) requireNonNull(outcome);
  }

  @Override
  public void onReply(Message reply) {
    RetainedMessage kept = reply.retain();
    forget();
    uncount();
    if (trySettle(kept)) {
      wake();
    } else {
      kept.close();
    }
  }

  @Override
  protected void onFailure(Exception cause) {
    uncount();
    if (trySettle(cause)) {
      countFailure(cause);
      wake();
    }
  }

  /** Returns once there is an outcome. */
  private void park(MessengerContext messenger) throws InterruptedException, TimeoutException {
    if (wait != null && deadlineNanos - messenger.clock().nanoTime() > 4 * Watchdog.TICK_NANOS) {
      messenger.watchdog().await(wait);
    } else if (wait != null) {
      wait.end();
    }
    while (outcome == null) {
      long leftNanos = deadlineNanos - messenger.clock().nanoTime();
      if (Thread.interrupted()) {
        throw new InterruptedException();
      } else if (leftNanos > 0) {
        LockSupport.parkNanos(this, leftNanos);
      } else if (trySettle(GIVEN_UP)) {
        TimeoutException late = currentOwner().timeoutOf(this);
        countFailure(late);
        abandon();
        throw late;
      }
    }
  }

  private boolean trySettle(Object result) {
    return OUTCOME.compareAndSet(this, null, result);
  }

  private void wake() {
    if (wait == null || wait.isOver()) {
      LockSupport.unpark(thread);
    } else {
      owner().ofWorker.wakeAfterPass(wait);
    }
  }
}
