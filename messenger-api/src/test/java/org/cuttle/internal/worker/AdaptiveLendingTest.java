package org.cuttle.internal.worker;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Plays the worker, on a clock of its own. */
class AdaptiveLendingTest {
  private AdaptiveLending policy = new AdaptiveLending(2, () -> 2);
  private long nowNanos = -5_000_000_000L;
  private long handOvers;
  private long callbacks;

  @ParameterizedTest
  @CsvSource({
    "1,1,true",
    "1,2,true",
    "1,3,false",
    "2,1,false",
    "2,2,true",
    "2,3,false",
    "8,8,true"
  })
  void itLendsOnlyWhereTheWorkersJustFillTheProcessors(int processors, int workers, boolean lends) {
    policy = new AdaptiveLending(processors, () -> workers);
    assertThat(beginsAfter(16)).isEqualTo(lends);
  }

  @Test
  void itLendsOnlyAfterAPassThatWokeSeveralThreads() {
    for (int pass = 0; pass < 10; pass++) {
      assertThat(beginsAfter(1)).isFalse();
    }
    assertThat(beginsAfter(2)).isTrue();
    assertThat(goesOn(1, 16)).isTrue();
    assertThat(beginsAfter(0)).isFalse();
  }

  @Test
  void anIdleLoanEndsAndSoonerOnTheOnlyProcessor() {
    assertThat(emptyPassesOfALoan()).isEqualTo(AdaptiveLending.EMPTY_PASSES);
    policy = new AdaptiveLending(1, () -> 1);
    assertThat(emptyPassesOfALoan()).isEqualTo(AdaptiveLending.EMPTY_PASSES_ON_ONE_PROCESSOR);
  }

  @Test
  void aBusyLoanLastsOnlyWhileVirtualThreadsGetWork() {
    assertThat(beginsAfter(2)).isTrue();
    for (int pass = 0; pass < 100; pass++) {
      nowNanos += AdaptiveLending.QUIET_NANOS;
      assertThat(goesOn(1, 1)).isTrue();
    }
    nowNanos += AdaptiveLending.QUIET_NANOS;
    assertThat(goesOn(1, 0)).isFalse();
  }

  @Test
  void aCallbackEndsALoanAndOnlyManyStopTheNext() {
    assertThat(beginsAfter(2)).isTrue();
    callbacks++;
    assertThat(goesOn(1, 1)).isFalse();
    assertThat(beginsAfter(2)).isTrue();
    callbacks += 1_000_000;
    assertThat(beginsAfter(2)).isFalse();
    nowNanos += AdaptiveLending.MAX_PAUSE_NANOS;
    assertThat(beginsAfter(2)).isTrue();
  }

  @Test
  void loansThatAreAlwaysRecalledTakeUnderATwentiethOfTheTime() {
    int recalls = 0;
    for (int millis = 0; millis < 10_000; millis++, nowNanos += 1_000_000) {
      if (beginsAfter(16)) {
        policy.onRecalled(nowNanos);
        recalls++;
      }
    }
    assertThat(recalls).isBetween(100, 500);
  }

  private int emptyPassesOfALoan() {
    assertThat(beginsAfter(2)).isTrue();
    int passes = 1;
    while (goesOn(0, 0)) {
      passes++;
    }
    return passes;
  }

  private boolean beginsAfter(int handedOver) {
    handOvers += handedOver;
    return policy.begins(nowNanos, handOvers, callbacks);
  }

  private boolean goesOn(int work, int handedOver) {
    handOvers += handedOver;
    return policy.goesOn(nowNanos, work, handOvers, callbacks);
  }
}
