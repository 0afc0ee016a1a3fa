package org.cuttle;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.cuttle.Plan.Kind;
import org.cuttle.Plan.Reading;
import org.cuttle.Plan.Stage;

/**
 * What a seed picks for a {@link ServiceSimulation} before it starts: the limit, the nodes, the
 * clients and all their calls. Clients that make trouble aim it at the first node.
 */
final class Scenario {
  /**
   * While other calls keep the limit full, what one call needs at once at a process is at most the
   * limit divided by this. It is the proviso in "How large a batch you may hold".
   */
  static final int CALLS_PER_LIMIT = 64;

  static final int MAX_MESSAGE_BYTES = 16 << 20;

  /** The healthy clients of one seed make about this many calls at most, nested ones included. */
  private static final int MAX_CALLS = 900;

  private static final int MIB = 1 << 20;
  private static final long MILLIS = 1_000_000;

  enum Load {
    /** Many calls, and up to three clients that give nothing back, or do so slowly. */
    CONTENDED,
    /** One client fills the first node, and a crowd of its kind then takes what is left. */
    CROWD,
    /** One or two calls at a time, which together need at most half the limit. */
    FEW_LARGE,
    /** One batch, in any order, on messengers that are otherwise idle. */
    LONE_BATCH
  }

  enum Role {
    NODE,
    HEALTHY,
    /** Asks for many replies at once, often for more than its limit. */
    BATCH,
    /** Makes one call at a time while the trouble is at its height. */
    PROBE,
    /** Sends messages that the node keeps for a moment, as fast as it can. */
    FLOODER,
    /** Sends messages or requests that the node keeps until the end. */
    HOARDER,
    /** Runs only a few times a second, so that its links move little. */
    SLOW_LINK,
    SLOW_READER,
    /** Loses its links for good. */
    VANISHING,
    /** Stops running, and leaves its links open. */
    FREEZING,
    /** Keeps running, and never closes a reply. */
    DEAF;

    boolean isDead() {
      return this == VANISHING || this == FREEZING || this == DEAF;
    }

    /** Returns whether what it holds at a node stays there for long. */
    boolean lingers() {
      return isDead() || this == HOARDER || this == SLOW_LINK || this == SLOW_READER;
    }
  }

  /**
   * One process.
   *
   * @param places 0 if it dispatches on its workers
   * @param throttle how many messages its throttle admits, or 0 if it has none
   * @param lanes how many connections it has to each node that it calls
   * @param paceNanos how long it stands still after each step
   * @param threads for each thread, the calls that it makes one after another
   */
  record Member(
      Role role,
      int workers,
      int places,
      int throttle,
      boolean smallWindows,
      int lanes,
      long startNanos,
      long paceNanos,
      List<List<List<Stage>>> threads) {
    @Override
    public String toString() {
      return "%d workers, %s, %s windows, %d lanes%s%s%s"
          .formatted(
              workers,
              places == 0 ? "dispatch on the worker" : places + " places",
              smallWindows ? "small" : "default",
              lanes,
              throttle == 0 ? "" : ", a throttle of " + throttle + " messages",
              paceNanos == 0 ? "" : ", a step each " + paceNanos / MILLIS + " ms",
              threads.isEmpty()
                  ? ""
                  : ", %d threads from %d ms, first %s"
                      .formatted(
                          threads.size(), startNanos / MILLIS, threads.getFirst().getFirst()));
    }
  }

  final Load load;
  final long limitBytes;
  final int maxMessageBytes;
  final int pipeBytes;

  /** Whether two nodes that call each other use the same session. */
  final boolean nodesArePeers;

  /** The nodes come first. */
  final List<Member> members = new ArrayList<>();

  /** When all the links of some node break, in order. */
  final List<Long> breakNanos;

  private final SplittableRandom random;
  private final List<List<Integer>> edges = new ArrayList<>();
  private final List<List<Integer>> clientTargets = new ArrayList<>();
  private final Planner planner;
  private final int budgetBytes;
  private long keptBytes;

