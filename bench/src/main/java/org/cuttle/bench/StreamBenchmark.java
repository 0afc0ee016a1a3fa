package org.cuttle.bench;

import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.DoubleStream;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.DataBuffer;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.MessageStream;
import org.cuttle.Messenger;
import org.cuttle.RetainedMessage;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Figures;
import org.cuttle.bench.harness.Jvm;
import org.cuttle.metrics.Counter;

/**
 * Compares the rate of 1 MiB messages, sent one way, as plain messages and in a stream. A second
 * stream on the same connection is never read. In both cases a virtual thread sends with blocking
 * calls, and a virtual thread in another process receives.
 */
public final class StreamBenchmark implements Dispatcher {
  private static final int SIZE = 1 << 20;
  private static final Duration PATIENCE = Duration.ofMinutes(10);
  private static final int READ = 0;
  private static final int NEVER_READ = 1;

  private interface Send {
    void send(Envelope message) throws Exception;
  }

  private final Semaphore arrived = new Semaphore(0);

  private StreamBenchmark() {}

  /**
   * The server. Each question is a number. The server waits until that many more messages have
   * arrived, and then answers with its address.
   */
  public static void main(String[] args) throws IOException {
    StreamBenchmark bench = new StreamBenchmark();
    Messenger server =
        Messenger.builder("server").bind(args[0]).dispatchConcurrently(2).dispatcher(bench).start();
    Dialogue.answerAll(
        words -> {
          if (!bench.arrived.tryAcquire(
              Integer.parseInt(words.getFirst()), PATIENCE.toNanos(), TimeUnit.NANOSECONDS)) {
            throw new IOException("Messages have stalled");
          }
          return server.address();
        });
  }

  static void run(Address bind, int rounds, Duration length) throws Exception {
    try (Dialogue server = Jvm.start(StreamBenchmark.class, bind);
        Messenger client = Messenger.builder("client").start();
        DataBuffer buffer = client.allocate(SIZE);
        ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
      Connection connection = client.connect(server.ask(0));
      Envelope message = new Envelope(READ).share(buffer);
      double[] plain = new double[rounds];
      double[] streamed = new double[rounds];
      try (MessageStream stalled = connection.openStream(new Envelope(NEVER_READ), PATIENCE);
          MessageStream stream = connection.openStream(new Envelope(READ), PATIENCE)) {
        stalled.sendBlocking(new Envelope(0).data(new byte[15_000]));
        for (int round = -3; round < rounds; round++) {
          plain[Math.max(0, round)] =
              threads
                  .submit(
                      () ->
                          rate(
                              server,
                              each -> connection.sendBlocking(each, PATIENCE),
                              message,
                              length))
                  .get();
          streamed[Math.max(0, round)] =
              threads.submit(() -> rate(server, stream::sendBlocking, message, length)).get();
        }
      }
      System.out.printf(
          Locale.ROOT,
          "%n1 MiB one way, a second: %,.0f as plain messages and %,.0f in a stream, a ratio of %s. The sender copied %,d bytes.%n",
          Figures.median(DoubleStream.of(plain)),
          Figures.median(DoubleStream.of(streamed)),
          Figures.ratio(streamed, plain),
          client.counters().get(Counter.BYTES_COPIED));
    }
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    if (!message.isStream()) {
      arrived.release();
      return;
    }
    MessageStream stream = message.stream();
    try {
      for (RetainedMessage next;
          message.type() == READ && (next = stream.receive()) != null;
          arrived.release()) {
        next.close();
      }
    } catch (IOException | TimeoutException | InterruptedException closedByTheClient) {
      // The benchmark is over.
    }
  }

  private static double rate(Dialogue server, Send send, Envelope message, Duration length)
      throws Exception {
    long start = System.nanoTime();
    int sent = 0;
    for (; System.nanoTime() - start < length.toNanos(); sent++) {
      send.send(message);
    }
    server.ask(sent);
    return sent * 1e9 / (System.nanoTime() - start);
  }
}
