package org.cuttle.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.stream.LongStream;

/**
 * One contender at one work, in a JVM of its own so that none shapes another's compiled code. It
 * runs a round for each line of input, which gives its nanoseconds, and is idle in between.
 */
public final class EchoProcess {
  private static final long SETTLE_MILLIS = 200;

  private EchoProcess() {}

  public static void main(String[] args) throws Exception {
    Contender contender = Contender.valueOf(args[0]);
    Work work = Work.parse(args[1]);
    BufferedReader in = new BufferedReader(new java.io.InputStreamReader(System.in, UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      Round round;
      try (Echo echo =
          contender.isCuttle()
              ? CuttleEcho.start(contender, work)
              : NettyEcho.start(contender, work)) {
        for (int waits = 0; echo.echoes() == 0 && waits < 1000; waits++) {
          Thread.sleep(10);
        }
        Thread.sleep(SETTLE_MILLIS);
        round = measure(echo, Duration.ofNanos(Long.parseLong(line)));
      }
      System.out.println(round.encode());
    }
  }

  private static Round measure(Echo echo, Duration length) throws InterruptedException {
    var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    long self = Thread.currentThread().threadId();
    long[] others = LongStream.of(threads.getAllThreadIds()).filter(id -> id != self).toArray();
    long bytes = -LongStream.of(threads.getThreadAllocatedBytes(others)).sum();
    long cpuNanos = -LongStream.of(threads.getThreadCpuTime(others)).sum();
    long echoes = -echo.echoes();
    long nanos = -System.nanoTime();
    Thread.sleep(length);
    nanos += System.nanoTime();
    echoes += echo.echoes();
    cpuNanos += LongStream.of(threads.getThreadCpuTime(others)).sum();
    bytes += LongStream.of(threads.getThreadAllocatedBytes(others)).sum();
    if (echoes == 0) {
      throw new IllegalStateException("Nothing was echoed");
    }
    return new Round(echoes * 1e9 / nanos, (double) cpuNanos / echoes, (double) bytes / echoes);
  }
}