  Scenario(SplittableRandom random) {
    this.random = random;
    boolean huge = random.nextInt(200) == 0;
    int draw = random.nextInt(40);
    if (huge || draw < 4) {
      load = Load.FEW_LARGE;
    } else {
      load = draw < 6 ? Load.LONE_BATCH : draw < 8 ? Load.CROWD : Load.CONTENDED;
    }
    limitBytes = huge ? (64L * MIB) << random.nextInt(3) : pickLimit();
    maxMessageBytes = (int) Math.min(MAX_MESSAGE_BYTES, limitBytes / 4);
    budgetBytes = (int) (limitBytes / CALLS_PER_LIMIT);
    pipeBytes = (int) Math.min(MIB, limitBytes >> random.nextInt(3, 7));
    nodesArePeers = random.nextInt(4) == 0;
    addNodes(random.nextInt(2, random.nextInt(3) == 0 ? 9 : 5));
    planner = new Planner(random, edges);
    switch (load) {
      case CONTENDED -> addContenders();
      case CROWD -> addCrowd();
      case FEW_LARGE -> addFewLargeCalls();
      case LONE_BATCH -> addLoneBatch();
    }
    // A slow link could take over a second to come back, and may then be evicted.
    boolean breaks = random.nextInt(5) == 0 && !has(Role.SLOW_LINK);
    breakNanos =
        random.longs(breaks ? random.nextInt(1, 4) : 0, 0, 40 * MILLIS).sorted().boxed().toList();
  }

  int nodeCount() {
    return edges.size();
  }

  /** Returns the nodes that a process may dial. */
  List<Integer> targetsOf(int process) {
    return process < nodeCount() ? edges.get(process) : clientTargets.get(process - nodeCount());
  }

  /** Returns how many links a process may have, whichever end dials them. */
  int linksOf(int process) {
    return targetsOf(process).size() * members.get(process).lanes
        + IntStream.range(0, members.size())
            .filter(other -> targetsOf(other).contains(process))
            .map(other -> members.get(other).lanes)
            .sum();
  }

  boolean has(Role role) {
    return members.stream().anyMatch(each -> each.role == role);
  }

  String nameOf(int process) {
    return members.get(process).role.name().toLowerCase(Locale.ROOT) + process;
  }

  @Override
  public String toString() {
    return "%s %s, limit %d KiB, pipes of %d KiB, edges %s%s, links break at %s ns\n"
            .formatted(
                load,
                planner.style,
                limitBytes >> 10,
                pipeBytes >> 10,
                edges,
                nodesArePeers ? " between peers" : "",
                breakNanos)
        + IntStream.range(0, members.size())
            .mapToObj(each -> "  " + nameOf(each) + ": " + members.get(each) + "\n")
            .collect(Collectors.joining());
  }

  /** Most limits are small, because the time that a seed takes grows with its limit. */
  private long pickLimit() {
    int draw = random.nextInt(400);
    return MIB * (draw == 0 ? 64L : draw < 12 ? 8L : draw < 44 ? 4L : draw < 150 ? 2L : 1L);
  }

  /**
   * The nodes form a ring, with further edges at random. The first has no throttle, because all
   * peers use the same throttle, and so any client that lingers could fill it.
   */
  private void addNodes(int count) {
    for (int node = 0; node < count; node++) {
      int from = node;
      edges.add(
          IntStream.range(0, count)
              .filter(to -> to == (from + 1) % count || (to != from && random.nextInt(3) == 0))
              .boxed()
              .toList());
      int throttle = node > 0 && random.nextInt(6) == 0 ? random.nextInt(1, 20) : 0;
      int workers = random.nextInt(4) == 0 ? 2 : 1;
      members.add(
          new Member(
              Role.NODE, workers, places(), throttle, random.nextBoolean(), 1, 0, 0, List.of()));
    }
  }

