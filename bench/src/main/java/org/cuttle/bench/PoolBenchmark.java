package org.cuttle.bench;

import io.netty.buffer.AdaptiveByteBufAllocator;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;
import org.openjdk.jmh.results.format.ResultFormatFactory;
import org.openjdk.jmh.results.format.ResultFormatType;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Taking and releasing 16 KiB chunks, and finding a chunk from an address. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 5, time = 1)
@Fork(
    value = 1,
    jvmArgsAppend = {
      "--sun-misc-unsafe-memory-access=allow",
      "-Dio.netty.noUnsafe=false",
      "-Dio.netty.leakDetection.level=disabled",
      // Netty keeps its per-thread caches for its own threads.
      "-Djmh.executor=CUSTOM",
      "-Djmh.executor.class=org.cuttle.bench.PoolBenchmark$NettyThreads"
    })
public class PoolBenchmark {
  private static final int CHUNK_BYTES = 16 * 1024;

  private final Cluster cluster = Cluster.allocate(CHUNK_BYTES, 1024, HugePages.OFF);
  private final AdaptiveByteBufAllocator netty = new AdaptiveByteBufAllocator(true, true);
  private final long[] handles = new long[16];
  private long offset;

  /** JMH's executor, on the kind of thread that Netty's event loops run on. */
  public static final class NettyThreads extends java.util.concurrent.ThreadPoolExecutor {
    public NettyThreads(int threads, String prefix) {
      super(
          threads,
          threads,
          0,
          TimeUnit.SECONDS,
          new LinkedBlockingQueue<>(),
          new io.netty.util.concurrent.DefaultThreadFactory(prefix, true));
    }
  }

  static void run() throws RunnerException {
    System.err.println("pool (JMH, about 40 s)");
    OptionsBuilder options = new OptionsBuilder();
    options
        .include(PoolBenchmark.class.getName())
        .verbosity(VerboseMode.SILENT)
        .shouldFailOnError(true);
    ResultFormatFactory.getInstance(ResultFormatType.TEXT, System.out)
        .writeOut(new Runner(options.build()).run());
  }

  @Benchmark
  public void takeAndRelease() {
    cluster.release(cluster.take());
  }

  @Benchmark
  public void takeAndReleaseSixteen() {
    cluster.release(handles, cluster.take(16L * CHUNK_BYTES, handles));
  }

  @Benchmark
  public boolean takeAndReleaseInNetty() {
    return netty.directBuffer(CHUNK_BYTES).release();
  }

  @Benchmark
  public int chunkForAddress() {
    offset = (offset + 40_507) & (1024L * CHUNK_BYTES - 1);
    return cluster.indexOf(cluster.base() + offset);
  }
}
