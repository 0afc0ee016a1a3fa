package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import org.cuttle.memory.os.Libc;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A worker is pinned, and the threads that it starts are not. */
class PinningTest extends Rig {
  private String all;
  private String one;

  PinningTest() {
    super(Fabric.TCP);
  }

  @BeforeEach
  void chooseAProcessor() {
    assumeTrue(Libc.isAvailable(), "Pinning needs Linux and native access");
    all = allowedCpus();
    one = all.replaceAll(".*\\D", "");
    assumeTrue(!one.equals(all), "With one processor, a pinned thread looks like any other");
  }

  private static String allowedCpus() {
    try {
      return Files.readAllLines(Path.of("/proc/thread-self/status")).stream()
          .filter(line -> line.startsWith("Cpus_allowed_list"))
          .findFirst()
          .orElseThrow()
          .replaceAll(".*\\s", "");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private Connection pinned() throws IOException {
    return start(builder("pinned", new Recorder()).pinWorkers(Integer.parseInt(one))).self();
  }

  private static <T> T onWorker(Connection connection, Callable<T> task) {
    FutureTask<T> result = new FutureTask<>(task);
    connection.execute(result);
    assertThat(result).succeedsWithin(PATIENCE);
    return result.resultNow();
  }

  @Test
  void anExecutorsThreadIsNeverPinnedAndTheWorkerIsPinnedAgain() throws Exception {
    Connection connection = pinned();
    assertThat(onWorker(connection, PinningTest::allowedCpus)).isEqualTo(one);
    try (ExecutorService pool = Executors.newFixedThreadPool(1)) {
      assertThat(onWorker(connection, () -> pool.submit(PinningTest::allowedCpus).get()))
          .isEqualTo(all);
    }
    await("the pin", () -> onWorker(connection, PinningTest::allowedCpus).equals(one));
  }

  @Test
  void aVirtualThreadDoesNotCostTheWorkerItsPin() throws Exception {
    Callable<String> afterMakingOne =
        () -> {
          var _ = Thread.ofVirtual().unstarted(() -> {});
          return allowedCpus();
        };
    assertThat(onWorker(pinned(), afterMakingOne)).isEqualTo(one);
  }

  @Test
  void aThreadThatInheritsNoThreadLocalsIsUnpinnedAndAnotherMessengersWorkerIsNot()
      throws Exception {
    Connection first = pinned();
    Connection second = pinned();
    assertThat(onWorker(second, PinningTest::allowedCpus)).isEqualTo(one);
    FutureTask<?> unpinned =
        new FutureTask<>(() -> await("all processors", () -> allowedCpus().equals(all)), null);
    first.execute(() -> Thread.ofPlatform().inheritInheritableThreadLocals(false).start(unpinned));
    unpinned.get();
    assertThat(onWorker(second, PinningTest::allowedCpus)).isEqualTo(one);
  }

  @Test
  void carriersAndTheCommonPoolThatAWorkerStartsUseEveryProcessor() throws Exception {
    GuestTest.run(PinningTest.class, one, "--enable-native-access=ALL-UNNAMED");
  }

  /** A new JVM has no carrier yet, and no thread in its common pool. */
  public static void main(String[] args) throws Exception {
    String all = allowedCpus();
    CompletableFuture<String> onCarrier = new CompletableFuture<>();
    CompletableFuture<String> reply = new CompletableFuture<>();
    CompletableFuture<Void> onCommonPool =
        reply.thenRunAsync(() -> await("all processors", () -> allowedCpus().equals(all)));
    try (Messenger messenger =
        Messenger.builder("pinned")
            .pinWorkers(Integer.parseInt(args[0]))
            .dispatchOnVirtualThreads()
            .dispatcher((_, _) -> onCarrier.complete(allowedCpus()))
            .start()) {
      messenger.self().send(new Envelope(0));
      assertThat(onCarrier.get()).isEqualTo(all);
      await("the pin", () -> !onWorker(messenger.self(), PinningTest::allowedCpus).equals(all));
      messenger.self().execute(() -> reply.complete(""));
      onCommonPool.get();
    }
  }
}