  private void addContenders() {
    int lingerers = random.nextInt(3) == 0 ? 0 : random.nextInt(1, random.nextInt(2, 5));
    for (int i = 0; i < lingerers; i++) {
      Role role = pick(Stream.of(Role.values()).filter(Role::lingers).toList());
      addTrouble(random.nextInt(3) == 0 ? Role.HOARDER : role, start(), i == 0 ? 1.1 : 0.4);
    }
    if (random.nextInt(5) == 0) {
      addTrouble(Role.FLOODER, start(), 1.5);
    }
    if (random.nextInt(4) == 0) {
      Reading reading = random.nextInt(4) == 0 ? Reading.CALLBACKS : Reading.IN_ORDER;
      addBatch(Role.BATCH, Stage.batch(reads(1.4, unthrottledNodes()), reading, false, 0), start());
    }
    int clients = random.nextInt(1, 4);
    int threads = lingerers == 0 ? random.nextInt(100, 260) : random.nextInt(12, 80);
    long startNanos = start();
    for (int i = 0; i < clients; i++) {
      addHealthy(threads / clients, MAX_CALLS / clients, budgetBytes, startNanos);
    }
    addProbe();
  }

  private void addCrowd() {
    Role role = pick(List.of(Role.HOARDER, Role.VANISHING, Role.VANISHING, Role.FREEZING));
    addTrouble(role, 0, 1.1);
    // It takes dozens of frozen peers to leave so little that one of them is evicted.
    int size = role == Role.FREEZING ? random.nextInt(36, 48) : random.nextInt(6, 16);
    for (int i = 0; i < size; i++) {
      addTrouble(role, 10 * MILLIS, 0.08);
    }
    addHealthy(random.nextInt(4, 24), MAX_CALLS, budgetBytes, start());
    addProbe();
  }

  private void addFewLargeCalls() {
    int threads = random.nextInt(1, 3);
    addHealthy(threads, MAX_CALLS, limitBytes / 2 / threads, 0);
  }

  /** A batch that is kept fits the caller's limit. Any other fits the two limits together. */
  private void addLoneBatch() {
    boolean keeps = random.nextBoolean();
    Reading reading = pick(List.of(Reading.IN_ORDER, Reading.IN_REVERSE, Reading.SHUFFLED));
    addBatch(Role.BATCH, Stage.batch(reads(keeps ? 0.75 : 1.2, List.of(0)), reading, keeps, 0), 0);
  }

  /**
   * Most threads of most clients make the same call, as in a real service. Their needs then add up
   * at the same processes, and fill the limit there.
   */
  private void addHealthy(int mostThreads, int mostCalls, long budget, long startNanos) {
    int client = members.size();
    List<Integer> entries =
        random.nextBoolean() ? List.of(0) : IntStream.range(0, nodeCount()).boxed().toList();
    Supplier<List<Stage>> fresh = () -> planner.call(client, entries, budget, maxMessageBytes);
    List<Stage> usual = fresh.get();
    int freshOneIn = load == Load.FEW_LARGE || random.nextInt(5) == 0 ? 1 : 10;
    Supplier<List<Stage>> call = () -> random.nextInt(freshOneIn) == 0 ? fresh.get() : usual;
    List<List<List<Stage>>> threads = new ArrayList<>();
    for (int calls = 0; threads.size() < mostThreads && calls < mostCalls; ) {
      List<List<Stage>> thread =
          Stream.generate(call).limit(random.nextInt(8) == 0 ? 2 : 1).toList();
      threads.add(thread.stream().map(this::withinTheBatch).toList());
      calls += threads.getLast().stream().mapToInt(Plan::countCalls).sum();
    }
    addClient(Role.HEALTHY, startNanos, threads);
  }

  /**
   * Calls that keep a reply while they ask for more count together as one batch. Once they would
   * take more than that may, further ones close their replies first.
   */
  private List<Stage> withinTheBatch(List<Stage> call) {
    boolean isIdleOtherwise =
        members.stream().allMatch(each -> each.role == Role.NODE || each.role == Role.HEALTHY);
    long kept = Plan.keptBetween(call);
    if (load == Load.FEW_LARGE
        || keptBytes + kept <= (isIdleOtherwise ? limitBytes / 4 : budgetBytes)) {
      keptBytes += kept;
      return call;
    }
    return Plan.keepingNothingBetween(call);
  }

