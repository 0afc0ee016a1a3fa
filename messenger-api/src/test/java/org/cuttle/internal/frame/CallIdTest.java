package org.cuttle.internal.frame;

import static org.assertj.core.api.Assertions.assertThat;

import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.LongRange;

class CallIdTest {
  @Property(seed = "1")
  void aTimeComesBackNearlyWholeAndLeavesTheRestAlone(
      @ForAll long id, @ForAll @LongRange(min = 1024, max = CallId.UNLIMITED_NANOS) long nanos) {
    long stamped = CallId.withNanos(id, nanos);
    assertThat(CallId.nanosOf(stamped)).isBetween(nanos - nanos / 10_000 - 1024, nanos);
    assertThat(CallId.numberOf(stamped)).isEqualTo(CallId.numberOf(id));
    assertThat(stamped & CallId.OPENS_STREAM).isEqualTo(id & CallId.OPENS_STREAM);
  }

  @Property(seed = "1")
  void aCallerMaySetNoLimit(@ForAll long id) {
    assertThat(CallId.nanosOf(CallId.withNanos(id, Long.MAX_VALUE)))
        .isEqualTo(CallId.UNLIMITED_NANOS);
  }
}
