package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Calls that are made on behalf of other calls. A request's type is the number of hops still to go.
 */
@OnEveryFabric
class ChainTest extends Rig {
  private static final int MAX_DEPTH = 8;

  ChainTest(Fabric fabric) {
    super(fabric);
  }

  private static void passOn(Message request, Connection next, Envelope copy) {
    try {
      if (request.type() > 0) {
        next.requestBlocking(copy.type(request.type() - 1), PATIENCE).close();
      }
      request.reply(new Envelope(0));
    } catch (IOException | TimeoutException | InterruptedException e) {
      request.fail(Fate.of(e) + ": " + e.getMessage());
    }
  }

  private static void callBack(Connection caller, Message request) {
    passOn(request, caller, new Envelope(0));
  }

  /**
   * Makes nodes that each pass requests to the next, and has far more writes in flight than they
   * can hold.
   */
  private void writeToRing(
      UnaryOperator<MessengerBuilder> settings, BiConsumer<Message, Connection> handler)
      throws Exception {
    List<Messenger> nodes = new ArrayList<>();
    List<Connection> next = new CopyOnWriteArrayList<>();
    for (int i : range(3)) {
      nodes.add(
          start(
              settings
                  .apply(builder("node" + i, (_, write) -> handler.accept(write, next.get(i))))
                  .memoryLimit(4 * MIB)
                  .bind(anyPort())));
    }
    range(3).forEach(i -> next.add(nodes.get(i).connect(nodes.get((i + 1) % 3).address())));
    Messenger client = client(new Recorder());
    List<CompletableFuture<RetainedMessage>> writes = new ArrayList<>();
    for (Messenger node : nodes) {
      Connection primary = client.connect(node.address());
      range(12).forEach(_ -> writes.add(primary.request(message(MAX_DEPTH, 20 * KIB), PATIENCE)));
    }
    for (CompletableFuture<RetainedMessage> write : writes) {
      write.get().close();
    }
  }

  @Test
  void aRingFinishesThoughEachNodeHasOnePlaceForHandlers() throws Exception {
    writeToRing(
        builder -> builder.dispatchConcurrently(1),
        (write, next) -> passOn(write, next, message(0, 20 * KIB)));
  }

  @Test
  void aRingFinishesThoughItsCallbacksTakeTurns() throws Exception {
    writeToRing(
        MessengerBuilder::dispatchOnVirtualThreads,
        (write, next) -> passOn(write, next, Envelope.of(write)));
  }

  @Test
  void aRingFinishesThoughAThrottleAdmitsOneMessageAndTheWorkMovesToAnotherThread()
      throws Exception {
    writeToRing(
        builder -> builder.throttle(1, 1),
        (write, next) -> {
          RetainedMessage kept = write.retain();
          Thread.startVirtualThread(
              () -> {
                try (kept) {
                  passOn(kept, next, new Envelope(0).onBehalfOf(kept));
                }
              });
        });
  }

  @Test
  void aCallThatFollowsOnFromAReplyIsMadeOnTheSameBehalf() throws Exception {
    writeToRing(
        builder -> builder.throttle(1, 1),
        (write, next) -> {
          if (write.type() < MAX_DEPTH) {
            write.reply(new Envelope(0));
            return;
          }
          RetainedMessage kept = write.retain();
          var _ =
              next.request(new Envelope(0), PATIENCE)
                  .thenAccept(RetainedMessage::close)
                  .thenCompose(_ -> next.request(new Envelope(0), PATIENCE))
                  .thenAccept(
                      second -> {
                        try (second;
                            kept) {
                          kept.reply(new Envelope(0));
                        }
                      });
        });
  }

  @Test
  void aCallBackRunsOnlyWhileTheHandlerBeforeItWaits() throws Exception {
    AtomicInteger running = new AtomicInteger();
    Queue<Integer> seen = new ConcurrentLinkedQueue<>();
    Dispatcher counting =
        (caller, request) -> {
          seen.add(running.incrementAndGet());
          CompletableFuture<RetainedMessage> back =
              request.type() == 0
                  ? null
                  : caller.request(new Envelope(request.type() - 1), PATIENCE);
          running.decrementAndGet();
          if (back != null) {
            back.thenAccept(RetainedMessage::close).join();
          }
          seen.add(running.incrementAndGet());
          request.reply(new Envelope(0));
          running.decrementAndGet();
        };
    Messenger server =
        start(builder("server", counting).dispatchOnVirtualThreads().bind(anyPort()));
    Connection connection =
        start(builder("client", ChainTest::callBack).dispatchOnVirtualThreads())
            .connect(server.address());
    for (var reply :
        range(10).stream().map(_ -> connection.request(new Envelope(4), PATIENCE)).toList()) {
      reply.get().close();
    }
    assertThat(seen).hasSize(10 * 3 * 2).containsOnly(1);
  }

