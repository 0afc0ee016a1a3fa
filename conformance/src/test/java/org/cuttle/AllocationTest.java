package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.management.ManagementFactory;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Counts bytes, not time. A steady state that made any object for a message would make 16 or more.
 */
class AllocationTest extends Rig {
  private static final com.sun.management.ThreadMXBean THREADS =
      (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();

  AllocationTest() {
    super(Fabric.TCP);
  }

  @ParameterizedTest
  @CsvSource({"64, 50000", "4096, 20000", "100000, 5000"})
  void anEchoMakesNoGarbageInTheWorkersOrTheSendingThread(int size, int count) throws Exception {
    AtomicLong echoes = new AtomicLong();
    Messenger server = server((connection, message) -> connection.forward(message));
    Connection connection = client((_, _) -> echoes.incrementAndGet()).connect(server.address());
    connection.awaitConnected(PATIENCE);
    long[] threads =
        Thread.getAllStackTraces().keySet().stream()
            .filter(
                thread ->
                    thread.getName().startsWith("cuttle-") || thread == Thread.currentThread())
            .mapToLong(Thread::threadId)
            .toArray();
    assertThat(threads).hasSizeGreaterThanOrEqualTo(3);
    byte[] data = new byte[size];
    long sent = 0;
    long least = Long.MAX_VALUE;
    // Pools fill during the first rounds, and the JDK's selector makes garbage until it is
    // compiled.
    for (int round = 0; round < 20 && least >= count; round++) {
      long before = LongStream.of(THREADS.getThreadAllocatedBytes(threads)).sum();
      for (long end = sent + count; echoes.get() < end && connection.isOpen(); ) {
        if (sent < end
            && sent - echoes.get() < 32
            && connection.send(0, data) == SendResult.ACCEPTED) {
          sent++;
        } else {
          LockSupport.parkNanos(1000);
        }
      }
      least =
          Math.min(least, LongStream.of(THREADS.getThreadAllocatedBytes(threads)).sum() - before);
    }
    assertThat(echoes).hasValue(sent);
    assertThat(least).as("bytes for %d echoes", count).isLessThan(count);
  }
}
