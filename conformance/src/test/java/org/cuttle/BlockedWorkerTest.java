package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A close returns though a callback does not, and finishes by itself once the callback has. */
class BlockedWorkerTest extends Rig {
  /** Far more than a close with no time-out may take, when a callback blocks it. */
  private static final Duration SOON = Duration.ofSeconds(9);

  BlockedWorkerTest() {
    super(Fabric.TCP);
  }

  @Test
  @Tag("long")
  void itsStackIsInTheDump() throws Exception {
    Messenger messenger = client(new Recorder());
    try (AutoCloseable _ = holdWorker(messenger.self())) {
      assertThat(messenger.dump()).contains("worker 0 does not answer", "holdWorker");
    }
  }

  @Test
  void aDrainReturnsAndClosesAndLogsTheStackWhileTheOtherWorkersStop() throws Exception {
    Messenger messenger =
        start(builder("blocked", new Recorder()).workers(3).closeTimeout(Duration.ZERO));
    try (Log log = new Log();
        AutoCloseable _ = holdWorker(messenger.self())) {
      assertThat(async(() -> messenger.drain(Duration.ZERO))).succeedsWithin(SOON);
      assertThat(log.text()).contains("cuttle-blocked-0 has not stopped", "holdWorker");
      await("the others to stop", () -> threadsNamed("cuttle-blocked-") == 1);
    }
    await("the last to stop", () -> threadsNamed("cuttle-blocked-") == 0);
  }

  @ParameterizedTest
  @ValueSource(strings = {"worker", "executor", "poller"})
  void aCloseReturnsAndTheBlockedHandlersMessageStaysValid(String thread) throws Exception {
    Semaphore entered = new Semaphore(0);
    Semaphore leave = new Semaphore(0);
    CompletableFuture<Boolean> intact = new CompletableFuture<>();
    Dispatcher blocking =
        (_, message) -> {
          entered.release();
          leave.acquireUninterruptibly();
          intact.complete(isIntact(message));
        };
    MessengerBuilder builder =
        builder("server", blocking).closeTimeout(Duration.ZERO).bind(anyPort());
    Messenger server =
        switch (thread) {
          case "worker" -> start(builder);
          case "executor" -> start(builder.dispatchOnVirtualThreads());
          default -> track(builder.startPolled());
        };
    if (thread.equals("poller")) {
      var _ =
          async(
              () ->
                  await(
                      "the worker to stop",
                      () -> {
                        server.poll();
                        return Internals.hasStopped(server);
                      }));
    }
    Messenger client = start(builder("client", new Recorder()).closeTimeout(Duration.ZERO));
    send(client.connect(server.address(), Policy.lossyClient()), 1, 5000);
    entered.acquire();
    try {
      assertThat(async(server::close)).succeedsWithin(SOON);
      client(new Recorder()); // It would take over and zero any memory that had been freed.
    } finally {
      leave.release();
    }
    assertThat(intact).succeedsWithin(PATIENCE).isEqualTo(true);
  }

  private static long threadsNamed(String prefix) {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(each -> each.getName().startsWith(prefix))
        .count();
  }
}
