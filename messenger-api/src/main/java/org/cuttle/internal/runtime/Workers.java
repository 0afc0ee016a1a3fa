package org.cuttle.internal.runtime;

import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.internal.worker.Handling;
import org.cuttle.internal.worker.Worker;

/**
 * A messenger's workers as a whole. It chooses the worker for each new connection or group, tells
 * whether the calling thread is a worker, and records whether the messenger is draining or closing.
 * Any thread may call it.
 */
public final class Workers {
  private final String name;
  private final List<Worker> all;
  private final AtomicInteger next = new AtomicInteger();
  private volatile boolean draining;
  private volatile boolean closing;

  public Workers(String name, List<Worker> all) {
    this.name = name;
    this.all = all;
  }

  /** Returns the index of the first of {@code count} workers, which are chosen round robin. */
  public int next(int count) {
    return Math.floorMod(next.getAndAdd(count), all.size());
  }

  /** Returns whether the caller is on any of the workers. */
  public boolean isCurrent() {
    for (int i = 0; i < all.size(); i++) {
      if (all.get(i).isCurrent()) {
        return true;
      }
    }
    return false;
  }

  /** Returns whether the caller is a worker, of this messenger or of another. */
  public boolean isAnyCurrent() {
    return isCurrent() || Worker.isWorkerThread();
  }

  /** Returns what the calling thread is handling, for this messenger or for another. */
  public Handling handling() {
    Handling bound = Handling.current();
    for (int i = 0; bound.isNone() && i < all.size(); i++) {
      if (all.get(i).isCurrent()) {
        return all.get(i).handling();
      }
    }
    return bound;
  }

  public void checkMayBlock() {
    if (isCurrent()) {
      throw new IllegalStateException(
          "A worker must not block. Use the form that does not wait, or dispatch on an executor.");
    }
  }

  public void checkOpen() {
    if (closing) {
      throw new IllegalStateException("The messenger '" + name + "' is closed");
    }
  }

  public boolean isDraining() {
    return draining;
  }

  /** Returns false if that was done before. */
  public synchronized boolean markDraining() {
    boolean was = draining;
    draining = true;
    return !was;
  }

  public boolean isClosing() {
    return closing;
  }

  public void markClosing() {
    closing = true;
  }
}
