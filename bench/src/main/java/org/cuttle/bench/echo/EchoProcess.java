package org.cuttle.bench.echo;

import static java.util.Objects.requireNonNull;

import java.io.Closeable;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.LongStream;
import org.HdrHistogram.Histogram;
import org.cuttle.bench.harness.Dialogue;
import org.jspecify.annotations.Nullable;

/**
 * The client or the server of one contender's echo, in a JVM of its own. It does what its {@link
 * EchoPair} tells it, and is idle between rounds.
 */
public final class EchoProcess {
  enum Step {
    /** Takes the keys for TLS. */
    KEYS,
    /** Starts a server on a host, and answers with its port. */
    SERVE,
    /** Starts a client for a host and a port, and answers once its first echo has come back. */
    DIAL,
    /** Starts to measure. */
    START,
    /**
     * Answers with the nanoseconds, processor time and garbage since {@link #START}, and a client's
     * echoes.
     */
    STOP,
    /** Answers with a client's percentiles of latency between {@link #START} and {@link #STOP}. */
    LATENCY,
    /** Closes the server or the client. */
    CLOSE,
    /** Answers with the most MiB that have ever been resident. */
    PEAK
  }

  private static final int FIRST_ECHO_MILLIS = 10_000;

  private final com.sun.management.ThreadMXBean threadBean =
      (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
  private final Contender contender;
  private final Work work;
  private final ArrayDeque<Closeable> open = new ArrayDeque<>();
  private Load load;
  private long[] threads = {};
  private List<ProcessHandle> children = List.of();
  private long[] atStart = {};
  private @Nullable Histogram latency;

  private EchoProcess(Contender contender, Work work) {
    this.contender = contender;
    this.work = work;
    this.load = new Load(work);
  }

  /** Takes the contender and the work. */
  public static void main(String[] args) {
    EchoProcess process = new EchoProcess(Contender.valueOf(args[0]), Work.parse(args[1]));
    // The floor's ends are programs of their own, which must not outlive this one.
    Runtime.getRuntime()
        .addShutdownHook(
            new Thread(() -> ProcessHandle.current().children().forEach(ProcessHandle::destroy)));
    Dialogue.answerAll(process::answer);
  }

  private Object answer(List<String> words) throws Exception {
    return switch (Step.valueOf(words.getFirst())) {
      case KEYS -> {
        SelfSigned.use(words.get(1));
        yield "";
      }
      case SERVE -> {
        Echo.Server server = contender.echo(work).serve(contender, work, words.get(1));
        open.push(server);
        yield server.port();
      }
      case DIAL -> {
        dial(words.get(1), Integer.parseInt(words.get(2)));
        yield "";
      }
      case START -> {
        start();
        yield "";
      }
      case STOP -> stop();
      case LATENCY -> Dialogue.line(micros(50), micros(99), micros(99.9));
      case CLOSE -> {
        while (!open.isEmpty()) {
          open.pop().close();
        }
        yield "";
      }
      case PEAK -> peakMib();
    };
  }

  private void dial(String host, int port) throws Exception {
    load = new Load(work);
    Echo.Client client = contender.echo(work).dial(contender, work, host, port, load);
    open.push(client);
    open.push(load);
    load.drive(client);
    for (int waits = 0; load.echoes() == 0 && waits < FIRST_ECHO_MILLIS; waits++) {
      Thread.sleep(1);
    }
    if (load.echoes() == 0) {
      throw new IOException("Nothing was echoed in " + FIRST_ECHO_MILLIS + " ms");
    }
  }

  private void start() {
    long self = Thread.currentThread().threadId();
    threads = LongStream.of(threadBean.getAllThreadIds()).filter(id -> id != self).toArray();
    children = ProcessHandle.current().children().toList();
    load.latency.reset();
    atStart = totals();
  }

  private String stop() {
    long[] now = totals();
    latency = load.latency.getIntervalHistogram();
    return Dialogue.line(
        now[0] - atStart[0], now[1] - atStart[1], now[2] - atStart[2], now[3] - atStart[3]);
  }

  /**
   * Processor time and garbage are slow to read. So the clock and the count of echoes are read last
   * and together, which keeps the rate exact.
   */
  private long[] totals() {
    long cpuNanos =
        LongStream.of(threadBean.getThreadCpuTime(threads)).sum()
            + children.stream()
                .mapToLong(each -> each.info().totalCpuDuration().orElse(Duration.ZERO).toNanos())
                .sum();
    long garbageBytes = LongStream.of(threadBean.getThreadAllocatedBytes(threads)).sum();
    return new long[] {System.nanoTime(), cpuNanos, garbageBytes, load.echoes()};
  }

  private double micros(double percentile) {
    return requireNonNull(latency).getValueAtPercentile(percentile) / 1e3;
  }

  private static long peakMib() throws IOException {
    return Pattern.compile("VmHWM:\\s+(\\d+)")
        .matcher(Files.readString(Path.of("/proc/self/status")))
        .results()
        .mapToLong(kib -> Long.parseLong(kib.group(1)) / 1024)
        .sum();
  }
}
