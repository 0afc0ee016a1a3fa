package org.cuttle;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import org.cuttle.rdma.Personality;
import org.cuttle.rdma.RdmaProvider;
import org.cuttle.rdma.SimulatedVerbs;
import org.cuttle.rdma.Timing;
import org.cuttle.transport.TransportProvider;
import org.cuttle.transport.memory.InMemoryNetwork;

/**
 * Runs a generated service on real engines, with one thread, one clock and one seed, to test flow
 * control. The seed picks a {@link Scenario} and the order of the steps. {@link ServiceChecks} says
 * what must hold.
 */
final class ServiceSimulation {
  private static final long STEP_NANOS = 20_000;

  /** The engines' timers fire up to this late, because idle time is skipped. */
  private static final long MAX_SKIP_NANOS = 50_000_000;

  /** A crowd of hoarders may stop everybody, so the node lets its messages go after this. */
  private static final long CROWD_NANOS = 3_000_000_000L;

  /** Engines that are busy for this many rounds, and deliver nothing, are spinning. */
  private static final int MAX_BARREN_ROUNDS = 300_000;

  /**
   * How to run each seed.
   *
   * @param ample whether there is so much memory, window and room for handlers that nothing waits
   */
  record Options(boolean rdma, Set<Integer> rulesOff, boolean ample) {
    static Options parse(List<String> words) {
      Set<Integer> rulesOff =
          words.stream()
              .filter(each -> each.startsWith("without="))
              .map(each -> Integer.valueOf(each.substring("without=".length())))
              .collect(Collectors.toUnmodifiableSet());
      return new Options(words.contains("rdma"), rulesOff, words.contains("ample"));
    }

    @Override
    public String toString() {
      return (rdma ? "rdma" : "pipes")
          + rulesOff.stream().map(each -> " without=" + each).collect(Collectors.joining())
          + (ample ? " ample" : "");
    }
  }

  final SplittableRandom random;
  final Options options;
  final Scenario scenario;
  final ServiceTally tally;
  final ServiceChecks checks;
  final List<ServiceProcess> processes = new ArrayList<>();

  /** Every call so far, by its id. */
  final List<ServiceCall> calls = new ArrayList<>();

  long nowNanos;

  private final long seed;
  private final Queue<Long> breaks;

  /** Null over pipes. */
  private final SimulatedVerbs verbs;

  /** The earliest time that the model has asked for in this round. */
  private long wakeNanos;

  /** It is negative until the clients may start. */
  private long startNanos = -1;

  private int quietRounds;
  private boolean ending;
  private String failure;
  private Throwable failureCause;

  ServiceSimulation(long seed, Options options, ServiceTally tally) {
    this.seed = seed;
    this.options = options;
    this.tally = tally;
    random = new SplittableRandom(seed);
    scenario = new Scenario(random.split());
    breaks = new ArrayDeque<>(scenario.breakNanos);
    checks = new ServiceChecks(this);
    verbs = options.rdma ? newVerbs() : null;
  }

  /** Takes a number of seeds, the first of them, and the options that scripts/simulate lists. */
  public static void main(String[] args) {
    long count = Long.parseLong(args[0]);
    long first = Long.parseLong(args[1]);
    Options options = Options.parse(List.of(args));
    ServiceTally tally = new ServiceTally();
    long beganNanos = System.nanoTime();
    int failed = 0;
    for (long seed = first; seed < first + count; seed++) {
      try {
        new ServiceSimulation(seed, options, tally).run();
      } catch (AssertionError e) {
        if (!List.of(args).contains("survey")) {
          throw e;
        }
        failed++;
        System.out.println(e.getMessage().lines().findFirst().orElseThrow());
      }
    }
    System.out.printf(
        "%,d of %,d seeds pass, at %.1f ms each: %s%n",
        count - failed, count, (System.nanoTime() - beganNanos) / 1e6 / count, tally);
    if (failed > 0) {
      throw new AssertionError(failed + " seeds fail");
    }
    if (count >= 100 && !options.ample && !tally.unreached().isEmpty()) {
      throw new AssertionError("These seeds never reach " + tally.unreached());
    }
  }

  /** Returns a digest of all that was received, and when. */
  long run() {
    guard(this::play);
    checks.tallySeed();
    if (failure == null) {
      return checks.digest;
    }
    String text =
        "Seed %d fails. %s%s%nReplay it: scripts/simulate services 1 %d %s%n%s"
            .formatted(
                seed,
                failure,
                failureCause == null ? "" : ": " + failureCause,
                seed,
                options,
                ServiceReport.of(this));
    throw new AssertionError(text, failureCause);
  }

  long limitBytes() {
    return options.ample ? scenario.limitBytes * 256 : scenario.limitBytes;
  }

  /** In one seed of four, every process starts with a higher limit, and lowers it under load. */
  long firstLimitBytes() {
    return seed % 4 == 0 ? 4 * limitBytes() : limitBytes();
  }