  /** It starts once all other clients have had time to fill the first node. */
  private void addProbe() {
    Supplier<List<Stage>> call =
        () -> {
          int bytes = random.nextBoolean() ? random.nextInt(200) : ordinarySize();
          boolean writes = random.nextBoolean();
          Plan plan = Plan.leaf(0, Kind.REQUEST, writes ? bytes : 0, writes ? 0 : bytes, 0);
          long pause = random.nextLong(20 * MILLIS);
          return List.of(Stage.batch(List.of(plan), Reading.IN_ORDER, false, pause));
        };
    long lastStart = members.stream().mapToLong(Member::startNanos).max().orElseThrow();
    addClient(Role.PROBE, lastStart + 2 * MILLIS, List.of(Stream.generate(call).limit(4).toList()));
  }

  /** Adds a client that sends, or asks for, so many times the limit. */
  private void addTrouble(Role role, long startNanos, double limits) {
    List<Integer> first = List.of(0);
    Kind kind = random.nextBoolean() ? Kind.MESSAGE : Kind.REQUEST;
    List<Plan> calls =
        switch (role) {
          case HOARDER -> writes(limits, kind, Plan.HOARD);
          case FLOODER -> writes(limits, Kind.MESSAGE, random.nextLong(5 * MILLIS));
          case DEAF, SLOW_READER -> reads(limits + 0.8, first);
          default ->
              random.nextInt(4) == 0 ? writes(limits, Kind.REQUEST, 0) : reads(limits, first);
        };
    long pause = role == Role.SLOW_READER ? random.nextLong(MILLIS, 200 * MILLIS) : 0;
    addBatch(
        role,
        Stage.batch(calls, Reading.IN_ORDER, false, role == Role.DEAF ? Plan.HOARD : pause),
        startNanos);
  }

  private void addBatch(Role role, Stage batch, long startNanos) {
    addClient(role, startNanos, List.of(List.of(List.of(batch))));
  }

  private void addClient(Role role, long startNanos, List<List<List<Stage>>> threads) {
    int lanes = load != Load.CROWD && random.nextInt(4) == 0 ? random.nextInt(2, 5) : 1;
    long pace = role == Role.SLOW_LINK ? random.nextLong(10 * MILLIS, 200 * MILLIS) : 0;
    clientTargets.add(
        threads.stream()
            .flatMap(List::stream)
            .flatMap(List::stream)
            .flatMap(stage -> stage.calls().stream())
            .map(Plan::target)
            .distinct()
            .toList());
    int places = role == Role.HEALTHY ? places() : 0;
    members.add(
        new Member(role, 1, places, 0, random.nextBoolean(), lanes, startNanos, pace, threads));
  }

  /** Some replies are late, so that others pass them. */
  private List<Plan> reads(double limits, List<Integer> nodes) {
    return fill(
        limits,
        () -> {
          long think = random.nextInt(30) == 0 ? 20 * MILLIS : 0;
          return Plan.leaf(pick(nodes), Kind.REQUEST, 0, ordinarySize(), think);
        });
  }

  private List<Plan> writes(double limits, Kind kind, long thinkNanos) {
    return fill(limits, () -> Plan.leaf(0, kind, ordinarySize(), 0, thinkNanos));
  }

  private List<Plan> fill(double limits, Supplier<Plan> source) {
    List<Plan> calls = new ArrayList<>();
    for (double left = limits * limitBytes; ; ) {
      Plan next = source.get();
      left -= next.requestBytes() + next.replyBytes() + Plan.OVERHEAD_BYTES;
      if (left < 0) {
        return calls;
      }
      calls.add(next);
    }
  }

  private int ordinarySize() {
    return random.nextInt(budgetBytes * 3 / 4, budgetBytes - 2 * Plan.OVERHEAD_BYTES);
  }

  private List<Integer> unthrottledNodes() {
    return IntStream.range(0, nodeCount())
        .filter(each -> members.get(each).throttle == 0)
        .boxed()
        .toList();
  }

  private int places() {
    return random.nextBoolean() ? 0 : random.nextInt(1, 9);
  }

  private long start() {
    return random.nextBoolean() ? 0 : random.nextLong(30 * MILLIS);
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
