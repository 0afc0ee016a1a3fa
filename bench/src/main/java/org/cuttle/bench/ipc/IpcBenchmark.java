package org.cuttle.bench.ipc;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.DoubleStream;
import org.cuttle.bench.harness.Build;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Figures;
import org.cuttle.bench.harness.Jvm;

/**
 * Compares Cuttle's shared-memory transport with Aeron IPC and UCX, between two processes on one
 * host. Unlike Cuttle, those two compute no checksum and keep no session.
 */
public final class IpcBenchmark {
  /** Both processes spin, so on two cores the compiler takes this long. */
  private static final int WARM_UPS = 10;

  private static final Duration WARM_UP = Duration.ofSeconds(1);

  private final boolean release;
  private final int rounds;
  private final Duration round;
  private final Pattern only;

  /** Prepares to run the loads in whose names {@code only} is found. */
  public IpcBenchmark(boolean release, String only, int rounds, Duration round) {
    this.release = release;
    this.only = Pattern.compile(only);
    this.rounds = rounds;
    this.round = round;
  }

  public void run() throws IOException, InterruptedException {
    compare("64 B round trips", 64, true);
    compare("64 B one way", 64, false);
    compare("1 MiB one way", 1 << 20, false);
  }

  private void compare(String title, int size, boolean roundTrips)
      throws IOException, InterruptedException {
    if (!only.matcher(title).find()) {
      return;
    }
    Map<String, Dialogue> callers = new LinkedHashMap<>();
    Map<String, double[]> rates = new LinkedHashMap<>();
    Map<String, String> garbage = new HashMap<>();
    try {
      for (String kind : roundTrips ? List.of("shm", "tcp", "aeron") : List.of("shm", "aeron")) {
        callers.put(kind, Jvm.start(IpcProcess.class, kind, size, roundTrips));
      }
      if (release) {
        callers.put(
            "shm of " + Build.RELEASE_VERSION,
            Jvm.start(Build.RELEASE, IpcProcess.class, "shm", size, roundTrips));
      }
      for (int i = -WARM_UPS; i < rounds; i++) {
        for (Map.Entry<String, Dialogue> each : callers.entrySet()) {
          String[] figures =
              each.getValue().ask((i < 0 ? WARM_UP : round).toNanos()).split(" ", -1);
          rates.computeIfAbsent(each.getKey(), _ -> new double[rounds])[Math.max(0, i)] =
              Double.parseDouble(figures[0]);
          garbage.put(each.getKey(), figures[1]);
        }
        if (i >= 0 && Ucx.isInstalled()) {
          rates.computeIfAbsent("ucx", _ -> new double[rounds])[i] =
              Ucx.rate(
                  size,
                  roundTrips,
                  (long) (requireNonNull(rates.get("shm"))[i] * round.toNanos() / 1e9));
        }
      }
    } finally {
      callers.values().forEach(Dialogue::close);
    }
    System.out.printf(
        "%n%-18s %12s %10s  %s%n", title, "a second", "garbage B", "Cuttle's shm against it");
    rates.forEach(
        (kind, own) ->
            System.out.printf(
                Locale.ROOT,
                "%-18s %,12.0f %10s  %s%n",
                kind,
                Figures.median(DoubleStream.of(own)),
                garbage.getOrDefault(kind, ""),
                kind.equals("shm") ? "" : Figures.ratio(requireNonNull(rates.get("shm")), own)));
    if (!Ucx.isInstalled()) {
      System.out.println("UCX is left out: install ucx-utils.");
    }
  }
}
