package org.cuttle.bench.engine;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.util.stream.IntStream;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.cuttle.rdma.RdmaProvider;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The RDMA path, on the one stand-in for a device that makes no garbage of its own. */
class RdmaAllocationTest {
  private static final int COUNT = 20_000;

  private long arrivals;

  @ParameterizedTest
  @ValueSource(ints = {64, 4096, 40_000})
  void aMessageMakesNoGarbage(int size) throws IOException {
    var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    Envelope message = new Envelope(0).data(ByteBuffer.allocateDirect(size));
    try (Messenger messenger =
        Messenger.builder("both ends")
            .transport(new RdmaProvider(new NullDevice()))
            .bind("rdma://127.0.0.1:0")
            .dispatcher(
                (connection, _) -> {
                  arrivals++;
                  connection.send(message);
                })
            .startPolled()) {
      Connection connection = messenger.connect(messenger.address());
      IntStream.range(0, 8).forEach(_ -> connection.send(message));
      long least = Long.MAX_VALUE;
      for (int round = 0; round < 20 && least >= COUNT; round++) {
        long before = threads.getCurrentThreadAllocatedBytes();
        for (long end = arrivals + COUNT; arrivals < end && connection.isOpen(); ) {
          messenger.poll();
        }
        least = Math.min(least, threads.getCurrentThreadAllocatedBytes() - before);
      }
      assertThat(connection.transport()).contains("rdma");
      assertThat(least).as("bytes for %d messages", COUNT).isLessThan(COUNT);
      connection.markDown();
    }
  }
}
