package org.cuttle;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;

/**
 * One call in a {@link ServiceSimulation}, and all that its handler does. The handler thinks, runs
 * its stages one after another, exchanges the pieces if the call is a stream, and answers.
 *
 * @param target the index of the process that handles it
 * @param holdsPlace whether a concurrent handler blocks until it ends. A stream's handler that does
 *     not block also lets its request go at once
 * @param heedsCancel whether the handler stops, and cancels its own calls, when it is cancelled
 * @param pieces null unless the call is a stream
 */
record Plan(
    int target,
    Route route,
    Kind kind,
    Priority priority,
    int requestBytes,
    int replyBytes,
    long thinkNanos,
    boolean holdsPlace,
    boolean heedsCancel,
    List<Stage> stages,
    Pieces pieces) {

  /** A handler that thinks for this long keeps its message until the scenario lets it go. */
  static final long HOARD = Long.MAX_VALUE / 2;

  /** What a message is taken to cost beyond its data. */
  static final int OVERHEAD_BYTES = 256;

  enum Kind {
    MESSAGE,
    REQUEST,
    STREAM
  }

  enum Route {
    /** Fresh data, on a connection that the caller has dialled. */
    ONWARD,
    /** The caller's own request, through {@link Envelope#of}. */
    FORWARD,
    /** Fresh data, on the connection that the caller's own request came on. */
    BACK
  }

  enum Reading {
    IN_ORDER,
    IN_REVERSE,
    SHUFFLED,
    /** For streams only: one message from each, round and round. */
    IN_TURN,
    /** For requests only: no thread blocks, and each reply is taken as it comes. */
    CALLBACKS,
    /** As {@link #CALLBACKS}, on stages that are derived from the replies' futures. */
    DERIVED_STAGES;

    boolean blocks() {
      return this != CALLBACKS && this != DERIVED_STAGES;
    }
  }

  /**
   * Calls of one kind that are made together.
   *
   * @param needed after this many replies, the other calls are cancelled
   * @param keeps whether the replies stay open until the last stage has ended
   * @param sendsFirst whether every request must be accepted before the first reply is read
   * @param pauseNanos how long the caller rests after each reply that it has blocked for
   */
  record Stage(
      List<Plan> calls,
      Reading reading,
      int needed,
      boolean keeps,
      boolean sendsFirst,
      long pauseNanos) {

    /** Calls whose replies are read while later requests still wait for room. */
    static Stage batch(List<Plan> calls, Reading reading, boolean keeps, long pauseNanos) {
      return new Stage(calls, reading, calls.size(), keeps, false, pauseNanos);
    }

    Stage resized(IntUnaryOperator resize) {
      List<Plan> resized = calls.stream().map(each -> each.resized(resize)).toList();
      return new Stage(resized, reading, needed, keeps, sendsFirst, pauseNanos);
    }

    @Override
    public String toString() {
      return "%d of %d %s%s".formatted(needed, calls.size(), reading, keeps ? ", kept" : "");
    }
  }

  /** The sizes of a stream's messages. A reader that keeps them does so until the stream ends. */
  record Pieces(List<Integer> up, List<Integer> down, boolean kept) {
    private long heldBytes(List<Integer> sizes) {
      return sizes.stream()
          .mapToLong(size -> size + OVERHEAD_BYTES)
          .reduce(0, kept ? Long::sum : Math::max);
    }

    private long largestBytes(List<Integer> sizes) {
      return sizes.stream().mapToLong(size -> size + OVERHEAD_BYTES).max().orElse(0);
    }
  }

  /** Returns a call whose handler makes no calls. */
  static Plan leaf(int target, Kind kind, int requestBytes, int replyBytes, long thinkNanos) {
    return new Plan(
        target,
        Route.ONWARD,
        kind,
        Priority.NORMAL,
        requestBytes,
        replyBytes,
        thinkNanos,
        thinkNanos != HOARD,
        false,
        List.of(),
        null);
  }

  /**
   * Returns the most that some stages, with all the calls beneath them, can need at once at {@code
   * process}. The calls of one stage are taken to reach their peaks together.
   */
  static long needOf(List<Stage> stages, int caller, int process) {
    long most = 0;
    long kept = 0;
    for (Stage stage : stages) {
      long need = kept;
      for (Plan call : stage.calls) {
        long atCaller = caller == process ? call.needOfCaller() : 0;
        need += atCaller + call.needOfHandler(process);
        kept += stage.keeps ? atCaller : 0;
      }
      most = Math.max(most, need);
    }
    return most;
  }

  /**
   * Returns what some stages, and the calls beneath them, keep while they go on to ask for more.
   */
  static long keptBetween(List<Stage> stages) {
    long kept = 0;
    for (int i = 0; i < stages.size(); i++) {
      Stage stage = stages.get(i);
      for (Plan call : stage.calls) {
        kept +=
            keptBetween(call.stages)
                + (stage.keeps && i + 1 < stages.size() ? call.needOfCaller() : 0);
      }
    }
    return kept;
  }

  static List<Stage> keepingNothingBetween(List<Stage> stages) {
    List<Stage> changed = new ArrayList<>();
    for (Stage stage : stages) {
      changed.add(
          new Stage(
              stage.calls.stream()
                  .map(call -> call.withStages(keepingNothingBetween(call.stages)))
                  .toList(),
              stage.reading,
              stage.needed,
              stage.keeps && changed.size() + 1 == stages.size(),
              stage.sendsFirst,
              stage.pauseNanos));
    }
    return changed;
  }

  /** Counts the calls of some stages, and all those beneath them. */
  static int countCalls(List<Stage> stages) {
    return stages.stream()
        .flatMap(stage -> stage.calls.stream())
        .mapToInt(call -> 1 + countCalls(call.stages))
        .sum();
  }

  int largestMessageBytes() {
    int most = Math.max(requestBytes, replyBytes);
    return pieces == null
        ? most
        : Stream.concat(pieces.up.stream(), pieces.down.stream()).reduce(most, Math::max);
  }

  /** The request has left the caller before its reply comes. */
  private long needOfCaller() {
    return Math.max(requestBytes, replyBytes)
        + OVERHEAD_BYTES
        + (pieces == null ? 0 : pieces.heldBytes(pieces.down) + pieces.largestBytes(pieces.up));
  }

  private long needOfHandler(int process) {
    long own =
        requestBytes
            + replyBytes
            + 2L * OVERHEAD_BYTES
            + (pieces == null ? 0 : pieces.heldBytes(pieces.up) + pieces.largestBytes(pieces.down));
    return (target == process ? own : 0) + needOf(stages, target, process);
  }

  private Plan withStages(List<Stage> others) {
    return new Plan(
        target,
        route,
        kind,
        priority,
        requestBytes,
        replyBytes,
        thinkNanos,
        holdsPlace,
        heedsCancel,
        others,
        pieces);
  }

  private Plan resized(IntUnaryOperator resize) {
    return new Plan(
        target,
        route,
        kind,
        priority,
        resize.applyAsInt(requestBytes),
        resize.applyAsInt(replyBytes),
        thinkNanos,
        holdsPlace,
        heedsCancel,
        stages.stream().map(each -> each.resized(resize)).toList(),
        pieces == null
            ? null
            : new Pieces(
                pieces.up.stream().map(resize::applyAsInt).toList(),
                pieces.down.stream().map(resize::applyAsInt).toList(),
                pieces.kept));
  }

  @Override
  public String toString() {
    return "%s %s %s of %d B%s"
        .formatted(
            route,
            priority,
            kind,
            requestBytes,
            switch (kind) {
              case MESSAGE -> "";
              case REQUEST -> " for " + replyBytes + " B";
              case STREAM -> " with " + pieces;
            });
  }
}
