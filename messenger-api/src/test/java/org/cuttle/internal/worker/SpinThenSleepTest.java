package org.cuttle.internal.worker;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

/** Plays the worker, on a clock of its own. */
class SpinThenSleepTest implements SpinThenSleep.Loop {
  private static final long SPIN_NANOS = 250_000;

  private long nowNanos = 1_000_000_000;
  private boolean slept;
  private boolean yielded;

  @Test
  void itPollsForItsSpinAfterWorkAndThenSleeps() {
    assertThat(pollTime(new SpinThenSleep(this, SPIN_NANOS, 4), 1000)).isEqualTo(SPIN_NANOS);
  }

  @Test
  void itNeverPollsOnTheOnlyProcessorUnlessItWasGivenALongSpin() {
    assertThat(pollTime(new SpinThenSleep(this, SPIN_NANOS, 1), 1000)).isZero();
    assertThat(pollTime(new SpinThenSleep(this, 5_000_000, 1), 100_000)).isEqualTo(5_000_000);
  }

  @Test
  void itStopsPollingWhileItKeepsLosingItsProcessorAndStartsAgainAfterwards() {
    SpinThenSleep idle = new SpinThenSleep(this, SPIN_NANOS, 4);
    long start = nowNanos;
    long polled = 0;
    while (nowNanos - start < 2_000_000_000) {
      polled += pollTime(idle, 50_000);
    }
    assertThat(polled).isLessThan((nowNanos - start) / 10);
    nowNanos += SpinThenSleep.MAX_PAUSE_NANOS;
    for (int i = 0; i < 100; i++) {
      assertThat(pollTime(idle, 1000)).isEqualTo(SPIN_NANOS);
    }
  }

  @Test
  void itYieldsAtOnceOnlyWhileAnotherThreadTakesShortTurnsOnItsProcessor() {
    SpinThenSleep idle = new SpinThenSleep(this, SPIN_NANOS, 4);
    assertThat(timeToYield(idle, 8000)).isEqualTo(SpinThenSleep.YIELD_AFTER_NANOS);
    assertThat(timeToYield(idle, 8000)).isZero();
    assertThat(timeToYield(idle, 500)).isZero();
    assertThat(timeToYield(idle, 1_000_000)).isEqualTo(SpinThenSleep.YIELD_AFTER_NANOS);
    assertThat(timeToYield(idle, 500)).isEqualTo(SpinThenSleep.YIELD_AFTER_NANOS);
  }

  @Test
  void itGoesOnPollingBesideAPeerThatAnswersInItsTurn() {
    SpinThenSleep idle = new SpinThenSleep(this, SPIN_NANOS, 4);
    for (int turn = 1; turn <= 10_000; turn++) {
      timeToYield(idle, turn % 300 == 0 ? 200_000 : 15_000); // A rare gap is no reason to stop.
    }
    assertThat(slept).isFalse();
  }

  @Test
  void aPauseOutlastsItsCauseByLittle() {
    for (long causeNanos = 20_000_000; causeNanos < 500_000_000; causeNanos += 20_000_000) {
      SpinThenSleep idle = new SpinThenSleep(this, SPIN_NANOS, 4);
      long end = nowNanos + causeNanos;
      while (nowNanos < end) {
        pollTime(idle, 50_000);
      }
      while (pollTime(idle, 1000) == 0) {
        nowNanos += 100_000;
      }
      assertThat(nowNanos - end).isLessThan(causeNanos / 4);
    }
  }

  /** Returns how long it polls before it yields. The yield takes so long, and work follows it. */
  private long timeToYield(SpinThenSleep idle, long yieldNanos) {
    long start = nowNanos;
    yielded = false;
    for (idle.idle(0); !yielded && !slept; idle.idle(0)) {
      nowNanos += 1000;
    }
    long polled = nowNanos - start;
    nowNanos += yieldNanos;
    idle.idle(1);
    return polled;
  }

  /** Does some work, and returns how long it then polls, with empty passes of that length. */
  private long pollTime(SpinThenSleep idle, long passNanos) {
    idle.idle(1);
    long start = nowNanos += passNanos;
    for (slept = false; ; nowNanos += passNanos) {
      idle.idle(0);
      if (slept) {
        return nowNanos - start;
      }
    }
  }

  @Override
  public long nowNanos() {
    return nowNanos;
  }

  @Override
  public void trySleep() {
    slept = true;
  }

  @Override
  public void yieldThread() {
    yielded = true;
  }
}
