package org.cuttle.bench;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.LongSummaryStatistics;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Fate;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Policy;
import org.cuttle.Receipt;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Figures;
import org.cuttle.bench.harness.Jvm;
import org.cuttle.metrics.Counter;

/**
 * Measures how fairly a receiver serves many senders when it has too little memory for them all,
 * and how much one stalled peer slows the others.
 */
public final class FairnessBenchmark {
  private static final int SENDERS = 64;
  private static final int LIVE_PEERS = 4;
  private static final Duration PATIENCE = Duration.ofMinutes(2);
  private static final int NARROW_BYTES = 256 * 1024;
  private static final Policy NARROW = Policy.statefulServer().withWindow(NARROW_BYTES);

  /** The senders' windows come to this much, and one process may have only four fifths of it. */
  private static final int SHORT_LIMIT_BYTES = SENDERS * NARROW_BYTES;

  /** What a receiving process is like. */
  private enum Receiver {
    SHORT_OF_MEMORY,
    LIVE,
    STUCK
  }

  private final Address bind;
  private final int rounds;
  private final Duration round;

  FairnessBenchmark(Address bind, int rounds, Duration round) {
    this.bind = bind;
    this.rounds = rounds;
    this.round = round;
  }

  /**
   * Runs a receiver. It takes the kind of {@link Receiver} and the address to bind. A stuck
   * receiver keeps what it is given until it is asked to release that. One message fills its
   * throttle, so the rest stay in the window.
   */
  public static void main(String[] args) throws IOException {
    Queue<RetainedMessage> kept = new ConcurrentLinkedQueue<>();
    MessengerBuilder builder = builder("receiver").bind(args[1]).dispatcher((_, _) -> {});
    Messenger receiver =
        (switch (Receiver.valueOf(args[0])) {
              case SHORT_OF_MEMORY ->
                  builder.policy(NARROW).memoryLimit(SHORT_LIMIT_BYTES).receiveMemory(3 << 20);
              case LIVE -> builder;
              case STUCK ->
                  builder
                      .policy(NARROW)
                      .throttle(NARROW_BYTES, 1)
                      .spin(Duration.ZERO)
                      .dispatcher((_, message) -> kept.add(message.retain()));
            })
            .start();
    Dialogue.answerAll(
        words ->
            switch (words.getFirst()) {
              case "address" -> receiver.address();
              case "received" -> requireNonNull(receiver.counters().get(Counter.MESSAGES_RECEIVED));
              case "release" -> {
                for (RetainedMessage message; (message = kept.poll()) != null; ) {
                  message.close();
                }
                yield "";
              }
              default -> throw new IllegalArgumentException(words.getFirst());
            });
  }

  void run() throws IOException, InterruptedException {
    System.out.printf("%nFairness on %s%n", bind.scheme());
    compete(16_000);
    compete(256 * 1024);
    stall();
  }

  /** Small messages compete for the chunks and the credits, and large ones for memoryLimit. */
  private void compete(int size) throws IOException, InterruptedException {
    try (Dialogue receiver = Jvm.start(FairnessBenchmark.class, Receiver.SHORT_OF_MEMORY, bind);
        Messenger sender = builder("sender").sendMemory(256 * 1024).start()) {
      List<Connection> senders = new ArrayList<>();
      while (senders.size() < SENDERS) {
        senders.add(sender.connect(receiver.ask("address")).awaitConnected(PATIENCE));
      }
      senders.forEach(each -> flood(each, size));
      Thread.sleep(round.multipliedBy(rounds).dividedBy(3));
      long[] before = senders.stream().mapToLong(FairnessBenchmark::sent).toArray();
      Thread.sleep(round.multipliedBy(rounds));
      LongSummaryStatistics sent =
          IntStream.range(0, SENDERS)
              .mapToLong(i -> sent(senders.get(i)) - before[i])
              .summaryStatistics();
      System.out.printf(
          Locale.ROOT,
          "%d senders of %,d bytes: the slowest gets %.2f of the mean of %,.0f messages%n",
          SENDERS,
          size,
          sent.getMin() / sent.getAverage(),
          sent.getAverage());
      sender.markDownAll();
    }
  }

  /** Each round runs with and then without a peer that has stopped taking messages. */
  private void stall() throws IOException, InterruptedException {
    try (Dialogue live = Jvm.start(FairnessBenchmark.class, Receiver.LIVE, bind);
        Dialogue stuck = Jvm.start(FairnessBenchmark.class, Receiver.STUCK, bind);
        Messenger sender = builder("sender").start()) {
      for (int i = 0; i < LIVE_PEERS; i++) {
        flood(sender.connect(live.ask("address")).awaitConnected(PATIENCE), 16_000);
      }
      Thread.sleep(round.multipliedBy(rounds).dividedBy(3));
      double[] ratios = new double[rounds];
      for (int i = 0; i < rounds; i++) {
        Connection stalled = sender.connect(stuck.ask("address")).awaitConnected(PATIENCE);
        Envelope envelope = new Envelope(0).data(new byte[16_000]);
        while (stalled.send(envelope) == SendResult.ACCEPTED) {
          Thread.onSpinWait();
        }
        Thread.sleep(round.dividedBy(4));
        double with = rate(live);
        stalled.markDown();
        Thread.sleep(round.dividedBy(4));
        ratios[i] = with / rate(live);
        stuck.ask("release");
      }
      System.out.printf(
          Locale.ROOT,
          "Beside a stalled peer, %d others keep %.2f of their rate%n",
          LIVE_PEERS,
          Figures.median(DoubleStream.of(ratios)));
      sender.markDownAll();
    }
  }

  private double rate(Dialogue receiver) throws InterruptedException {
    return Figures.rate(() -> receiver.askLong("received"), round);
  }

  /** Keeps twice the peer's window queued. */
  private static void flood(Connection connection, int size) {
    Envelope envelope = new Envelope(0).data(new byte[size]);
    Receipt refill =
        new Receipt() {
          @Override
          public void settled(Fate fate) {
            connection.send(envelope, this);
          }
        };
    connection.execute(
        () -> {
          for (int queued = 0; queued < 512 * 1024; queued += size) {
            connection.send(envelope, refill);
          }
        });
  }

  private static long sent(Connection connection) {
    return requireNonNull(connection.counters().get(Counter.MESSAGES_SENT));
  }

  private static MessengerBuilder builder(String name) {
    return Messenger.builder(name).silenceTimeout(PATIENCE).handshakeTimeout(PATIENCE);
  }
}