  @Test
  void aHandlerThatHoldsALockGoesOnThoughADeeperOneWaitsForThatLock() throws Exception {
    ReentrantLock lock = new ReentrantLock();
    Dispatcher locking =
        (caller, request) -> {
          lock.lock();
          try {
            callBack(caller, request);
          } finally {
            lock.unlock();
          }
        };
    BlockingQueue<CompletableFuture<RetainedMessage>> deeper = new LinkedBlockingQueue<>();
    Dispatcher notWaiting =
        (caller, request) -> {
          deeper.add(caller.request(new Envelope(0), PATIENCE));
          await("the deeper handler", lock::hasQueuedThreads);
          request.reply(new Envelope(0));
        };
    Messenger server = start(builder("server", locking).dispatchOnVirtualThreads().bind(anyPort()));
    start(builder("client", notWaiting).dispatchOnVirtualThreads())
        .connect(server.address())
        .requestBlocking(new Envelope(1), PATIENCE)
        .close();
    deeper.take().get().close();
  }

  @Test
  void aChainThatIsTooDeepFailsAtOnceAndSaysSo() throws Exception {
    Messenger server =
        start(builder("server", ChainTest::callBack).dispatchConcurrently(1).bind(anyPort()));
    Connection connection =
        start(builder("client", ChainTest::callBack).dispatchConcurrently(1))
            .connect(server.address());
    connection.requestBlocking(new Envelope(MAX_DEPTH), PATIENCE).close();
    BlockingQueue<Throwable> failures = new LinkedBlockingQueue<>();
    Dispatcher endless =
        (caller, request) -> {
          Replier replier = request.replier();
          var _ =
              caller
                  .request(new Envelope(request.type() + 1), PATIENCE)
                  .whenComplete(
                      (_, failure) -> {
                        failures.add(failure);
                        replier.fail("the chain has failed");
                      });
        };
    assertThat(
            client(endless).connect(server(endless).address()).request(new Envelope(0), PATIENCE))
        .failsWithin(PATIENCE);
    assertThat(failures).hasSize(MAX_DEPTH + 1);
    assertThat(failures.element())
        .hasMessageContainingAll("chain of calls is too deep", "depth of 8");
    assertThat(Fate.of(failures.element())).isEqualTo(Fate.NEVER_SENT);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRelayThatNobodyWaitsForCanGoOnForEver(boolean answersFirst) throws Exception {
    CompletableFuture<Void> done = new CompletableFuture<>();
    Dispatcher relay =
        (caller, request) -> {
          Envelope next = new Envelope(request.type() - 1);
          if (answersFirst) {
            request.reply(new Envelope(0));
          } else {
            next.onBehalfOf(null);
          }
          if (request.type() == 0) {
            done.complete(null);
          } else {
            var _ =
                caller
                    .request(next, PATIENCE)
                    .thenAccept(RetainedMessage::close)
                    .exceptionally(
                        failure -> {
                          done.completeExceptionally(failure);
                          return null;
                        });
          }
          request.reply(new Envelope(0));
        };
    client(relay)
        .connect(server(relay).address())
        .requestBlocking(new Envelope(4 * MAX_DEPTH), PATIENCE)
        .close();
    assertThat(done).succeedsWithin(PATIENCE);
  }

  /**
   * A cancelled handler still takes up one of the places for handlers. If its calls started again
   * at depth 0, they could wait for a chain that needs that place.
   */
  @Test
  void aHandlerThatWasCancelledKeepsItsDepth() throws Exception {
    BlockingQueue<RetainedMessage> requests = new LinkedBlockingQueue<>();
    Connection connection =
        client(new Recorder())
            .connect(server((_, request) -> requests.add(request.retain())).address());
    Envelope next = new Envelope(0);
    for (int _ : range(MAX_DEPTH + 1)) {
      CompletableFuture<RetainedMessage> reply = connection.request(next, PATIENCE);
      try (RetainedMessage request = requests.take()) {
        reply.cancel(false);
        await("the cancel", request::isCancelled);
        next.onBehalfOf(request);
      }
    }
    assertThat(connection.request(next, PATIENCE))
        .failsWithin(PATIENCE)
        .withThrowableThat()
        .withMessageContaining("too deep");
  }

  @Test
  void aRequestOnNobodysBehalfKeepsItsOrderWithPlainMessages() throws Exception {
    Recorder atClient = new Recorder();
    Messenger server =
        server(
            (caller, _) -> {
              caller.send(message(0, 200 * KIB));
              var _ = caller.request(message(1, 0).onBehalfOf(null), PATIENCE);
              caller.send(message(2, 0));
            });
    client(atClient).connect(server.address()).send(message(0, 0));
    assertThat(atClient.awaitTypes(3)).isEqualTo(range(3));
    server.markDownAll();
  }
}
