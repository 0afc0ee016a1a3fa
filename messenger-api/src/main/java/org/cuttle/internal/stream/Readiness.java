package org.cuttle.internal.stream;

import static java.util.Objects.requireNonNull;

import org.cuttle.internal.worker.Handling;
import org.jspecify.annotations.Nullable;

/**
 * Tells the application that a stream has changed: it wakes the threads that wait, and calls the
 * listener. Any thread may call it.
 */
final class Readiness implements Runnable {
  private final StreamHost host;

  /** The depth of the calls that the listener makes. */
  private final int depth;

  private final Runnable callListener = this::callListener;
  private volatile long changes;
  private @Nullable Runnable listener;

  /** Whether the listener is due or running. Its calls never overlap. */
  private boolean calling;

  Readiness(StreamHost host, int depth) {
    this.depth = depth;
    this.host = host;
  }

  /** Notes a change. */
  @Override
  public void run() {
    synchronized (this) {
      changes++;
      notifyAll();
      if (listener == null || calling) {
        return;
      }
      calling = true;
    }
    host.callbacks().execute(callListener);
  }

  /**
   * Returns the number of changes so far. Read it before looking at the stream, and give it to
   * {@link #awaitChange}.
   */
  long changes() {
    return changes;
  }

  /**
   * Waits until the number of changes differs from {@code seen}. The end of the call is a change,
   * so the call's time-out bounds this wait.
   */
  void awaitChange(long seen) throws InterruptedException {
    if (host.standIn() != null) {
      host.standIn().run();
      return;
    }
    Handling.beforeWait();
    try {
      synchronized (this) {
        while (changes == seen) {
          wait();
        }
      }
    } finally {
      Handling.afterWait();
    }
  }

  void setListener(Runnable listener) {
    synchronized (this) {
      this.listener = listener;
    }
    run();
  }

  private void callListener() {
    long seen;
    Runnable current;
    synchronized (this) {
      seen = changes;
      current = requireNonNull(listener);
    }
    Handling handling = host.workers().handling();
    int before = handling.enter(depth);
    try {
      current.run();
    } finally {
      handling.leave(before);
      boolean again;
      synchronized (this) {
        again = changes != seen;
        calling = again;
      }
      if (again) {
        host.callbacks().execute(callListener);
      }
    }
  }
}
