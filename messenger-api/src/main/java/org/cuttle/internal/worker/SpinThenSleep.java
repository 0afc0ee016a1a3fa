package org.cuttle.internal.worker;

import org.agrona.concurrent.IdleStrategy;

/**
 * How a worker waits by default. After it has had work, the worker polls for a while, because
 * waking a sleeping thread takes far longer than a round trip. Then it sleeps until a driver, a
 * timer or another thread wakes it. Only that worker may call it.
 *
 * <p>Polling pays only on a processor that no other thread wants. The worker can tell when it is
 * being preempted, or throttled by a container's quota, because long gaps then open between its
 * empty passes. If those gaps take up more than half of its polling time, the worker stops polling
 * for a while.
 */
public final class SpinThenSleep implements IdleStrategy {
  /** The worker that waits. */
  public interface Loop {
    /** Returns the time at which the current pass began. */
    long nowNanos();

    /** Sleeps until there is work or a timer is due, unless there is some already. */
    void trySleep();

    @SuppressWarnings("ThreadPriorityCheck") // It only helps speed. Nothing depends on it.
    default void yieldThread() {
      Thread.yield();
    }
  }

  /**
   * Whoever asks for a longer spin than this has set a processor aside, and gets it whatever
   * happens.
   */
  static final long MAX_ADAPTIVE_NANOS = 1_000_000;

  /**
   * A polling worker yields after this long. The kernel tends to wake a thread on its waker's
   * processor, and polling there would delay it.
   */
  static final long YIELD_AFTER_NANOS = 20_000;

  /**
   * A yield that takes between these two times has let another thread run briefly on this
   * processor, such as a handler or a peer on the same host. While that keeps happening, the worker
   * yields after every empty pass, so that the other thread need not wait for it.
   */
  private static final long MIN_TURN_NANOS = 3_000;

  private static final long MAX_TURN_NANOS = 100_000;

  /** An empty pass takes a microsecond or less. One that took this long lost its processor. */
  private static final long GAP_NANOS = 10_000;

  /** How much polling time is judged at once. */
  static final long SAMPLE_NANOS = 4_000_000;

  /**
   * The pause in polling grows by a quarter while each sample is bad. So it outlasts whatever took
   * the processor by a small part of that one's time.
   */
  static final long MIN_PAUSE_NANOS = 2_000_000;

  static final long MAX_PAUSE_NANOS = 128_000_000;
  private static final long NEVER = -1;

  private final Loop loop;
  private final long spinNanos;
  private final boolean adapts;
  private long idleSinceNanos = NEVER;

  /** When the last pass began, if that was empty and the worker did not sleep after it. */
  private long polledAtNanos = NEVER;

  private boolean yielded;
  private boolean takesTurns;
  private long sampledNanos;
  private long lostNanos;
  private long pauseNanos;
  private long pausedUntilNanos;

  /**
   * Makes one that polls for up to {@code spinNanos}.
   *
   * @param processors how many the process may use. With only one, it never polls
   */
  public SpinThenSleep(Loop loop, long spinNanos, int processors) {
    this.loop = loop;
    this.adapts = spinNanos <= MAX_ADAPTIVE_NANOS;
    this.spinNanos = adapts && processors == 1 ? 0 : spinNanos;
  }

  /** Returns one that sleeps as soon as it is idle. */
  public static SpinThenSleep withoutSpinning(Loop loop) {
    return new SpinThenSleep(loop, 0, 1);
  }

  @Override
  public void idle(int work) {
    long now = loop.nowNanos();
    if (adapts && polledAtNanos != NEVER) {
      long passNanos = now - polledAtNanos;
      if (yielded) {
        takesTurns = passNanos > MIN_TURN_NANOS && passNanos < MAX_TURN_NANOS;
      }
      // If work came of the other thread's turn, that thread is a peer or a caller, and no
      // competitor. Keep spinning, so that the kernel moves one of the two threads to an idle
      // processor.
      boolean wasPeersTurn = takesTurns && work > 0;
      sample(passNanos, passNanos > GAP_NANOS && !wasPeersTurn, now);
    }
    polledAtNanos = NEVER;
    if (work > 0) {
      reset();
      return;
    }
    idleSinceNanos = idleSinceNanos == NEVER ? now : idleSinceNanos;
    if (now - idleSinceNanos >= spinNanos || now < pausedUntilNanos) {
      loop.trySleep();
      return;
    }
    polledAtNanos = now;
    yielded = takesTurns || now - idleSinceNanos >= YIELD_AFTER_NANOS;
    if (yielded) {
      loop.yieldThread();
    }
  }

  @Override
  public void idle() {
    idle(0);
  }

  @Override
  public void reset() {
    idleSinceNanos = NEVER;
  }

  private void sample(long passNanos, boolean lost, long now) {
    sampledNanos += passNanos;
    lostNanos += lost ? passNanos : 0;
    if (sampledNanos >= SAMPLE_NANOS) {
      pauseNanos =
          lostNanos > sampledNanos / 2
              ? Math.clamp(pauseNanos + pauseNanos / 4, MIN_PAUSE_NANOS, MAX_PAUSE_NANOS)
              : 0;
      pausedUntilNanos = now + pauseNanos;
      sampledNanos = 0;
      lostNanos = 0;
    }
  }
}
