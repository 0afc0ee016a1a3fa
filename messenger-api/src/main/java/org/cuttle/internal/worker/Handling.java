package org.cuttle.internal.worker;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;

/**
 * Records which of the application's callbacks a thread is in, so that a request which the callback
 * sends gets the right <i>depth</i>. A request that is sent from outside any callback has depth 0,
 * and one that is sent on behalf of a message is one deeper than that message. The object also
 * knows whether the thread holds a connection's {@link Turn}.
 *
 * <p>A worker has one such object for its whole life, and so has each task on a dispatch executor.
 * Only the thread that it belongs to changes it.
 */
public class Handling {
  /** The request that is being handled. */
  public interface Request {
    /** A cancel does not count. A handler that is cancelled may go on to wait for its calls. */
    boolean isAnswered();
  }

  /**
   * The right to be in one of a connection's callbacks, on a connection whose callbacks must not
   * overlap. A handler gives the turn up while it waits for a peer, and takes it back afterwards.
   */
  public interface Turn {
    /** Lets requests that are deeper than this handler's message be dispatched. */
    void stepAside();

    void stepBack();
  }

  /** From this depth on, a handler that has answered starts its calls at depth 0 again. */
  private static final int RESTART_DEPTH = 4;

  /** Flag, in {@link #state}: the thread is in the handler of {@link #request}. */
  private static final int IN_REQUEST = 1 << 8;

  private static final ScopedValue<Handling> CURRENT = ScopedValue.newInstance();

  /** Stands for a thread that is in no callback. */
  private static final Handling NONE = new Handling();

  /** The depth of the calls that it makes, and a flag. */
  private int state;

  private @Nullable Request request;
  private @Nullable Turn turn;

  /** Threads that a handler forks in a structured scope see this object too, but have no turn. */
  private @Nullable Thread turnHolder;

  /** How many waits it is in. One can lie inside another. */
  private int waits;

  /** Returns the calling thread's, unless that is a worker which the application polls. */
  public static Handling current() {
    return CURRENT.orElse(NONE);
  }

  /** Returns the depth of a call that is made on behalf of a message. */
  public static int depthBelow(int depth, boolean isAnswered) {
    return isAnswered && depth >= RESTART_DEPTH ? 0 : depth + 1;
  }

  /** Runs {@code work} on this thread, with this object as its {@link #current}. */
  public final void runWith(Runnable work) {
    ScopedValue.where(CURRENT, this).run(work);
  }

  public final boolean isNone() {
    return this == NONE;
  }

  /** Returns the depth of a call that is made now. */
  public final int depth() {
    int depth = state & ~IN_REQUEST;
    return state == depth ? depth : depthBelow(depth - 1, requireNonNull(request).isAnswered());
  }

  /** A callback begins, whose calls have that depth. Returns what to give to {@link #leave}. */
  public final int enter(int depth) {
    int before = state;
    state = isNone() ? 0 : depth;
    return before;
  }

  /** As {@link #enter}, for the handler of a request of that depth. */
  public final int enter(int depth, Request handled) {
    if (request != handled) {
      request = handled; // It seldom changes, and storing it costs a GC barrier.
    }
    return enter((depth + 1) | IN_REQUEST);
  }

  public final void leave(int before) {
    state = before;
  }

  /** Says that the calling thread has a turn, until its task ends. */
  public final void setTurn(Turn held) {
    turn = held;
    turnHolder = Thread.currentThread();
  }

  /** The calling thread is about to wait for a peer. {@link #afterWait} must follow. */
  public static void beforeWait() {
    Handling current = current();
    if (current.turnHolder == Thread.currentThread() && current.waits++ == 0) {
      requireNonNull(current.turn).stepAside();
    }
  }

  public static void afterWait() {
    Handling current = current();
    if (current.turnHolder == Thread.currentThread() && --current.waits == 0) {
      requireNonNull(current.turn).stepBack();
    }
  }
}
