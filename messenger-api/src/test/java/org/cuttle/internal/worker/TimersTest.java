package org.cuttle.internal.worker;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class TimersTest {
  @Property(tries = 200, seed = "1")
  void fireInOrderAndOnlyWhenDue(@ForAll long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    Timers timers = new Timers();
    Map<Integer, Long> due = new HashMap<>();
    List<Long> fired = new ArrayList<>();
    List<Timer> all =
        IntStream.range(0, 40)
            .mapToObj(i -> new Timer(timers, () -> fired.add(due.remove(i))))
            .toList();
    for (int step = 0; step < 200; step++) {
      int i = random.nextInt(all.size());
      if (random.nextInt(4) == 0) {
        due.remove(i);
        all.get(i).cancel();
      } else {
        due.put(i, random.nextLong(100));
        all.get(i).fireAt(due.get(i));
      }
    }
    List<Long> expected = due.values().stream().filter(at -> at <= 50).sorted().toList();
    timers.expire(50, Integer.MAX_VALUE);
    assertThat(fired).isEqualTo(expected);
  }
}
