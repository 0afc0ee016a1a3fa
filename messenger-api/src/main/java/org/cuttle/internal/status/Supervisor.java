package org.cuttle.internal.status;

import static java.util.Objects.requireNonNull;

import org.cuttle.internal.runtime.EngineFailures;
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
 * call that machine. They change their own state and request a review, which then looks at them. So
 * while no review is due, nothing unusual has happened to the connection since the last one.
 *
 * <p>A <i>scan</i> visits everything of the connection's that has a deadline: its calls in both
 * directions, and its queued messages. One timer serves them all.
 *
 * <p>Only the connection's worker may call it, except where a method says otherwise.
 */
public final class Supervisor {
  /** The state machine. */
  public interface Subject {
    void review();

    /** Returns how many things {@link #expire} would visit. */
    int deadlineCount();

    /** Ends whatever is past its deadline, and returns the earliest deadline that is left. */
    long expire(long nowNanos);

    /** Refuses further messages. Any thread may call it. */
    void stopSending();

    /** Stops all traffic at once. The next review does the rest. */
    void halt();
  }

  /** Scans are this far apart at least, and further for each thing that they visit. */
  private static final long MIN_SCAN_GAP_NANOS = 1_000_000;

  private static final long SCAN_GAP_NANOS_EACH = 250;

  private final Worker worker;
  private final EngineFailures failures;
  private final Signal review;
  private final Timer scan;
  private long nextScanNanos;
  private @Nullable Subject subject;
  private @Nullable Throwable failure;

  /** A failure on another thread, which the worker has yet to act on. */
  private volatile @Nullable Throwable reported;

  public Supervisor(Worker worker, EngineFailures failures) {
    this.worker = worker;
    this.failures = failures;
    this.review = worker.newSignal(() -> subject().review());
    this.scan = newTimer(this::scan);
  }

  /** Called once, before the connection is used. */
  public void supervise(Subject subject) {
    this.subject = subject;
  }

  /** Any thread may call it. */
  public void requestReview() {
    review.raise();
  }

  public boolean isReviewDue() {
    return review.isRaised();
  }

  /** Has a scan made at that time, or soon after. */
  public void scanBy(long deadlineNanos) {
    scan.fireBy(Math.max(deadlineNanos, nextScanNanos));
  }

  /** Scans now. */
  public void scan() {
    nextScanNanos =
        worker.nowNanos() + MIN_SCAN_GAP_NANOS + subject().deadlineCount() * SCAN_GAP_NANOS_EACH;
    scanBy(subject().expire(worker.nowNanos()));
    requestReview();
  }

  /** Stops the scans for good, since their timer would keep an ended connection reachable. */
  public void stopScanning() {
    nextScanNanos = Timer.NEVER;
    scan.cancel();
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

  /**
   * Stops the connection, for a failure that the caller reports. It never throws, since the caller
   * may still have a message whose fate it must report.
   */
  public void abort(Throwable thrown) {
    failure = failure == null ? thrown : failure;
    try {
      subject().halt();
    } catch (Throwable e) {
      // Closing a link can fail for want of heap. The review was requested first, and tries again.
    }
  }

  public Subject subject() {
    return requireNonNull(subject);
  }
}
