package org.cuttle.bench.echo;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.cuttle.Address;
import org.cuttle.bench.harness.Dialogue;
import org.jspecify.annotations.Nullable;

/**
 * Measures several contenders under one load, a {@link Work}. In each round the contenders run one
 * after another, so that noise on the machine affects them all alike.
 */
public final class EchoComparison {
  /** A cold round is measured this long after its first echo. */
  private static final Duration COLD_DELAY = Duration.ofSeconds(5);

  /**
   * Which contenders run, where, and for how long.
   *
   * @param only a pattern that is found in the name of each contender to run
   * @param release whether the last release runs too
   * @param warmUp the length of each round of warming up
   * @param patience how long a round waits for the compilers to be quiet
   * @param remote the address of the {@link Remote} host, if the servers run on one
   */
  public record Options(
      String only,
      boolean release,
      int forks,
      int rounds,
      Duration round,
      Duration warmUp,
      Duration patience,
      @Nullable String remote) {}

  private interface Turn {
    void take(Contender contender) throws IOException, InterruptedException;
  }

  private final Work work;
  private final Options options;
  private final List<Contender> contenders;
  private final Map<Contender, List<Round>> results = new EnumMap<>(Contender.class);

  public EchoComparison(Work work, Options options) {
    this.work = work;
    this.options = options;
    Pattern only = Pattern.compile(options.only());
    this.contenders =
        new ArrayList<>(
            Stream.of(Contender.values())
                .filter(each -> each.takesPartIn(work))
                .filter(
                    each ->
                        each == Contender.RELEASE
                            ? options.release()
                            : only.matcher(each.title).find())
                .toList());
  }

  public EchoResult run() throws IOException, InterruptedException {
    System.err.print("echo " + work + " ");
    if (work.cold()) {
      runCold();
    } else {
      // A JVM's compiled code and memory layout are a matter of luck, so each contender gets
      // several.
      for (int fork = 0; fork < options.forks(); fork++) {
        runWarm();
      }
    }
    System.err.println();
    return new EchoResult(work, results);
  }

  /** Each round has new processes, and no others are running meanwhile. */
  private void runCold() throws IOException, InterruptedException {
    for (int round = 0; round < options.rounds(); round++) {
      takeTurns(
          ".",
          contender -> {
            try (EchoPair pair = start(contender)) {
              record(contender, pair.playAfter(COLD_DELAY, options.round()));
            }
          });
    }
  }

  private void runWarm() throws IOException, InterruptedException {
    Map<Contender, EchoPair> pairs = new EnumMap<>(Contender.class);
    try {
      for (Contender contender : contenders) {
        pairs.put(contender, start(contender));
      }
      for (int round = 0; round < warmUps(); round++) {
        takeTurns(
            "w",
            contender -> {
              if (contender.family != Contender.Family.FLOOR) {
                requireNonNull(pairs.get(contender)).warmUp(options.warmUp());
              }
            });
      }
      for (int round = 0; round < options.rounds(); round++) {
        takeTurns(
            ".",
            contender ->
                record(
                    contender,
                    requireNonNull(pairs.get(contender))
                        .playWhenQuiet(options.patience(), options.round())));
      }
    } finally {
      pairs.values().forEach(EchoPair::close);
    }
  }

  /** With TLS, with few messages or with every core busy, the code takes longer to get compiled. */
  private int warmUps() {
    return 2 * (work.style() == Work.Style.CALLS ? 3 : work.tls() || work.isPaced() ? 2 : 1);
  }

  private EchoPair start(Contender contender) throws IOException {
    return new EchoPair(
        contender, work, options.remote() == null ? null : Address.parse(options.remote()));
  }

  private void takeTurns(String progress, Turn turn) throws IOException, InterruptedException {
    for (Contender contender : List.copyOf(contenders)) {
      try {
        turn.take(contender);
      } catch (Dialogue.EndedException e) {
        System.out.println(contender.title + " cannot run here, and is left out.");
        contenders.remove(contender);
      }
    }
    System.err.print(progress);
  }

  private void record(Contender contender, Round round) {
    results.computeIfAbsent(contender, _ -> new ArrayList<>()).add(round);
  }
}
