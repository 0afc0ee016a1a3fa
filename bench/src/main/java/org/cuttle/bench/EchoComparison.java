package org.cuttle.bench;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Runs the contenders at one work, in turn and round after round, so that noise hits all alike. */
final class EchoComparison {
  private static final Duration WARM_UP = Duration.ofMillis(1200);
  private static final int WARM_UP_ROUNDS = 3;

  private final Work work;
  private final String only;
  private final Map<Contender, Process> processes = new EnumMap<>(Contender.class);
  private final Map<Contender, List<Round>> results = new EnumMap<>(Contender.class);

  EchoComparison(Work work, String only) {
    this.work = work;
    this.only = only;
  }

  void run(int rounds, Duration length) throws IOException {
    try {
      for (Contender contender : Contender.values()) {
        if (takesPart(contender)) {
          processes.put(contender, launch(contender));
        }
      }
      System.err.print("echo " + work + " ");
      for (int round = -WARM_UP_ROUNDS; round < rounds; round++) {
        for (Contender contender : List.copyOf(processes.keySet())) {
          play(contender, round < 0 ? WARM_UP : length, round >= 0);
        }
        System.err.print(round < 0 ? "w" : ".");
      }
      System.err.println();
    } finally {
      processes.values().forEach(Process::destroy);
    }
    print();
  }

  /** How Cuttle waits matters only with one message in flight. Packing matters only with more. */
  private boolean takesPart(Contender contender) {
    boolean variant = contender.isCuttle() && contender.waiting != Contender.Waiting.MIXED;
    boolean wanted = Pattern.compile(only).matcher(contender.title).find();
    return wanted && (work.window() == 1 ? !contender.isPacked() : !variant);
  }

  private Process launch(Contender contender) throws IOException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    // Netty is faster with Unsafe, which it leaves alone on JDK 25 unless it is allowed.
    command.addAll(List.of("--sun-misc-unsafe-memory-access=allow", "-Dio.netty.noUnsafe=false"));
    command.addAll(List.of("-XX:+UseParallelGC", "-cp", System.getProperty("java.class.path")));
    command.addAll(List.of(EchoProcess.class.getName(), contender.name(), work.toString()));
    return new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
  }

  private void play(Contender contender, Duration length, boolean counts) throws IOException {
    Process process = requireNonNull(processes.get(contender));
    process.outputWriter().append(length.toNanos() + "\n").flush();
    String line = process.inputReader().readLine();
    if (line == null) {
      System.out.println(contender.title + " cannot run here, and is left out.");
      processes.remove(contender);
    } else if (counts) {
      results.computeIfAbsent(contender, _ -> new ArrayList<>()).add(Round.decode(line));
    }
  }

  private void print() {
    System.out.printf(
        "%n%-28s %12s %8s %13s %13s %14s %14s%n",
        "TCP echo " + work,
        "echoes/s",
        "spread",
        "CPU ns/echo",
        "garbage B",
        "x Netty (won)",
        "x packed");
    results.forEach(
        (contender, rounds) -> {
          double rate = median(rounds, Round::rate);
          var rates = rounds.stream().mapToDouble(Round::rate).summaryStatistics();

          System.out.printf(
              Locale.ROOT,
              "%-28s %,12.0f %7.0f%% %,13.0f %,13.2f %14s %14s%n",
              contender.title,
              rate,
              (rates.getMax() - rates.getMin()) * 100 / rate,
              median(rounds, Round::cpuNanos),
              median(rounds, Round::garbageBytes),
              compare(contender, rounds, false),
              compare(contender, rounds, true));
        });
  }

  /**
   * Compares with the best Netty, and counts the rounds won. Spinning meets spinning and sleeping
   * meets sleeping. The default meets the best of both.
   */
  private String compare(Contender contender, List<Round> rounds, boolean packed) {
    Contender.Waiting waiting = contender.waiting;
    return results.entrySet().stream()
        .filter(each -> contender.isCuttle() && !each.getKey().isCuttle())
        .filter(each -> each.getKey().isPacked() == packed)
        .filter(each -> waiting == Contender.Waiting.MIXED || each.getKey().waiting == waiting)
        .map(Map.Entry::getValue)
        .max(Comparator.comparingDouble(rival -> median(rival, Round::rate)))
        .map(
            rival -> {
              int both = Math.min(rounds.size(), rival.size());
              long won =
                  IntStream.range(0, both)
                      .filter(i -> rounds.get(i).rate() > rival.get(i).rate())
                      .count();
              double ratio =
                  Figures.median(
                      IntStream.range(0, both)
                          .mapToDouble(i -> rounds.get(i).rate() / rival.get(i).rate()));
              return String.format(Locale.ROOT, "%.2f (%d/%d)", ratio, won, both);
            })
        .orElse("");
  }

  private static double median(List<Round> rounds, ToDoubleFunction<Round> figure) {
    return Figures.median(rounds.stream().mapToDouble(figure));
  }
}
