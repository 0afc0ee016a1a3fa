package org.cuttle.rdma.credit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.ProtocolException;
import java.util.ArrayDeque;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.cuttle.rdma.wire.ImmediateData;
import org.junit.jupiter.api.Test;

class CreditsTest {
  /** One end of a link: its credits, what it wants to send, and the stamps on their way to it. */
  private static final class End {
    final ArrayDeque<int[]> receiver = new ArrayDeque<>();
    Credits credits;
    End other;
    int backlog;

    boolean transmit() {
      int before = other.receiver.size();
      while (backlog > 0 && credits.available() > 0) {
        other.receiver.add(new int[] {credits.spendForData(--backlog > 0), 1});
      }
      if (backlog > 0) {
        credits.onStarved();
      }
      for (int immediate; (immediate = credits.nextControl()) != Credits.NOTHING_TO_SAY; ) {
        other.receiver.add(new int[] {immediate, 0});
      }
      return other.receiver.size() > before;
    }

    boolean receive() throws ProtocolException {
      int[] send = receiver.poll();
      if (send != null) {
        credits.onReceive(send[0], send[1] == 1);
      }
      return send != null;
    }
  }

  private static End link(CreditPool here) {
    CreditPool there = new CreditPool(20);
    End near = new End();
    near.other = new End();
    near.other.other = near;
    assertThat(here.enlist() && there.enlist()).isTrue();
    near.credits = here.admit(() -> {});
    near.other.credits = there.admit(() -> {});
    return near;
  }

  private static void settle(List<End> ends) throws ProtocolException {
    for (int round = 0; ; round++) {
      boolean moved = false;
      for (End end : ends) {
        moved |=
            List.of(end.receive(), end.transmit(), end.other.receive(), end.other.transmit())
                .contains(true);
      }
      if (!moved) {
        return;
      }
      assertThat(round).as("credit updates must not echo for ever").isLessThan(100_000);
    }
  }

  @Property(tries = 300, seed = "1")
  void neverOverrunsTheBuffersAndNeverStalls(@ForAll long seed) throws ProtocolException {
    SplittableRandom random = new SplittableRandom(seed);
    int links = random.nextInt(1, 6);
    int buffers = 2 * links + random.nextInt(24);
    CreditPool pool = new CreditPool(buffers);
    List<End> ends = Stream.generate(() -> link(pool)).limit(links).toList();
    for (int step = 0; step < 2000; step++) {
      End near = ends.get(random.nextInt(links));
      End end = random.nextBoolean() ? near : near.other;
      switch (random.nextInt(40)) {
        case 0 -> end.backlog += random.nextInt(20);
        case 1 -> pool.review();
        default -> {
          boolean _ = random.nextBoolean() ? end.transmit() : end.receive();
        }
      }
      assertThat(ends.stream().mapToInt(each -> each.receiver.size()).sum())
          .isLessThanOrEqualTo(buffers);
    }
    settle(ends);
    assertThat(ends).allMatch(end -> end.backlog == 0 && end.other.backlog == 0);
  }

  @Test
  void aBusyLinkIsGrantedTheExtraCreditsAndGivesThemBackForANewFloor() throws ProtocolException {
    CreditPool pool = new CreditPool(40);
    End busy = link(pool);
    busy.other.backlog = 2;
    settle(List.of(busy));
    assertThat(busy.credits.extras()).isEqualTo(29);

    for (int i = 0; i < 4; i++) {
      assertThat(pool.enlist()).isTrue();
      assertThat(pool.admit(() -> {}))
          .as("a floor that needs no answer from the busy link")
          .isNotNull();
    }
    assertThat(pool.enlist()).isTrue();
    assertThat(pool.admit(() -> {})).isNull();
    settle(List.of(busy));
    assertThat(pool.admit(() -> {})).isNotNull();
  }

  @Test
  void aLinkWhoseFloorCannotBeMetIsRefused() {
    CreditPool pool = new CreditPool(5);
    assertThat(List.of(pool.enlist(), pool.enlist(), pool.enlist()))
        .containsExactly(true, true, false);
  }

  @Test
  void aPeerThatExceedsItsCreditsIsCutOff() throws ProtocolException {
    Credits credits = link(new CreditPool(10)).credits;
    credits.onReceive(0, true);
    assertThatThrownBy(() -> credits.onReceive(0, true)).hasMessageContaining("more than its");
    credits.onReceive(ImmediateData.CONTROL, false);
    assertThatThrownBy(() -> credits.onReceive(ImmediateData.CONTROL, false))
        .hasMessageContaining("more than its");
  }
}
