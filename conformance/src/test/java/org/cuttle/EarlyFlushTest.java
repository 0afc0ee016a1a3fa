package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;

/** Answers leave while slow handlers are still working through the bundle of their requests. */
class EarlyFlushTest extends Rig {
  private static final int BUNDLE = 64;

  EarlyFlushTest() {
    super(Fabric.TCP);
  }

  /** Sends them all in one pass of the worker, so that they travel together. */
  private static List<CompletableFuture<RetainedMessage>> request(
      Connection connection, int first) {
    CompletableFuture<List<CompletableFuture<RetainedMessage>>> sent = new CompletableFuture<>();
    connection.execute(
        () -> {
          List<CompletableFuture<RetainedMessage>> replies = new ArrayList<>();
          for (int i = 0; i < BUNDLE; i++) {
            replies.add(connection.request(new Envelope(first + i), PATIENCE));
          }
          sent.complete(replies);
        });
    return sent.join();
  }

  private static void work() {
    for (long start = System.nanoTime(); System.nanoTime() - start < 10_000; ) {
      Thread.onSpinWait();
    }
  }

  @Test
  void theFirstAnswerArrivesBeforeTheLastRequestIsHandled() throws Exception {
    CompletableFuture<Boolean> firstArrived = new CompletableFuture<>();
    Messenger server =
        server(
            (_, request) -> {
              work();
              if (request.type() == BUNDLE - 1) {
                firstArrived
                    .completeOnTimeout(false, PATIENCE.toSeconds() / 2, TimeUnit.SECONDS)
                    .join();
              }
              request.reply(new Envelope(0));
            });
    List<CompletableFuture<RetainedMessage>> replies =
        request(client(new Recorder()).connect(server.address()).awaitConnected(PATIENCE), 0);
    replies.getFirst().join();
    firstArrived.complete(true);
    replies.forEach(reply -> reply.join().close());
    assertThat(firstArrived.join()).isTrue();
  }

  @Test
  void aLinkThatBreaksInTheMiddleOfABundleLosesAndRepeatsNothing() throws Exception {
    Faults faults = new Faults(1);
    Recorder atClient = new Recorder();
    List<Integer> handled = new CopyOnWriteArrayList<>();
    Dispatcher handler =
        (_, request) -> {
          work();
          handled.add(request.type());
          if (request.type() % BUNDLE == 1) {
            faults.breakAll();
            // The client closes its socket, so this end's next writes fail.
            atClient.awaitEvents("interrupted", request.type() / BUNDLE + 1);
          }
          request.reply(new Envelope(request.type()));
        };
    Connection connection =
        start(builder("client", atClient, faults)).connect(server(handler).address());
    for (int first = 0; first < 10 * BUNDLE; first += BUNDLE) {
      request(connection.awaitConnected(PATIENCE), first).forEach(reply -> reply.join().close());
    }
    assertThat(handled).isEqualTo(range(10 * BUNDLE));
    assertThat(connection.reconnects()).isPositive();
  }
}
