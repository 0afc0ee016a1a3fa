package org.cuttle;

import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.cuttle.Plan.Kind;
import org.cuttle.Plan.Pieces;
import org.cuttle.Plan.Reading;
import org.cuttle.Plan.Route;
import org.cuttle.Plan.Stage;

/**
 * Picks the trees of calls that healthy clients make. Each seed leans towards one {@link Style},
 * because a stall needs many calls that wait in the same way.
 */
final class Planner {
  static final int MAX_DEPTH = 8;

  enum Style {
    CHAINS,
    CALL_BACKS,
    GATHERS,
    HEDGES,
    SEQUENCES,
    STREAMS,
    MIXED
  }

  private static final List<Style> PURE_STYLES = List.of(Style.values()).subList(0, 6);

  /** Sizes are picked up to this, and then scaled to fit. */
  private static final int NOMINAL_BYTES = 1 << 24;

  /** Who makes a call, and whose request that process is handling, if anybody's. */
  private record Caller(int process, int upstream, int requestBytes, Priority priority) {}

  final Style style;

  private final SplittableRandom random;
  private final List<List<Integer>> edges;
  private final boolean mixesPriorities;
  private final int usualDepth;
  private final int largeRequestsInFour;
  private final int largeRepliesInFour;
  private final int mostThinkNanos;

  /** Ends the branching of the tree that is being picked. */
  private int callsLeft;

  /** Takes, for each node, the nodes that it calls. */
  Planner(SplittableRandom random, List<List<Integer>> edges) {
    this.random = random;
    this.edges = edges;
    style = random.nextInt(3) == 0 ? Style.MIXED : pick(PURE_STYLES);
    mixesPriorities = random.nextInt(3) == 0;
    usualDepth = random.nextInt(1, 4);
    largeRequestsInFour = pick(List.of(0, 0, 2, 4, 4));
    largeRepliesInFour = largeRequestsInFour == 2 ? 2 : 4 - largeRequestsInFour;
    mostThinkNanos = pick(List.of(1, 1_000_000, 5_000_000, 5_000_000, 20_000_000));
  }

  /**
   * Returns the stages of one call of a client's, whose needs at any process stay within {@code
   * budgetBytes}.
   */
  List<Stage> call(int client, List<Integer> entries, long budgetBytes, int maxMessageBytes) {
    callsLeft = random.nextInt(2, 10);
    int depth = random.nextInt(12) == 0 ? MAX_DEPTH : random.nextInt(usualDepth + 1);
    List<Stage> nominal = stages(new Caller(client, -1, 0, Priority.NORMAL), entries, depth);
    long wanted = random.nextInt(8) == 0 ? random.nextLong(budgetBytes) : budgetBytes;
    double scale = Math.min(1, (double) maxMessageBytes / NOMINAL_BYTES);
    long overhead = needOf(scaled(nominal, 0), client);
    if (overhead > budgetBytes) {
      return call(client, entries, budgetBytes, maxMessageBytes);
    }
    double growth = Math.max(1, needOf(nominal, client) - overhead);
    scale = Math.min(scale, Math.max(0, wanted - overhead) / growth);
    while (needOf(scaled(nominal, scale), client) > budgetBytes) {
      scale *= 0.9;
    }
    return scaled(nominal, scale);
  }

  private long think() {
    return random.nextInt(4) == 0 ? 0 : random.nextInt(mostThinkNanos);
  }

  private long needOf(List<Stage> stages, int client) {
    return IntStream.concat(IntStream.of(client), IntStream.range(0, edges.size()))
        .mapToLong(process -> Plan.needOf(stages, client, process))
        .max()
        .orElseThrow();
  }

  private static List<Stage> scaled(List<Stage> stages, double scale) {
    return stages.stream().map(each -> each.resized(size -> (int) (size * scale))).toList();
  }

