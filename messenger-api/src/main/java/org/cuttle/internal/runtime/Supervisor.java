package org.cuttle.internal.runtime;

import static java.util.Objects.requireNonNull;

import org.cuttle.internal.worker.Signal;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * Runs the engine's steps for one connection, and confines a failure to that connection. Whatever
 * throws may have left its state half changed, so no later step runs, and the next review resets
 * it.
 *
 * <p>A <i>review</i> is a pass of the connection's state machine. The parts of a connection never
 * call that machine. They change their own state and request a review, which then looks at them.
 *
 * <p>Only the connection's worker may call it, except where a method says otherwise.
 */
public final class Supervisor {
  /** The state machine. */
  public interface Subject {
    void review();

    /** Refuses further messages. Any thread may call it. */
    void stopSending();

    /** Stops all traffic at once. The next review does the rest. */
    void halt();
  }

  private final Worker worker;
  private final EngineFailures failures;
  private final Signal review;
  private @Nullable Subject subject;
  private @Nullable Throwable failure;

  /** A failure on another thread, which the worker has yet to act on. */
  private volatile @Nullable Throwable reported;

  public Supervisor(Worker worker, EngineFailures failures) {
    this.worker = worker;
    this.failures = failures;
    this.review = worker.newSignal(() -> subject().review());
  }

  /** Called once, before the connection is used. */
  public void supervise(Subject subject) {
    this.subject = subject;
  }

  /** Any thread may call it. */
  public void requestReview() {
    review.raise();
  }

  public boolean hasFailed() {
    return failure != null;
  }

  /** Returns the first failure, if there has been one on any thread. */
  public @Nullable Throwable pollFailure() {
    Throwable thrown = reported;
    if (thrown != null && failure == null) {
      abort(thrown);
    }
    return failure;
  }

  /** Runs a step, unless an earlier one has failed. */
  public void run(Runnable step) {
    assert worker.isCurrent();
    try {
      if (failure == null) {
        step.run();
      }
    } catch (Throwable e) {
      onFailure(e);
    }
  }

  /** Has the worker {@link #run} a step. Any thread may call it. */
  public void post(Runnable step) {
    worker.post(() -> run(step));
  }

  public Timer newTimer(Runnable step) {
    return worker.newTimer(() -> run(step));
  }

  /** Stops the connection, and reports why. */
  public void onFailure(Throwable thrown) {
    abort(thrown);
    failures.report(thrown);
  }

  /** As {@link #onFailure}, but any thread may call it. */
  public void onFailureElsewhere(Throwable thrown) {
    reported = thrown;
    subject().stopSending();
    requestReview();
    failures.report(thrown);
  }

  /** Stops the connection, for a failure that the caller reports. */
  public void abort(Throwable thrown) {
    failure = failure == null ? thrown : failure;
    subject().halt();
  }

  private Subject subject() {
    return requireNonNull(subject);
  }
}
