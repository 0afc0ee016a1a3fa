package org.cuttle.examples;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.HdrHistogram.Histogram;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
    name = "trace",
    description = "Pairs the RDMA posts and completions in a flight recording.")
final class TraceCommand implements Callable<Integer> {
  private static final int LISTED = 10;

  private record Id(int queue, long number) {
    @Override
    public String toString() {
      return queue + ":" + number;
    }
  }

  /** The post or the completion of one RDMA work request. Only a completion has a status. */
  private record Mark(
      String operation, int bytes, java.time.Instant at, boolean signalled, int status) {}

  private record Pair(Id id, Mark post, Mark completion) {
    long nanos() {
      return Math.max(0, Duration.between(post.at(), completion.at()).toNanos());
    }
  }

  @Parameters(paramLabel = "FILE.jfr", description = "A recording from -XX:StartFlightRecording.")
  Path file = Path.of("");

  private final Map<Id, Mark> posts = new LinkedHashMap<>();
  private final Map<Id, Mark> completions = new HashMap<>();

  @Override
  public Integer call() throws IOException {
    read();
    if (posts.isEmpty()) {
      throw new IOException(file + " has no RDMA work requests in it");
    }
    List<Pair> pairs = new ArrayList<>();
    completions.forEach(
        (id, completion) -> {
          Mark post = posts.remove(id);
          if (post != null) {
            pairs.add(new Pair(id, post, completion));
          }
        });
    printLatencies(pairs);
    printSlowest(pairs);
    printUnfinished();
    return 0;
  }

  private void read() throws IOException {
    try (RecordingFile recording = new RecordingFile(file)) {
      while (recording.hasMoreEvents()) {
        RecordedEvent event = recording.readEvent();
        switch (event.getEventType().getName()) {
          case "org.cuttle.WorkPosted" -> put(posts, event, event.getBoolean("signalled"), 0);
          case "org.cuttle.WorkCompleted" -> put(completions, event, true, event.getInt("status"));
          default -> {}
        }
      }
    } catch (IOException e) {
      throw new IOException("Cannot read " + file + " as a flight recording: " + e.getMessage(), e);
    }
  }

  private static void put(Map<Id, Mark> marks, RecordedEvent event, boolean signalled, int status) {
    String operation = event.getString("operation").replaceAll("\\W", "?");
    marks.put(
        new Id(event.getInt("queue"), event.getLong("number")),
        new Mark(operation, event.getInt("bytes"), event.getStartTime(), signalled, status));
  }

  private static void printLatencies(List<Pair> pairs) {
    print(
        "%-10s %10s %8s %12s %12s %12s",
        "operation", "completed", "failed", "p50 us", "p99 us", "max us");
    pairs.stream()
        .collect(
            Collectors.groupingBy(
                pair -> pair.post().operation(), TreeMap::new, Collectors.toList()))
        .forEach(
            (operation, group) -> {
              Histogram times = new Histogram(3);
              group.forEach(pair -> times.recordValue(pair.nanos()));
              print(
                  "%-10s %10d %8d %12.1f %12.1f %12.1f",
                  operation,
                  group.size(),
                  group.stream().filter(pair -> pair.completion().status() != 0).count(),
                  times.getValueAtPercentile(50) / 1e3,
                  times.getValueAtPercentile(99) / 1e3,
                  times.getMaxValue() / 1e3);
            });
  }

  /** A receive waits for its peer to have something to say, so a slow one tells nothing. */
  private static void printSlowest(List<Pair> pairs) {
    print("%nSlowest, receives aside:");
    pairs.stream()
        .filter(pair -> !isReceive(pair.post()))
        .sorted(Comparator.comparingLong(Pair::nanos).reversed())
        .limit(LISTED)
        .forEach(
            pair ->
                print(
                    "  %s %s of %d bytes: %.1f us, status %d",
                    pair.id(),
                    pair.post().operation(),
                    pair.post().bytes(),
                    pair.nanos() / 1e3,
                    pair.completion().status()));
  }

  private void printUnfinished() {
    long receives = posts.values().stream().filter(TraceCommand::isReceive).count();
    posts.values().removeIf(post -> isReceive(post) || !post.signalled());
    print(
        "%nNever completed: %d, besides %d receives that were still posted",
        posts.size(), receives);
    posts.entrySet().stream()
        .limit(LISTED)
        .forEach(
            each ->
                print(
                    "  %s %s of %d bytes, posted at %s",
                    each.getKey(),
                    each.getValue().operation(),
                    each.getValue().bytes(),
                    each.getValue().at()));
  }

  private static boolean isReceive(Mark mark) {
    return mark.operation().equals("receive");
  }

  @SuppressWarnings("AnnotateFormatMethod") // That annotation would be a dependency.
  private static void print(String format, Object... arguments) {
    System.out.println(String.format(Locale.ROOT, format, arguments));
  }
}
