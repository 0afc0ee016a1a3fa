package org.cuttle.internal.budget;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Random;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.cuttle.Priority;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The ledger's rule, with a limit of 1,000 units and messages of 4. */
class MemoryLimitTest {
  private static final int UNIT = 1 << 20;
  private static final int MESSAGE = 4 * UNIT;

  private final MemoryLimit limit = new MemoryLimit(1000L * UNIT, () -> {}, Set.of());
  private final List<Account> accounts = new ArrayList<>();
  private final List<Object> woken = new ArrayList<>();

  @AfterEach
  void everythingComesBack() {
    for (Account account : accounts) {
      account.close();
      account.charge(-account.heldBytes());
    }
    assertThat(limit.usedBytes()).isZero();
    assertThat(limit.hasWaiters() || limit.isStarving()).isFalse();
  }

  private Account account(Object peer, Use use, int depth) {
    Holding holding =
        limit.holdingOf(limit.join(peer, peer.toString()), use, depth, Priority.NORMAL);
    accounts.add(new Account(holding, 0, () -> woken.add(peer)));
    return accounts.getLast();
  }

  /** Takes messages until it must wait, and returns how many units it then holds. */
  private static long fill(Account account) {
    while (account.fund(0, MESSAGE, 0, true)) {
      account.charge(MESSAGE);
      account.fund(0, 0, 0, true);
    }
    return account.heldBytes() / UNIT;
  }

  private void fillWithACrowd(Use use, int depth) {
    IntStream.range(0, 300).forEach(peer -> fill(account(peer, use, depth)));
  }

  @Test
  void aLonePeerGetsFourFifthsAndANewcomerIsStillServed() {
    assertThat(fill(account("greedy", Use.RECEIVED, 0))).isEqualTo(800);
    assertThat(fill(account("newcomer", Use.RECEIVED, 0))).isEqualTo(8);
    assertThat(limit.isStarving()).isFalse();
  }

  @Test
  void underALowerLimitThoseWhoHoldMuchDrainAndOthersAreStillServed() {
    Account greedy = account("greedy", Use.RECEIVED, 0);
    fill(greedy);
    limit.setLimit(100L * UNIT);
    assertThat(fill(account("deeper", Use.RECEIVED, 1))).isEqualTo(4);
    assertThat(fill(account("newcomer", Use.RECEIVED, 0))).isEqualTo(4);

    while (greedy.isWaiting()) {
      greedy.charge(-MESSAGE);
      greedy.fund(0, MESSAGE, 0, true);
    }
    assertThat(limit.usedBytes() / UNIT).isBetween(1L, 100L);
    assertThat(limit.freeBytes()).isEqualTo(100L * UNIT - limit.usedBytes());
  }

  @Test
  void aCrowdThatKeepsAskingDrainsDownToALowerLimit() {
    for (int peer = 0; peer < 150; peer++) {
      Account account = account(peer, Use.RECEIVED, 0);
      assertThat(account.fund(0, MESSAGE, 0, true)).isTrue();
      account.charge(MESSAGE);
    }
    limit.setLimit(100L * UNIT);
    for (int round = 0; round < 3; round++) {
      for (Account account : accounts) {
        account.charge(-Math.min(MESSAGE, account.heldBytes()));
        fill(account);
      }
    }
    assertThat(limit.usedBytes() / UNIT).isBetween(40L, 100L);
  }

  @Test
  void aQueueMayUseTheOverdraftThatItHasWaitedFor() {
    Account rest = account("rest", Use.RECEIVED, 0);
    rest.charge(1000L * UNIT);
    rest.fund(0, 0, 0, false);
    QueueAccount answers =
        new QueueAccount(
            limit.holdingOf(limit.self(), Use.WANTED, 0, Priority.NORMAL),
            MESSAGE / 2,
            () -> woken.add("answers"));
    answers.allowOverdraft();
    assertThat(answers.admits(MESSAGE)).isFalse();

    rest.charge(-UNIT);
    rest.fund(0, 0, 0, false);
    assertThat(woken).containsExactly("answers");
    assertThat(limit.freeBytes()).isNegative();
    assertThat(answers.admitsAny()).isTrue();
    answers.close();
  }

  /** The early accounts start with their whole windows, which use up the plentiful memory. */
  @ParameterizedTest
  @ValueSource(ints = {1, 64})
  void busyAccountsEndUpWithEqualCreditThoughSomeCameFirst(int peers) {
    long window = 20L * UNIT;
    for (int i = 0; i < 64; i++) {
      Account early = account(i % peers, Use.RECEIVED, 0);
      IntStream.range(0, 10).forEach(_ -> early.fund(early.room(), 0, window, true));
    }
    assertThat(accounts.getFirst().room()).isGreaterThan(2 * accounts.getLast().room());

    Random order = new Random(1);
    for (int round = 0; round < 30; round++) {
      Collections.shuffle(accounts, order);
      // Each peer has spent a fifth of its credit.
      accounts.forEach(each -> each.fund(each.room() * 4 / 5, 0, window, true));
    }
    LongSummaryStatistics rooms = accounts.stream().mapToLong(Account::room).summaryStatistics();
    assertThat((double) rooms.getMin()).isGreaterThan(0.8 * rooms.getMax());
  }

