package org.cuttle.bench;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Runs the contenders at one work, in turn and round after round, so that noise hits all alike. */
final class EchoComparison {
  private static final int WARM_UPS = 2;
  private static final Duration WARM_UP = Duration.ofMillis(1200);

  private final Work work;
  private final Bench options;
  private final Map<Contender, List<Round>> results = new EnumMap<>(Contender.class);
  private final Map<Contender, Process> processes = new EnumMap<>(Contender.class);

  EchoComparison(Work work, Bench options) {
    this.work = work;
    this.options = options;
  }

  /**
   * A JVM's compiled code and memory layout are a matter of luck too, so each contender gets
   * several.
   */
  EchoResult run() throws IOException {
    System.err.print("echo " + work + " ");
    for (int fork = 0; fork < options.forks; fork++) {
      try {
        for (Contender contender : Contender.values()) {
          if (contender.takesPartIn(work)
              && Pattern.compile(options.only).matcher(contender.title).find()) {
            processes.put(
                contender,
                Jvm.start(
                    EchoProcess.class,
                    Stream.of(contender.name(), work.toString(), options.remote)
                        .filter(Objects::nonNull)
                        .toList()));
          }
        }
        for (int round = -warmUps(); round < options.rounds; round++) {
          for (Contender contender : List.copyOf(processes.keySet())) {
            play(contender, round >= 0);
          }
          System.err.print(round < 0 ? "w" : ".");
        }
      } finally {
        for (Process process : processes.values()) {
          process.getOutputStream().close();
        }
        processes
            .values()
            .forEach(
                each ->
                    each.onExit().completeOnTimeout(each, 5, TimeUnit.SECONDS).join().destroy());
        processes.clear();
      }
    }
    System.err.println();
    return new EchoResult(work, results);
  }

  /** With TLS, with few messages or with every core busy, the code takes longer to get compiled. */
  private int warmUps() {
    return WARM_UPS * (work.style() == Work.Style.CALLS ? 4 : work.tls() || work.isPaced() ? 2 : 1);
  }

  private void play(Contender contender, boolean counts) throws IOException {
    if (!counts && contender.family == Contender.Family.FLOOR) {
      return;
    }
    String line =
        Jvm.ask(
            requireNonNull(processes.get(contender)),
            (counts ? options.round() : WARM_UP).toNanos());
    if (line == null) {
      System.out.println(contender.title + " cannot run here, and is left out.");
      processes.remove(contender);
    } else if (counts) {
      results.computeIfAbsent(contender, _ -> new ArrayList<>()).add(Round.decode(line));
    }
  }
}