  /** The first call of the first stage has {@code depth} further calls beneath it. */
  private List<Stage> stages(Caller caller, List<Integer> targets, int depth) {
    Style now = style == Style.MIXED || random.nextInt(5) == 0 ? pick(PURE_STYLES) : style;
    int count = now == Style.SEQUENCES && callsLeft > 0 ? random.nextInt(2, 5) : 1;
    List<Stage> stages = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      stages.add(stage(now, caller, targets, i == 0 ? depth : 0));
    }
    return stages;
  }

  private Stage stage(Style now, Caller caller, List<Integer> targets, int depth) {
    boolean fansOut =
        now == Style.GATHERS
            || now == Style.HEDGES
            || (now == Style.STREAMS && depth == 0 && random.nextBoolean());
    int count = fansOut && callsLeft > 0 ? random.nextInt(2, 6) : 1;
    callsLeft -= count;
    List<Plan> calls = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      int below = i == 0 ? depth : callsLeft > 0 ? random.nextInt(Math.min(depth, 2) + 1) : 0;
      calls.add(plan(now, caller, targets, below, count));
    }
    Reading reading =
        switch (now) {
          case STREAMS -> pick(List.of(Reading.IN_ORDER, Reading.IN_REVERSE, Reading.IN_TURN));
          case HEDGES -> pick(List.of(Reading.CALLBACKS, Reading.DERIVED_STAGES));
          default ->
              pick(
                  List.of(
                      Reading.IN_ORDER, Reading.IN_REVERSE, Reading.SHUFFLED, Reading.CALLBACKS));
        };
    int needed = now == Style.HEDGES && count > 1 ? random.nextInt(1, count) : count;
    boolean keeps = now == Style.SEQUENCES || random.nextInt(4) > 0;
    return new Stage(calls, reading, needed, keeps, true, 0);
  }

  private Plan plan(Style now, Caller caller, List<Integer> targets, int depth, int siblings) {
    boolean isHandler = caller.upstream >= 0;
    Route route = Route.ONWARD;
    if (isHandler && (targets.isEmpty() || random.nextInt(now == Style.CALL_BACKS ? 1 : 10) == 0)) {
      route = Route.BACK;
    } else if (isHandler && random.nextInt(3) == 0) {
      route = Route.FORWARD;
    }
    int target = route == Route.BACK ? caller.upstream : pick(targets);
    Priority priority =
        mixesPriorities && random.nextBoolean()
            ? pick(List.of(Priority.values()))
            : caller.priority;
    int requestBytes = route == Route.FORWARD ? caller.requestBytes : size(largeRequestsInFour);
    boolean isStream = now == Style.STREAMS;
    // A handler that blocked on one of several streams would wait for its caller, who may be
    // waiting for another of them that has no place. No flow control could end that.
    boolean mayBlock = !isStream || siblings == 1;
    List<Stage> stages =
        depth == 0
            ? List.of()
            : stages(
                new Caller(target, caller.process, requestBytes, priority),
                target < edges.size() ? edges.get(target) : List.of(),
                depth - 1);
    return new Plan(
        target,
        route,
        isStream ? Kind.STREAM : Kind.REQUEST,
        priority,
        requestBytes,
        isStream ? 0 : size(largeRepliesInFour),
        think(),
        mayBlock,
        random.nextBoolean(),
        stages,
        isStream ? pieces() : null);
  }

  private Pieces pieces() {
    int directions = random.nextInt(3);
    return new Pieces(
        directions == 0 ? List.of() : sizes(),
        directions == 1 ? List.of() : sizes(),
        random.nextBoolean());
  }

  private List<Integer> sizes() {
    return Stream.generate(() -> size(3)).limit(random.nextInt(1, 5)).toList();
  }

  private int size(int largeInFour) {
    if (random.nextInt(4) < largeInFour) {
      return random.nextBoolean() ? NOMINAL_BYTES : random.nextInt(NOMINAL_BYTES);
    }
    return random.nextBoolean() ? 0 : random.nextInt(NOMINAL_BYTES >> random.nextInt(4, 12));
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
