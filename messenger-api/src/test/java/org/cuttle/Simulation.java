package org.cuttle;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BooleanSupplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.cuttle.transport.memory.InMemoryNetwork;

/**
 * Several real engines on one thread, with one clock and one seed. The seed picks the settings, the
 * fault rates and every step. Then the faults stop, and everything must settle.
 */
final class Simulation {
  static final int MAX_MESSAGE_BYTES = 400_000;

  private static final int STEPS = 4000;
  private static final long SETTLE_NANOS = 600_000_000_000L;

  final SplittableRandom random;
  final Ledger ledger = new Ledger();
  final InMemoryNetwork fast;
  final InMemoryNetwork slow;
  final boolean hasThrottles;
  long nowNanos;

  private final List<SimulatedNode> nodes = new ArrayList<>();
  private final List<SimulatedNode> dead = new ArrayList<>();
  private final int pipeBytes;
  private final int largeOneIn;
  private final int faultOneIn;
  private final int restartOneIn;

  Simulation(long seed) {
    random = new SplittableRandom(seed);
    pipeBytes = random.nextInt(1, 64) << random.nextInt(3, 12);
    fast = new InMemoryNetwork("fast", 20, pipeBytes);
    slow = new InMemoryNetwork("slow", 10, random.nextInt(pipeBytes, 2 * pipeBytes));
    hasThrottles = random.nextBoolean();
    largeOneIn = random.nextBoolean() ? 30 : 4;
    faultOneIn = 20 << random.nextInt(6);
    restartOneIn = random.nextBoolean() ? 1000 : Integer.MAX_VALUE;
  }

  /** Takes a number of seeds and the first of them. */
  public static void main(String[] args) {
    long first = Long.parseLong(args[1]);
    long count = Long.parseLong(args[0]);
    long[] totals = new long[6];
    for (long seed = first; seed < first + count; seed++) {
      try {
        Simulation simulation = new Simulation(seed);
        simulation.run();
        Ledger done = simulation.ledger;
        long[] counts = {
          done.delivered,
          done.resumes,
          done.engineFailures,
          done.replications,
          done.aliases,
          done.stepsAtTheLimit
        };
        Arrays.setAll(totals, i -> totals[i] + counts[i]);
      } catch (RuntimeException | AssertionError e) {
        throw new AssertionError(
            "Seed " + seed + " fails. Replay it: scripts/simulate 1 " + seed, e);
      }
    }
    System.out.printf(
        "%,d seeds pass: %,d messages delivered, %,d resumes, %,d injected engine failures, %,d replications, %,d aliases, %,d steps at the memory limit%n",
        count, totals[0], totals[1], totals[2], totals[3], totals[4], totals[5]);
    if (count >= 100 && LongStream.of(totals).anyMatch(total -> total == 0)) {
      throw new AssertionError("These seeds never reach something that they should test");
    }
  }

  /** Returns a digest of everything that happened, and when. */
  long run() {
    for (int port = 1, count = random.nextInt(2, 5); port <= count; port++) {
      nodes.add(new SimulatedNode(this, port));
    }
    for (int step = 0; step < STEPS; step++) {
      SimulatedNode node = pick(nodes);
      act(node);
      node.checkMemory();
      ledger.checkSoFar();
      nowNanos += random.nextInt(random.nextInt(500) == 0 ? 1_000_000_000 : 300_000);
    }
    nodes.forEach(SimulatedNode::heal);
    runUntil("every message to settle once the faults stop", ledger::isSettled);
    nodes.forEach(SimulatedNode::close);
    runUntil("the messengers to close", () -> nodes.stream().allMatch(SimulatedNode::hasStopped));
    Stream.concat(dead.stream(), nodes.stream()).forEach(SimulatedNode::checkNothingLeaked);
    ledger.check();
    return ledger.digest;
  }

  <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  SimulatedNode after(SimulatedNode node) {
    return nodes.get(node.port % nodes.size());
  }

  /** Mostly small, some beyond a chunk, and where the pipes allow it a few beyond the window. */
  int messageSize() {
    int most =
        random.nextInt(largeOneIn) == 0 ? MAX_MESSAGE_BYTES : random.nextInt(4) == 0 ? 12_000 : 200;
    return random.nextInt(Math.min(most, pipeBytes * 40));
  }

  int replySize() {
    return pipeBytes > 8192 && random.nextInt(4) == 0 ? 140_000 : messageSize();
  }

  private void act(SimulatedNode node) {
    if (random.nextInt(restartOneIn) == 0) {
      node.crash();
      dead.add(node);
      nodes.set(nodes.indexOf(node), new SimulatedNode(this, node.port));
    } else if (random.nextInt(faultOneIn) == 0) {
      node.misbehave();
    } else if (random.nextInt(8) == 0) {
      node.send(pick(nodes));
    } else {
      node.step();
    }
  }

  private void runUntil(String what, BooleanSupplier done) {
    long deadline = nowNanos + SETTLE_NANOS;
    for (int round = 0; round % 16 != 0 || !done.getAsBoolean(); round++) {
      int work = 0;
      for (SimulatedNode node : nodes) {
        int steps = node.stepAll();
        if (steps > 0) {
          node.checkMemory();
        }
        work += steps;
      }
      nowNanos += work == 0 ? 20_000_000 : 20_000;
      ledger.checkSoFar();
      if (nowNanos > deadline || round > 3_000_000) {
        throw new AssertionError(
            "Stuck waiting for "
                + what
                + ": "
                + ledger.unsettled()
                + nodes.stream().map(SimulatedNode::describe).toList());
      }
    }
  }
}
