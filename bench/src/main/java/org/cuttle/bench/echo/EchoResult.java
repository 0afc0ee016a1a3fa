package org.cuttle.bench.echo;

import static java.util.Objects.requireNonNull;

import java.util.Comparator;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.cuttle.bench.harness.Figures;

/**
 * The measurements of every contender under one {@link Work}, which can be shown as a table, as
 * JSON and as a chart.
 */
public record EchoResult(Work work, Map<Contender, List<Round>> rounds) {
  double median(Contender contender, ToDoubleFunction<Round> figure) {
    return Figures.median(requireNonNull(rounds.get(contender)).stream().mapToDouble(figure));
  }

  public String table() {
    return (work.isPaced() ? "" : rates()) + (work.isOneAtATime() ? latencies() : "");
  }

  private String rates() {
    StringBuilder out =
        new StringBuilder(
            String.format(
                "%n%-30s%12s %7s %12s %10s  %s%n",
                work,
                "echoes/s",
                "spread",
                "CPU ns/echo",
                "garbage B",
                "ratio to the best (95% interval)"));
    rounds.forEach(
        (contender, own) -> {
          DoubleSummaryStatistics rates = own.stream().mapToDouble(Round::rate).summaryStatistics();
          double rate = median(contender, Round::rate);
          out.append(
              String.format(
                  Locale.ROOT,
                  "%-30s%,12.0f %6.0f%% %,12.0f %,10.2f  %s%n",
                  contender.title,
                  rate,
                  (rates.getMax() - rates.getMin()) * 100 / rate,
                  median(contender, Round::cpuNanos),
                  median(contender, Round::garbageBytes),
                  ratios(contender)));
        });
    return out.toString();
  }

  private String latencies() {
    StringBuilder out =
        new StringBuilder(
            String.format(
                "%n%-30s%10s %10s %10s %12s%n",
                work, "p50 us", "p99 us", "p99.9 us", "CPU ns/echo"));
    rounds.keySet().stream()
        .filter(this::isTimed)
        .forEach(
            each ->
                out.append(
                    String.format(
                        Locale.ROOT,
                        "%-30s%,10.0f %,10.0f %,10.0f %,12.0f%n",
                        each.title,
                        median(each, Round::p50Micros),
                        median(each, Round::p99Micros),
                        median(each, Round::p999Micros),
                        median(each, Round::cpuNanos))));
    return out.toString();
  }

  private boolean isTimed(Contender contender) {
    return work.isOneAtATime() && contender.family != Contender.Family.FLOOR;
  }

  public String json() {
    return rounds.keySet().stream()
        .map(
            each ->
                String.format(
                    Locale.ROOT,
                    "{\"work\":\"%s\",\"contender\":\"%s\",\"echoesPerSecond\":%.1f,\"cpuNanos\":%.1f,\"garbageBytes\":%.2f%s,\"rounds\":%s}",
                    work,
                    each.title,
                    median(each, Round::rate),
                    median(each, Round::cpuNanos),
                    median(each, Round::garbageBytes),
                    isTimed(each)
                        ? String.format(
                            Locale.ROOT,
                            ",\"p50Micros\":%.1f,\"p99Micros\":%.1f,\"p999Micros\":%.1f",
                            median(each, Round::p50Micros),
                            median(each, Round::p99Micros),
                            median(each, Round::p999Micros))
                        : "",
                    requireNonNull(rounds.get(each)).stream()
                        .map(round -> Math.round(round.rate()))
                        .toList()))
        .collect(Collectors.joining(",\n"));
  }

  /** Returns a bar for each contender. */
  public String svg() {
    ToDoubleFunction<Contender> value =
        each -> median(each, work.isPaced() ? Round::p99Micros : Round::rate);
    double most = rounds.keySet().stream().mapToDouble(value).max().orElse(1);
    StringBuilder out =
        new StringBuilder(
            """
        <svg xmlns="http://www.w3.org/2000/svg" width="640" height="%d" font-family="sans-serif" font-size="13">
        <rect width="100%%" height="100%%" fill="white"/><text x="8" y="18" font-weight="bold">%s: %s</text>
        """
                .formatted(
                    34 + 20 * rounds.size(),
                    work,
                    work.isPaced() ? "p99 in microseconds" : "echoes a second"));
    int y = 28;
    for (Contender each : rounds.keySet()) {
      long width = Math.round(360 * value.applyAsDouble(each) / most);
      out.append(
          String.format(
              Locale.ROOT,
              "<text x=\"8\" y=\"%d\">%s</text><rect x=\"190\" y=\"%d\" width=\"%d\" height=\"15\" fill=\"%s\"/><text x=\"%d\" y=\"%1$d\">%,.0f</text>\n",
              y + 12,
              each.title,
              y,
              width,
              each.family == Contender.Family.CUTTLE ? "#1f6f8b" : "#b0b7bd",
              195 + width,
              value.applyAsDouble(each)));
      y += 20;
    }
    return out.append("</svg>\n").toString();
  }

  /** Spinning meets spinning, and sleeping meets sleeping. The default meets the best of both. */
  private String ratios(Contender own) {
    return Stream.of(Contender.Family.values())
        .filter(family -> own.family == Contender.Family.CUTTLE && family != own.family)
        .flatMap(
            family ->
                rounds.keySet().stream()
                    .filter(
                        each ->
                            each.family == family
                                && (own.waiting == Contender.Waiting.MIXED
                                    || each.waiting == own.waiting))
                    .max(Comparator.comparingDouble(each -> median(each, Round::rate)))
                    .stream())
        .map(rival -> ratio(requireNonNull(rounds.get(own)), rival))
        .collect(Collectors.joining(", "));
  }

  private String ratio(List<Round> own, Contender rival) {
    return rival.family.name().toLowerCase(Locale.ROOT)
        + " "
        + Figures.ratio(
            own.stream().mapToDouble(Round::rate).toArray(),
            requireNonNull(rounds.get(rival)).stream().mapToDouble(Round::rate).toArray());
  }
}
