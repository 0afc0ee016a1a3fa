package org.cuttle;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Named.named;

import java.io.IOException;
import java.lang.ref.WeakReference;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.Function;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Stages that are derived from a request's future. They sit above the transport, so TCP serves. */
class DerivedStageTest extends Rig {
  interface Derivation extends Function<CompletableFuture<RetainedMessage>, CompletableFuture<?>> {}

  private final Recorder atServer = Recorder.keeping();
  private Connection connection;

  DerivedStageTest() {
    super(Fabric.TCP);
  }

  @BeforeEach
  void connect() throws IOException {
    connection = client(new Recorder()).connect(server(atServer).address());
  }

  static List<Named<Derivation>> derivations() {
    return List.of(
        named("thenApply", reply -> reply.thenApply(DerivedStageTest::typeOf)),
        named("handleAsync", reply -> reply.handleAsync((_, _) -> 0)),
        named("exceptionally", reply -> reply.exceptionally(_ -> null)),
        named("copy", CompletableFuture::copy),
        named(
            "a chain",
            reply ->
                reply
                    .thenApply(DerivedStageTest::typeOf)
                    .thenCompose(CompletableFuture::completedFuture)
                    .copy()
                    .thenCombine(completedFuture(1), Integer::sum)));
  }

  static List<Named<Consumer<CompletableFuture<Integer>>>> completions() {
    return List.of(
        named("complete", stage -> stage.complete(0)),
        named("completeExceptionally", stage -> stage.completeExceptionally(new IOException())),
        named("orTimeout", stage -> awaitDone(stage.orTimeout(1, MILLISECONDS))),
        named(
            "completeOnTimeout", stage -> awaitDone(stage.completeOnTimeout(0, 1, MILLISECONDS))));
  }

  @ParameterizedTest
  @MethodSource("derivations")
  void cancellingAStageCancelsTheRequest(Derivation derive) throws Exception {
    CompletableFuture<RetainedMessage> reply = request();
    CompletableFuture<?> stage = derive.apply(reply);
    try (RetainedMessage request = atServer.kept.take()) {
      assertThat(stage.cancel(false)).isTrue();
      assertThat(stage).isCancelled();
      assertThat(reply).isCancelled();
      assertThat(Internals.pendingRequests(connection)).isZero();
      await("the handler to be told", request::isCancelled);
    }
  }

  @ParameterizedTest
  @MethodSource("completions")
  void completingAStageFromOutsideCancelsTheRequest(Consumer<CompletableFuture<Integer>> complete)
      throws Exception {
    CompletableFuture<RetainedMessage> reply = request();
    try (RetainedMessage request = atServer.kept.take()) {
      complete.accept(reply.thenApply(DerivedStageTest::typeOf).thenApply(type -> type + 1));
      await("the handler to be told", request::isCancelled);
      assertThat(reply).isCancelled();
    }
  }

  @Test
  void completingACopyLeavesTheReplyToTheOriginal() throws Exception {
    CompletableFuture<RetainedMessage> reply = request();
    CompletableFuture<Integer> type = reply.thenApply(DerivedStageTest::typeOf);
    assertThat(reply.copy().completeExceptionally(new TimeoutException())).isTrue();
    assertThat(type.copy().thenApply(it -> it + 1).complete(0)).isTrue();
    answer(7);
    assertThat(type).succeedsWithin(PATIENCE).isEqualTo(7);
  }

  @Test
  void cancellingAStageAfterTheReplyHasComeLeavesTheReplyOpen() throws Exception {
    CompletableFuture<RetainedMessage> reply = request();
    CompletableFuture<?> stage = reply.thenCompose(_ -> new CompletableFuture<>());
    answer(7);
    try (RetainedMessage arrived = reply.get()) {
      assertThat(stage.cancel(false)).isTrue();
      assertThat(isIntact(arrived)).isTrue();
    }
  }

  @ParameterizedTest
  @MethodSource("derivations")
  void aWorkerMayPollAStageButNotWaitForIt(Derivation derive) {
    CompletableFuture<RetainedMessage> reply = request();
    assertRefusedOnAWorker(derive.apply(reply));
    reply.cancel(false);
  }

  @Test
  void aStageDoesNotKeepTheFutureAndStillRefusesAWorkerWithoutIt() throws Exception {
    CompletableFuture<RetainedMessage> reply = request();
    CompletableFuture<?> stage =
        reply.thenApply(DerivedStageTest::typeOf).thenCompose(_ -> new CompletableFuture<>());
    WeakReference<?> future = new WeakReference<>(reply);
    reply = null;
    answer(7);
    await(
        "the future to be collected",
        () -> {
          System.gc();
          return future.refersTo(null);
        });
    assertRefusedOnAWorker(stage);
    assertThat(stage.cancel(false)).isTrue();
  }

  private void assertRefusedOnAWorker(CompletableFuture<?> stage) {
    Runnable waits =
        () -> {
          assertThatThrownBy(() -> stage.get(1, SECONDS)).hasMessageContaining("must not block");
          assertThatThrownBy(stage::get).hasMessageContaining("must not block");
          assertThatThrownBy(stage::join).hasMessageContaining("must not block");
          assertThatThrownBy(() -> stage.get(0, SECONDS)).isInstanceOf(TimeoutException.class);
        };
    assertThat(CompletableFuture.runAsync(waits, connection::execute)).succeedsWithin(PATIENCE);
  }

  private CompletableFuture<RetainedMessage> request() {
    return connection.request(message(1, 10), PATIENCE);
  }

  private void answer(int type) throws InterruptedException {
    try (RetainedMessage request = atServer.kept.take()) {
      assertThat(request.reply(message(type, 100_000))).isEqualTo(SendResult.ACCEPTED);
    }
  }

  private static void awaitDone(CompletableFuture<?> stage) {
    await("the time-out", stage::isDone);
  }

  private static int typeOf(RetainedMessage reply) {
    try (reply) {
      return reply.type();
    }
  }
}
