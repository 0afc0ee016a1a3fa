package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BooleanSupplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.cuttle.rdma.Personality;
import org.cuttle.rdma.RdmaProvider;
import org.cuttle.rdma.SimulatedVerbs;
import org.cuttle.rdma.Timing;
import org.cuttle.transport.TransportProvider;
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

  /** Null unless the better of the two transports is RDMA. */
  private final SimulatedVerbs verbs;

  final TransportProvider fast;
  final InMemoryNetwork slow;
  final boolean hasThrottles;
  final boolean hasSecret;

  /** Whether all nodes give their peers one address to dial, as they would behind a proxy. */
  final boolean advertisesOneAddress;

  long nowNanos;

  private final List<SimulatedNode> nodes = new ArrayList<>();
  private final List<SimulatedNode> dead = new ArrayList<>();
  private final int pipeBytes;
  private final int largeOneIn;
  private final int faultOneIn;
  private final int restartOneIn;

  Simulation(long seed, boolean rdma) {
    random = new SplittableRandom(seed);
    pipeBytes = rdma ? 16 * 1024 : random.nextInt(1, 64) << random.nextInt(3, 12);
    verbs = rdma ? newVerbs() : null;
    fast = rdma ? new RdmaProvider(verbs) : new InMemoryNetwork("rdma", 20, pipeBytes);
    // The pipes take the real transports' schemes, so that those are not loaded beside them.
    slow = new InMemoryNetwork("tcp", 10, random.nextInt(pipeBytes, 2 * pipeBytes));
    hasThrottles = random.nextBoolean();
    hasSecret = random.nextInt(3) == 0;
    advertisesOneAddress = random.nextInt(3) == 0;
    largeOneIn = random.nextBoolean() ? 30 : 4;
    faultOneIn = 20 << random.nextInt(6);
    restartOneIn = random.nextBoolean() ? 1000 : Integer.MAX_VALUE;
  }

  /** Takes a number of seeds, the first of them, and {@code rdma} or {@code pipes}. */
  public static void main(String[] args) {
    long first = Long.parseLong(args[1]);
    long count = Long.parseLong(args[0]);
    boolean rdma = args[2].equals("rdma");
    long[] totals = new long[rdma ? 15 : 14];
    for (long seed = first; seed < first + count; seed++) {
      try {
        Simulation simulation = new Simulation(seed, rdma);
        simulation.run();
        Ledger done = simulation.ledger;
        long[] counts = {
          done.delivered,
          done.resumes,
          done.engineFailures,
          done.replications,
          done.aliases,
          done.stepsAtTheLimit,
          done.streamed,
          done.safeFailures,
          done.drains,
          done.staleAnswers,
          done.batches,
          done.revocations,
          done.reconfigurations,
          done.fastFailures,
          done.bytesOneSided >> 20
        };
        Arrays.setAll(totals, i -> totals[i] + counts[i]);
      } catch (RuntimeException | AssertionError e) {
        throw new AssertionError(
            "Seed " + seed + " fails. Replay it: scripts/simulate 1 " + seed + " " + args[2], e);
      }
    }
    System.out.printf(
        "%,d seeds pass: %,d messages delivered, %,d resumes, %,d injected engine failures, %,d replications, %,d aliases, %,d steps at the memory limit, %,d streamed, %,d requests safe to retry, %,d drains, %,d stale answers for a name, %,d batches, %,d revocations, %,d reconfigurations, %,d fast failures%s%n",
        count,
        totals[0],
        totals[1],
        totals[2],
        totals[3],
        totals[4],
        totals[5],
        totals[6],
        totals[7],
        totals[8],
        totals[9],
        totals[10],
        totals[11],
        totals[12],
        totals[13],
        rdma ? ", %,d MiB one-sided".formatted(totals[14]) : "");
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
      nodes.forEach(each -> each.regions.poll());
      node.checkMemory();
      node.checkPeers();
      ledger.checkSoFar();
      nowNanos += random.nextInt(random.nextInt(500) == 0 ? 1_000_000_000 : 300_000);
    }
    nodes.forEach(SimulatedNode::heal);
    runUntil(
        "the drains to end",
        () -> nodes.stream().allMatch(node -> !node.draining || node.hasStopped()));
    nodes.stream().filter(node -> node.draining).toList().forEach(this::replace);
    runUntil(
        "every message to settle once the faults stop",
        () -> ledger.isSettled() && nodes.stream().allMatch(node -> node.regions.isSettled()));
    nodes.forEach(SimulatedNode::close);
    runUntil("the messengers to close", () -> nodes.stream().allMatch(SimulatedNode::hasStopped));
    Stream.concat(dead.stream(), nodes.stream()).forEach(node -> node.regions.checkAndFree());
    Stream.concat(dead.stream(), nodes.stream()).forEach(SimulatedNode::checkNothingLeaked);
    ledger.check();
    if (verbs != null) {
      assertThat(verbs.problems()).isEmpty();
    }
    return ledger.digest;
  }

  <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  int nodeCount() {
    return nodes.size();
  }

  SimulatedNode after(SimulatedNode node) {
    return nodes.get(node.port % nodes.size());
  }

  /** Mostly small, some beyond a chunk, and where the pipes allow it a few beyond the window. */
  int messageSize() {
    int most =
        random.nextInt(largeOneIn) == 0 ? MAX_MESSAGE_BYTES : random.nextInt(4) == 0 ? 12_000 : 200;
    return random.nextInt(Math.min(most, mostBytes()));
  }

  /** More than this would take too many steps to cross the pipes. */
  int mostBytes() {
    return pipeBytes * 40;
  }

  int replySize() {
    return pipeBytes > 8192 && random.nextInt(4) == 0 ? 140_000 : messageSize();
  }

  /**
   * Half the seeds get a device with memory windows. Some get so little lockable memory that
   * transfers are declined.
   */
  private SimulatedVerbs newVerbs() {
    Personality personality =
        pick(
            random.nextBoolean()
                ? Personality.supported()
                : Personality.supported().stream().filter(Personality::hasMemoryWindows).toList());
    SimulatedVerbs made =
        new SimulatedVerbs(
            personality,
            Timing.of(5000L << random.nextInt(10), random.nextBoolean() ? 100 : 1),
            () -> nowNanos);
    if (random.nextInt(3) == 0) {
      made.limitLockedMemory(random.nextLong(3 << 20, 24 << 20));
    }
    return made;
  }

  private void act(SimulatedNode node) {
    if (node.isClosing()) {
      node.stepAll();
      if (node.hasStopped()) {
        replace(node);
      }
    } else if (random.nextInt(restartOneIn) == 0) {
      if (node.draining || random.nextBoolean()) {
        node.crash();
        replace(node);
      } else {
        node.drain();
      }
    } else if (random.nextInt(faultOneIn) == 0) {
      if (verbs != null && random.nextInt(30) == 0) {
        verbs.failQueues();
      } else {
        node.misbehave();
      }
    } else if (random.nextInt(300) == 0) {
      node.reconfigure();
    } else if (random.nextInt(8) == 0) {
      node.send(pick(nodes));
    } else if (random.nextInt(16) == 0) {
      node.useRegions(pick(nodes));
    } else {
      node.step();
    }
  }

  private void replace(SimulatedNode node) {
    node.heal();
    node.regions.poll();
    dead.add(node);
    nodes.set(nodes.indexOf(node), new SimulatedNode(this, node.port));
  }

  private void runUntil(String what, BooleanSupplier done) {
    long deadline = nowNanos + SETTLE_NANOS;
    for (int round = 0; round % 16 != 0 || !done.getAsBoolean(); round++) {
      int work = 0;
      for (SimulatedNode node : nodes) {
        int steps = node.stepAll();
        node.regions.poll();
        if (steps > 0) {
          node.checkMemory();
          node.checkPeers();
        }
        work += steps;
      }
      long untilEvent = verbs == null ? Long.MAX_VALUE : verbs.nextEventNanos() - nowNanos;
      nowNanos += work == 0 ? Math.clamp(untilEvent, 20_000, 20_000_000) : 20_000;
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
