package org.cuttle.internal.request;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.SplittableRandom;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

class RequestAgesTest {
  private int oldestGone;
  private final RequestAges ages = new RequestAges(_ -> oldestGone++);

  @Test
  void theOldestIsKnownInWhateverOrderRequestsComeAndGo() {
    SplittableRandom random = new SplittableRandom(1);
    TreeMap<Long, Integer> slots = new TreeMap<>();
    int expectedGone = 0;
    for (int step = 0; step < 20_000; step++) {
      long age = random.nextLong(step % 4000 < 2000 ? 300 : 3);
      if (slots.containsKey(age)) {
        expectedGone += age == slots.firstKey() ? 1 : 0;
        ages.remove(1, slots.remove(age));
      } else {
        slots.put(age, ages.add(1, age));
      }
      assertThat(ages.oldest(1)).isEqualTo(slots.isEmpty() ? Long.MAX_VALUE : slots.firstKey());
      assertThat(oldestGone).isEqualTo(expectedGone);
    }
    assertThat(ages.oldest(0)).isEqualTo(Long.MAX_VALUE);
  }

  @Test
  void agesRiseThoughTheClockStandsStill() {
    assertThat(List.of(ages.stamp(5), ages.stamp(5), ages.stamp(4), ages.stamp(100)))
        .containsExactly(5L, 6L, 7L, 100L);
  }
}
