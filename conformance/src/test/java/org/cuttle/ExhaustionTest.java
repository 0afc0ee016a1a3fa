package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/**
 * The heap and direct memory really run out, in a process of its own. What that hits is above the
 * transport, so TCP serves for all.
 */
class ExhaustionTest {
  private static final int ROUNDS = 3;
  private static final int MESSAGES = 2000;

  private static volatile Object[] ballast;

  @Test
  void everyMessageHasItsFateAndTheWorkersLive() throws Exception {
    runInAProcess("send");
  }

  /** Any connection of that worker may have been left half changed. */
  @Test
  void aWorkerWhoseLoopThrowsEndsItsConnectionsEvenWithAFullHeap() throws Exception {
    runInAProcess("throw");
  }

  private static void runInAProcess(String scenario) throws Exception {
    Process process =
        new ProcessBuilder(
                System.getProperty("java.home") + "/bin/java",
                "-Xmx32m",
                "-XX:+UseSerialGC",
                "-XX:MaxDirectMemorySize=16m",
                "-cp",
                System.getProperty("java.class.path"),
                ExhaustionTest.class.getName(),
                scenario)
            .redirectErrorStream(true)
            .start();
    try {
      String output = new String(process.getInputStream().readAllBytes(), UTF_8);
      assertThat(process.waitFor()).as(output).isZero();
    } finally {
      process.destroyForcibly();
    }
  }

  public static void main(String[] args) {
    try {
      if (args[0].equals("send")) {
        sendWhileTheHeapFills();
      } else {
        throwWithAFullHeap();
      }
    } catch (Throwable e) {
      ballast = null;
      e.printStackTrace(System.out);
      Runtime.getRuntime().halt(1);
    }
  }

  private static void sendWhileTheHeapFills() throws Exception {
    AtomicInteger dispatched = new AtomicInteger();
    AtomicInteger fates = new AtomicInteger();
    AtomicInteger acknowledged = new AtomicInteger();
    AtomicInteger failures = new AtomicInteger();
    Receipt receipt =
        fate -> {
          fates.incrementAndGet();
          acknowledged.addAndGet(fate == Fate.ACKNOWLEDGED ? 1 : 0);
        };
    List<Envelope> messages =
        List.of(Rig.message(0, 100), Rig.message(1, 5000), Rig.message(2, 300_000));
    int accepted = 0;
    try (Messenger server =
            Messenger.builder("server")
                .bind("tcp://127.0.0.1:0")
                .errorHandler(_ -> failures.incrementAndGet())
                .dispatcher((_, _) -> dispatched.incrementAndGet())
                .start();
        Messenger client =
            Messenger.builder("client").errorHandler(_ -> failures.incrementAndGet()).start()) {
      // The first round has memory, and ends its connection. So it loads the classes that the rest
      // need.
      for (int round = 0; round <= ROUNDS; round++) {
        Connection connection = client.connect(server.address()).awaitConnected(Rig.PATIENCE);
        int before = failures.get();
        for (int i = 0; i < MESSAGES && failures.get() == before; i++) {
          try {
            if (round > 0 && i % 100 == 10) {
              fillHeap();
            }
            accepted +=
                connection.send(messages.get(i % 3), receipt) == SendResult.ACCEPTED ? 1 : 0;
          } catch (OutOfMemoryError notQueued) {
            ballast = null;
          }
        }
        ballast = null;
        int total = accepted;
        Rig.await("every fate", () -> fates.get() >= total);
        connection.markDown();
      }
      assertThat(Rig.fateOf(client.connect(server.address()), 0, 300_000))
          .isEqualTo(Fate.ACKNOWLEDGED);
    }
    System.out.println(
        accepted + " accepted, " + acknowledged + " acknowledged, " + failures + " failures");
    assertThat(fates).hasValue(accepted);
    assertThat(dispatched).hasValueGreaterThan(acknowledged.get());
    assertThat(failures).as("failures of the engine").hasPositiveValue();
  }

  private static void throwWithAFullHeap() throws Exception {
    CountDownLatch reported = new CountDownLatch(1);
    try (Messenger server = Messenger.builder("server").bind("tcp://127.0.0.1:0").start();
        Messenger client =
            Messenger.builder("client")
                .errorHandler(
                    _ -> {
                      ballast = null;
                      reported.countDown();
                    })
                .start()) {
      Connection connection = client.connect(server.address()).awaitConnected(Rig.PATIENCE);
      Error failure = new LinkageError("broken on purpose");
      Thread caller = Thread.currentThread();
      Internals.post(
          client,
          () -> {
            // The test's own thread needs heap until it waits for the report, so the heap is filled
            // only then.
            Rig.await("the caller to wait", () -> caller.getState() == Thread.State.WAITING);
            fillHeap();
            throw failure;
          });
      reported.await();
      Rig.await("the connection to end", () -> !connection.isOpen());
    }
  }

  private static void fillHeap() {
    for (int length = 1 << 18; length > 0; ) {
      try {
        Object[] more = new Object[length];
        more[0] = ballast;
        ballast = more;
      } catch (OutOfMemoryError e) {
        length /= 8;
      }
    }
  }
}
