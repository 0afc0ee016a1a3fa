package org.cuttle.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import java.util.function.LongSupplier;
import java.util.stream.LongStream;
import javax.management.JMException;
import javax.management.ObjectName;
import org.HdrHistogram.Histogram;
import org.cuttle.Address;

/**
 * One contender at one work, in a JVM of its own so that none shapes another's compiled code. It
 * runs a round for each line of input, which gives its nanoseconds, and is idle in between.
 */
public final class EchoProcess {
  private static final long SETTLE_MILLIS = 100;
  private static final int MAX_SETTLES = 20;
  private static final String LOOPBACK = "127.0.0.1";

  private EchoProcess() {}

  /**
   * Takes the contender, the work, and the address of a {@link Remote} if the server is to be
   * there.
   */
  public static void main(String[] args) throws Exception {
    Contender contender = Contender.valueOf(args[0]);
    Work work = Work.parse(args[1]);
    Address remote = args.length > 2 ? Address.parse(args[2]) : null;
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      Round round;
      Load load = new Load(work);
      try (Echo.Server server =
              remote == null
                  ? contender.echo(work).serve(contender, work, LOOPBACK)
                  : Remote.ask(remote, contender, work);
          Echo.Client client =
              contender
                  .echo(work)
                  .dial(
                      contender,
                      work,
                      remote == null ? LOOPBACK : remote.host(),
                      server.port(),
                      load);
          load) {
        load.drive(client);
        for (int waits = 0; load.echoes() == 0 && waits < 1000; waits++) {
          Thread.sleep(10);
        }
        settle();
        round = measure(load, Duration.ofNanos(Long.parseLong(line)));
      }
      System.out.println(round.encode());
    }
  }

  /** Setting up gives the compiler work, and while it does that it has one of the cores. */
  private static void settle() throws InterruptedException, JMException {
    CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
    for (int i = 0; i < MAX_SETTLES; i++) {
      long busyMillis = -compiler.getTotalCompilationTime();
      Thread.sleep(SETTLE_MILLIS);
      if (busyMillis + compiler.getTotalCompilationTime() < SETTLE_MILLIS / 20 && !isCompiling()) {
        return;
      }
    }
  }

  /** A method's time counts only once it is compiled, and a large one takes half a second. */
  private static boolean isCompiling() throws JMException {
    return ManagementFactory.getPlatformMBeanServer()
        .invoke(
            new ObjectName("com.sun.management:type=DiagnosticCommand"),
            "compilerQueue",
            null,
            null)
        .toString()
        .contains("::");
  }

  private static Round measure(Load load, Duration length) throws InterruptedException {
    var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    long self = Thread.currentThread().threadId();
    long[] others = LongStream.of(threads.getAllThreadIds()).filter(id -> id != self).toArray();
    List<ProcessHandle> children = ProcessHandle.current().children().toList();
    LongSupplier cpu =
        () ->
            LongStream.of(threads.getThreadCpuTime(others)).sum()
                + children.stream()
                    .mapToLong(
                        each -> each.info().totalCpuDuration().orElse(Duration.ZERO).toNanos())
                    .sum();
    load.latency.reset();
    long bytes = -LongStream.of(threads.getThreadAllocatedBytes(others)).sum();
    long cpuNanos = -cpu.getAsLong();
    long echoes = -load.echoes();
    long nanos = -System.nanoTime();
    Thread.sleep(length);
    nanos += System.nanoTime();
    echoes += load.echoes();
    cpuNanos += cpu.getAsLong();
    bytes += LongStream.of(threads.getThreadAllocatedBytes(others)).sum();
    if (echoes == 0) {
      throw new IllegalStateException("Nothing was echoed");
    }
    Histogram times = load.latency.getIntervalHistogram();
    return new Round(
        echoes * 1e9 / nanos,
        (double) cpuNanos / echoes,
        (double) bytes / echoes,
        times.getValueAtPercentile(50) / 1e3,
        times.getValueAtPercentile(99) / 1e3,
        times.getValueAtPercentile(99.9) / 1e3);
  }
}
