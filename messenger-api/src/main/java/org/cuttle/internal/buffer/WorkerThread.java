package org.cuttle.internal.buffer;

/**
 * The thread of a worker. It has a class of its own because {@link BargingLock} and {@link
 * FileRange} treat workers differently from the application's threads.
 */
public final class WorkerThread extends Thread {
  public WorkerThread(String name, boolean daemon, Runnable loop) {
    super(loop, name);
    setDaemon(daemon);
  }

  /** Returns whether the caller is a worker of any messenger. */
  static boolean isCurrent() {
    return currentThread() instanceof WorkerThread;
  }
}