  @Test
  void allOfAPeersConnectionsCountTogether() {
    fill(account("greedy", Use.RECEIVED, 0));
    assertThat(fill(account("greedy", Use.RECEIVED, 0))).isZero();
  }

  @Test
  void everyDepthIsServedThoughCrowdsHaveFilledAllThoseAboveIt() {
    for (int depth = 0; depth <= 8; depth++) {
      for (Use use : List.of(Use.QUEUED, Use.RECEIVED)) {
        Holding holding =
            limit.holdingOf(limit.join("chain", "chain"), use, depth, Priority.NORMAL);
        accounts.add(new Account(holding, 0, () -> {}));
        assertThat(accounts.getLast().fund(0, UNIT, 0, false)).as("%s at %d", use, depth).isTrue();
      }
      fillWithACrowd(Use.RECEIVED, depth);
    }
    assertThat(limit.freeBytes()).isPositive();
  }

  @Test
  void memoryThatComesBackGoesToThePeerThatHoldsLeast() {
    Account greedy = account("greedy", Use.RECEIVED, 0);
    fill(greedy);
    fillWithACrowd(Use.RECEIVED, 0);
    assertThat(limit.isStarving()).isTrue();
    greedy.charge(-2L * MESSAGE);
    assertThat(greedy.fund(0, MESSAGE, 0, true)).isFalse();
    assertThat(woken)
        .isNotEmpty()
        .allSatisfy(peer -> assertThat(accounts.get(1 + (int) peer).heldBytes()).isZero());
  }

  @Test
  void peersWithNoLinkLeaveHalfOfTheLimit() {
    fillWithACrowd(Use.ABSENT, 0);
    assertThat(limit.freeBytes()).isGreaterThan(500L * UNIT);
    assertThat(limit.isStarving()).as("nobody is evicted for them").isFalse();
  }

  @ParameterizedTest
  @EnumSource(Priority.class)
  void deadPeersThatAreDialledInTurnLeaveHalfOfTheLimitAndANewPeerCanQueueSmallMessages(
      Priority priority) {
    for (int peer = 0; peer <= 300; peer++) {
      Holder holder = limit.join(peer, "peer");
      Account dialling = new Account(limit.holdingOf(holder, Use.EARLY, 0, priority), 0, () -> {});
      accounts.add(dialling);
      if (dialling.fund(0, MESSAGE, 0, false)) {
        dialling.charge(MESSAGE);
      }
      dialling.moveTo(limit.holdingOf(holder, Use.ABSENT, 0, priority));
    }
    assertThat(limit.freeBytes()).isBetween(500L * UNIT, 700L * UNIT);
    assertThat(account("new", Use.EARLY, 0).fund(0, UNIT / 2, 0, false)).isTrue();
  }

  @ParameterizedTest
  @EnumSource(names = {"LOW", "URGENT"})
  void aPeerThatMayHaveNoMoreAtOnePriorityIsStillServedAtAnother(Priority other) {
    assertThat(fill(account("peer", Use.RECEIVED, 0))).isEqualTo(800);
    Holder peer = limit.join("peer", "peer");
    accounts.add(new Account(limit.holdingOf(peer, Use.RECEIVED, 0, other), 0, () -> {}));
    assertThat(accounts.getLast().fund(0, UNIT, 0, false)).isTrue();
  }

  @Test
  void aQueueAlwaysLeavesRoomToReceiveItsLike() {
    Account queue = account("peer", Use.QUEUED, 0);
    while (queue.fund(0, 250L * UNIT, 0, false)) {
      queue.charge(250L * UNIT);
    }
    assertThat(account("peer", Use.RECEIVED, 0).fund(0, 250L * UNIT * 5 / 4, 0, false)).isTrue();
  }

  @Test
  void waitersLeaveTheQueueInTheirOrderWhicheverOthersHaveLeft() {
    SplittableRandom random = new SplittableRandom(1);
    WaitQueue<Claimant> queue = new WaitQueue<>();
    List<Claimant> waiting = new ArrayList<>();
    for (int step = 0; step < 5000; step++) {
      if (waiting.isEmpty() || random.nextInt(5) < 3) {
        waiting.add(new Claimant());
        waiting.getLast().order = random.nextInt(1000);
        queue.add(waiting.getLast());
      } else {
        assertThat(queue.remove(waiting.remove(random.nextInt(waiting.size())))).isTrue();
      }
    }
    for (long order : waiting.stream().mapToLong(each -> each.order).sorted().toArray()) {
      assertThat(queue.first().order).isEqualTo(order);
      queue.remove(queue.first());
    }
    assertThat(queue.isEmpty()).isTrue();
  }
}
