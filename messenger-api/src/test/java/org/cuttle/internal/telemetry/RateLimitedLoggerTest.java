package org.cuttle.internal.telemetry;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.System.Logger;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RateLimitedLoggerTest {
  /** The JDK's clock may start anywhere, below zero too. */
  @ParameterizedTest
  @ValueSource(longs = {0, Long.MIN_VALUE / 2, Long.MAX_VALUE / 2})
  void anHourOfFailuresMakesAFewHundredLines(long startNanos) {
    List<Object> lines = new ArrayList<>();
    Logger log =
        (Logger)
            java.lang.reflect.Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {Logger.class},
                (_, _, arguments) -> lines.add(arguments[1]));
    AtomicLong now = new AtomicLong(startNanos);
    RateLimitedLogger quiet = new RateLimitedLogger(log, now::get);
    for (; now.get() - startNanos < 3_600_000_000_000L; now.addAndGet(100_000_000)) {
      quiet.warn("again", null);
    }
    assertThat(lines).hasSizeBetween(360, 365).last().isEqualTo("again (99 such lines left out)");
  }

  @Test
  void aLoggerThatThrowsHarmsNothingElse() {
    AtomicInteger calls = new AtomicInteger();
    System.Logger broken =
        (System.Logger)
            java.lang.reflect.Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {System.Logger.class},
                (_, _, _) -> {
                  calls.incrementAndGet();
                  throw new NoClassDefFoundError();
                });
    RateLimitedLogger log = new RateLimitedLogger(broken, () -> 0);
    log.warn("one", null);
    log.warn("two", null);
    assertThat(calls).hasValue(2);
  }
}
