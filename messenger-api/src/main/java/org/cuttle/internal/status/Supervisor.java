package org.cuttle.internal.status;

import static java.util.Objects.requireNonNull;

import org.cuttle.internal.runtime.EngineFailures;
import org.cuttle.internal.worker.Signal;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * Runs the engine's steps for one connection, and confines a failure to that connection. A step
 * that throws may have left the connection's state half changed, so no later step runs, and the
 * next review resets the connection.
 *
 * <p>A <i>review</i> is a pass in which the connection's state machine looks at the state of all
 * the connection's parts, and acts on what has changed. The message path calls the state machine
 * directly for three things: a failed link, a GOODBYE, and each write during a close. For anything
 * else, a part of the connection changes its own state and requests a review. So while no review is
 * due, nothing unusual has happened to the connection since the last one.
 *
 * <p>A <i>scan</i> visits everything of the connection's that has a deadline: its calls in both
 * directions, and its queued messages. One timer serves them all.
 *
 * <p>Only the connection's worker may call it, except where a method says otherwise.
 */
public final class Supervisor {
  /** The connection's state machine, as the supervisor sees it. */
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

  /**
   * The least time between two scans. {@link #SCAN_GAP_NANOS_EACH} is added for each thing that a
   * scan visits.
   */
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

  /**
   * Schedules a scan for {@code deadlineNanos}, or for soon after if that is too close to the last
   * scan.
   */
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
      // Closing a link can fail for want of heap. The halt has requested a review before that step,
      // and the review closes the link again.
    }
  }

  public Subject subject() {
    return requireNonNull(subject);
  }
}
