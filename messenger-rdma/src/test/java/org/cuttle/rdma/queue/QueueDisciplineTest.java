package org.cuttle.rdma.queue;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.LinkHandler;
import org.junit.jupiter.api.Test;

class QueueDisciplineTest {
  private final SendRing ring =
      new SendRing(Cluster.allocate(4096, 1, HugePages.OFF), new WorkTrace(), 0);

  @Test
  void aRingStopsAtItsHighMarkAndWakesOnlyAtItsLowOne() {
    List<Long> ids = new ArrayList<>();
    while (ring.isBelowHighMark()) {
      ids.add(ring.begin(Operation.SEND));
    }
    assertThat(ids).hasSize(61);
    assertThat(ring.hasRoomForControl()).isTrue();
    ring.onCompleted(ids.get(30));
    assertThat(ring.isAtLowMark()).isFalse();
    ring.onCompleted(ids.get(31));
    assertThat(ring.isAtLowMark()).isTrue();
  }

  @Test
  void aRefusedPostGivesItsSlotsBack() {
    long taken = ring.begin(Operation.BIND);
    ring.begin(Operation.READ);
    ring.begin(Operation.WRITE);
    ring.cancel(2);
    ring.onCompleted(taken);
    assertThat(ring.isIdle()).isTrue();
  }

  @Test
  void aQueueWakesOnlyWhenEveryReasonHasGoneAndCountsEachOnce() {
    List<Object> counted = new ArrayList<>();
    LinkHandler counters =
        (LinkHandler)
            java.lang.reflect.Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {LinkHandler.class},
                (_, _, arguments) -> counted.add(arguments[0]));
    StallReasons stalls = new StallReasons(counters, 0);
    List<Counter> reasons =
        List.of(
            Counter.STOPS_RING_FULL,
            Counter.STOPS_NO_CREDIT,
            Counter.STOPS_NO_CHUNKS,
            Counter.STOPS_TRANSFER);
    for (Counter reason : reasons) {
      stalls.stopIf(true, reason);
      stalls.stopIf(true, reason);
    }
    for (Counter reason : reasons) {
      assertThat(stalls.any()).isTrue();
      stalls.clearIf(true, reason);
    }
    assertThat(stalls.any()).isFalse();
    assertThat(counted).isEqualTo(reasons);
  }
}
