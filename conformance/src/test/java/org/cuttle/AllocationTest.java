package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongFunction;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.cuttle.tcp.TcpProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Counts bytes, not time. A steady state that made any object for a message would make 16 or more.
 * The benchmark module has the same test for RDMA, on its null device.
 */
class AllocationTest extends Rig {
  private static final com.sun.management.ThreadMXBean THREADS =
      (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();

  private final AtomicLong echoes = new AtomicLong();

  AllocationTest() {
    super(Fabric.TCP);
  }

  @ParameterizedTest
  @CsvSource({"64, 50000, 1", "4096, 20000, 1", "100000, 5000, 1", "64, 20000, 300"})
  void anEchoMakesNoGarbageInTheWorkersOrTheSendingThread(int size, int count, int connections)
      throws Exception {
    Messenger server = server((connection, message) -> connection.forward(message));
    Messenger client = client((_, _) -> echoes.incrementAndGet());
    List<Connection> all =
        Stream.generate(() -> client.connect(server.address())).limit(connections).toList();
    byte[] data = new byte[size];
    checkNoGarbage(count, sent -> all.get((int) (sent % connections)).send(0, data));
  }

  @Test
  void norDoEchoesThatTakeTurnsOverAFewConnections() throws Exception {
    Messenger server = server((connection, message) -> connection.forward(message));
    Messenger client = client((_, _) -> echoes.incrementAndGet());
    List<Connection> all =
        Stream.generate(() -> client.connect(server.address())).limit(4).toList();
    byte[] data = new byte[64];
    checkNoGarbage(5000, 1, sent -> all.get((int) (sent % all.size())).send(0, data));
  }

  @Test
  void norDoesItOnTheJdksSockets() throws Exception {
    Messenger server =
        start(
            builder(
                    "server",
                    (connection, message) -> connection.forward(message),
                    TcpProvider.portable())
                .bind(anyPort()));
    Connection connection =
        start(builder("client", (_, _) -> echoes.incrementAndGet(), TcpProvider.portable()))
            .connect(server.address());
    byte[] data = new byte[64];
    checkNoGarbage(50_000, _ -> connection.send(0, data));
  }

  @ParameterizedTest
  @ValueSource(ints = {64, 4096})
  void norDoesARequestWithACallback(int size) throws Exception {
    Envelope reply = new Envelope(0);
    Connection connection =
        client(new Recorder())
            .connect(server((_, request) -> request.reply(reply.data(request.data()))).address());
    Envelope request = new Envelope(0).data(new byte[size]);
    ReplyHandler handler =
        new ReplyHandler() {
          @Override
          public void onReply(Connection from, Message answer) {
            echoes.incrementAndGet();
          }

          @Override
          public void onFailure(Connection from, Exception cause) {
            engineFailures.add(cause);
          }
        };
    checkNoGarbage(20_000, _ -> connection.call(request, PATIENCE, handler));
  }

  /**
   * The executor is given one task for each burst. Here a burst is a thousand messages, since the
   * handler is held back.
   */
  @Test
  void norDoesASmallMessageThatIsDispatchedOnAnExecutor() throws Exception {
    AtomicLong allowed = new AtomicLong();
    ExecutorService executor =
        Executors.newSingleThreadExecutor(task -> new Thread(task, "cuttle-handler"));
    Messenger server =
        start(
            builder(
                    "server",
                    (_, _) -> {
                      while (echoes.get() >= allowed.get()) {
                        LockSupport.parkNanos(100_000);
                      }
                      echoes.incrementAndGet();
                    })
                .dispatchOn(executor)
                .bind(anyPort()));
    Connection connection = client(new Recorder()).connect(server.address());
    byte[] data = new byte[64];
    checkNoGarbage(
        50_000,
        2000,
        sent -> {
          allowed.set((sent + 1) / 1000 * 1000);
          return connection.send(0, data);
        });
    server.close();
    executor.close();
  }

  private void checkNoGarbage(int count, LongFunction<SendResult> send) {
    checkNoGarbage(count, 32, send);
  }

  /**
   * Pools fill during the first rounds, and some of the JDK's code makes garbage until it is
   * compiled.
   */
  private void checkNoGarbage(int count, int inFlight, LongFunction<SendResult> send) {
    long sent = 0;
    long least = Long.MAX_VALUE;
    for (int round = 0; round < 20 && least >= count; round++) {
      long[] threads =
          Thread.getAllStackTraces().keySet().stream()
              .filter(
                  each -> each.getName().startsWith("cuttle-") || each == Thread.currentThread())
              .mapToLong(Thread::threadId)
              .toArray();
      assertThat(threads).hasSizeGreaterThanOrEqualTo(3);
      long before = LongStream.of(THREADS.getThreadAllocatedBytes(threads)).sum();
      for (long end = sent + count;
          echoes.get() < end && !Thread.currentThread().isInterrupted(); ) {
        if (sent < end
            && sent - echoes.get() < inFlight
            && send.apply(sent) == SendResult.ACCEPTED) {
          sent++;
        } else {
          LockSupport.parkNanos(1000);
        }
      }
      least =
          Math.min(least, LongStream.of(THREADS.getThreadAllocatedBytes(threads)).sum() - before);
    }
    assertThat(echoes).hasValue(sent);
    assertThat(least).as("bytes for %d messages", count).isLessThan(count);
  }
}
