package org.cuttle;

import org.jspecify.annotations.Nullable;

/**
 * Keeps a failure of the engine's to the connection that it was working on. That connection's state
 * may be half changed, so no further step runs for it, and its next review resets it. Owned by its
 * worker, except where it says otherwise.
 */
final class FailureGuard {
  private final Engine engine;
  private final Outbox outbox;
  private final Lifecycle lifecycle;
  private @Nullable Throwable failure;

  /** A failure on another thread, which the worker has yet to act on. */
  private volatile @Nullable Throwable reported;

  FailureGuard(Engine engine, Outbox outbox, Lifecycle lifecycle) {
    this.engine = engine;
    this.outbox = outbox;
    this.lifecycle = lifecycle;
  }

  boolean hasFailed() {
    return failure != null;
  }

  /** Returns the first failure, if there has been one on any thread. */
  @Nullable Throwable poll() {
    Throwable thrown = reported;
    if (thrown != null && failure == null) {
      abort(thrown);
    }
    return failure;
  }

  /** Runs a step of the engine's for this connection, unless an earlier one has failed. */
  void run(Runnable step) {
    try {
      if (failure == null) {
        step.run();
      }
    } catch (Throwable e) {
      onFailure(e);
    }
  }

  /** Stops the connection, and reports why. */
  void onFailure(Throwable thrown) {
    abort(thrown);
    engine.onFailure(thrown);
  }

  /** As {@link #onFailure}. Any thread may call it. */
  void onFailureElsewhere(Throwable thrown) {
    reported = thrown;
    outbox.close();
    lifecycle.requestReview();
    engine.onFailure(thrown);
  }

  /** Stops the connection for a failure that the caller reports. */
  void abort(Throwable thrown) {
    if (failure == null) {
      failure = thrown;
    }
    lifecycle.halt();
  }
}