  /** Returns the call's id. */
  int register(ServiceCall call) {
    checks.onPlanned(call.plan);
    calls.add(call);
    return calls.size() - 1;
  }

  /** Returns whether a time has come. If it has not, the clock will not skip past it. */
  boolean hasCome(long nanos) {
    if (nanos > nowNanos) {
      wakeNanos = Math.min(wakeNanos, nanos);
    }
    return nanos <= nowNanos;
  }

  /** As {@link #hasCome}, for a time that counts from the start of the scenario. */
  boolean hasRunFor(long nanos) {
    return startNanos >= 0 && hasCome(startNanos + nanos);
  }

  boolean hoardsAreReleased() {
    return scenario.load == Scenario.Load.CROWD && hasRunFor(CROWD_NANOS);
  }

  /** Returns whether all calls that must finish have done so, and the messengers are closing. */
  boolean isEnding() {
    return ending;
  }

  /** Runs some of the model. An engine would only log what one of its callbacks throws. */
  void guard(Runnable work) {
    try {
      work.run();
    } catch (RuntimeException | AssertionError e) {
      fail("Something threw", e);
    }
  }

  void fail(String what) {
    fail(what, null);
  }

  /** Notes the first failure, which ends the run after this step. */
  void fail(String what, Throwable cause) {
    if (failure == null) {
      failure = what;
      failureCause = cause;
    }
  }

  private void play() {
    TransportProvider network =
        verbs != null
            ? new RdmaProvider(verbs)
            : new InMemoryNetwork("tcp", 10, scenario.pipeBytes);
    for (int i = 0; i < scenario.members.size(); i++) {
      processes.add(new ServiceProcess(this, i, network));
    }
    // A frozen peer keeps the extra RDMA credits that it was granted, and only four new links
    // can do without those. That is a limit of the transport, so such a scenario dials first.
    if (options.rdma && scenario.has(Scenario.Role.FREEZING)) {
      processes.forEach(ServiceProcess::connect);
      runUntil("links", () -> processes.stream().allMatch(ServiceProcess::connect));
    }
    startNanos = nowNanos;
    if (!runUntil("calls to finish", () -> processes.stream().allMatch(ServiceProcess::isDone))) {
      return;
    }
    ending = true;
    checks.lastProgressNanos = nowNanos;
    processes.forEach(ServiceProcess::close);
    if (!runUntil("the close", () -> processes.stream().allMatch(ServiceProcess::hasStopped))) {
      return;
    }
    processes.forEach(checks::checkEveryByteIsBack);
    if (verbs != null && !verbs.problems().isEmpty()) {
      fail("The device was misused: " + verbs.problems());
    }
  }

  /** Returns false if the run has failed. */
  private boolean runUntil(String what, BooleanSupplier done) {
    long progressNanos = 0;
    int barrenRounds = 0;
    while (failure == null && !done.getAsBoolean()) {
      wakeNanos = Long.MAX_VALUE;
      if (!ending && !breaks.isEmpty() && hasRunFor(breaks.element())) {
        breaks.remove();
        processes.get(random.nextInt(scenario.nodeCount())).breakLinks();
      }
      boolean busy = stepAll();
      checks.checkProbe();
      barrenRounds = checks.lastProgressNanos == progressNanos ? barrenRounds + 1 : 0;
      progressNanos = checks.lastProgressNanos;
      if (nowNanos - progressNanos > ServiceChecks.STALL_NANOS) {
        fail("Stalled, waiting for " + what);
      } else if (barrenRounds > MAX_BARREN_ROUNDS) {
        fail("Spinning, waiting for " + what);
      }
      nowNanos += busy ? STEP_NANOS : idleNanos();
    }
    return failure == null;
  }

  /**
   * Steps the processes from a random one on. While there is work, some of them miss their turn.
   * Returns whether anything may be left to do at once.
   */
  private boolean stepAll() {
    long before = nowNanos;
    int work = 0;
    int first = random.nextInt(processes.size());
    for (int i = 0; i < processes.size() && failure == null; i++) {
      if (work == 0 || random.nextInt(8) > 0) {
        work += processes.get((first + i) % processes.size()).step();
      }
    }
    // What the model has handed to an engine shows as work only in the round after.
    quietRounds = work > 0 || nowNanos != before ? 0 : quietRounds + 1;
    return quietRounds < 2;
  }

  /** The engines do not tell when their timers are due, so the skips grow while nothing happens. */
  private long idleNanos() {
    long next = verbs == null ? wakeNanos : Math.min(wakeNanos, verbs.nextEventNanos());
    long skip = Math.min(MAX_SKIP_NANOS, STEP_NANOS << Math.min(2 * quietRounds, 20));
    return Math.clamp(next - nowNanos, STEP_NANOS, skip);
  }

  private SimulatedVerbs newVerbs() {
    List<Personality> kinds = Personality.supported();
    return new SimulatedVerbs(
        kinds.get(random.nextInt(kinds.size())),
        Timing.of(5000L << random.nextInt(6), random.nextInt(4) == 0 ? 10 : 100),
        () -> nowNanos);
  }
}
