package org.cuttle.grpc;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.arrow.flight.AsyncPutListener;
import org.apache.arrow.flight.FlightClient;
import org.apache.arrow.flight.FlightDescriptor;
import org.apache.arrow.flight.FlightGrpcUtils;
import org.apache.arrow.flight.FlightStream;
import org.apache.arrow.flight.NoOpFlightProducer;
import org.apache.arrow.flight.OutboundStreamListener;
import org.apache.arrow.flight.PutResult;
import org.apache.arrow.flight.Ticket;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** Apache Arrow Flight, with batches of 4 MiB, on Netty and on Cuttle alike. */
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.grpc.Ends#withoutTls")
@Tag("verbs")
class FlightTest extends GrpcRig {
  private static final int ROWS = 512 * 1024;
  private static final int BATCHES = 4;
  private static final long ALL_ROWS = (long) BATCHES * ROWS;
  private static final FlightDescriptor TABLE = FlightDescriptor.path("table");

  private final BufferAllocator allocator = new RootAllocator();
  private final ExecutorService executor = Executors.newCachedThreadPool();
  private final AtomicLong rowsPut = new AtomicLong();
  private FlightClient client;

  FlightTest(Ends ends) {
    super(ends);
  }

  @BeforeEach
  void startFlight() throws Exception {
    start(
        builder ->
            builder
                .maxInboundMessageSize(Integer.MAX_VALUE)
                .addService(
                    FlightGrpcUtils.createFlightService(allocator, new Producer(), null, executor)),
        builder -> builder.maxInboundMessageSize(Integer.MAX_VALUE));
    client = FlightGrpcUtils.createFlightClient(allocator, channel);
  }

  /** Arrow's allocator throws at its close if a buffer has been lost. */
  @AfterEach
  void everyBufferCameBack() throws Exception {
    client.close();
    allTerminate();
    executor.close();
    await(() -> allocator.getAllocatedMemory() == 0);
    allocator.close();
  }

  @Test
  void doGet() throws Exception {
    try (FlightStream stream = client.getStream(new Ticket(new byte[0]))) {
      assertThat(readRows(stream)).isEqualTo(ALL_ROWS);
    }
  }

  @Test
  void doPut() {
    FlightClient.ClientStreamListener out = client.startPut(TABLE, new AsyncPutListener());
    writeRows(out);
    out.getResult();
    assertThat(rowsPut).hasValue(ALL_ROWS);
  }

  @Test
  void doExchange() throws Exception {
    try (FlightClient.ExchangeReaderWriter exchange = client.doExchange(TABLE)) {
      writeRows(exchange.getWriter());
      assertThat(readRows(exchange.getReader())).isEqualTo(ALL_ROWS);
    }
    assertThat(rowsPut).hasValue(ALL_ROWS);
  }

  /** Each row has its own number. */
  private void writeRows(OutboundStreamListener out) {
    BigIntVector numbers = new BigIntVector("number", allocator);
    try (VectorSchemaRoot root = new VectorSchemaRoot(List.of(numbers))) {
      out.start(root);
      for (int batch = 0; batch < BATCHES; batch++) {
        numbers.allocateNew(ROWS);
        for (int row = 0; row < ROWS; row++) {
          numbers.set(row, (long) batch * ROWS + row);
        }
        root.setRowCount(ROWS);
        out.putNext();
      }
      out.completed();
    }
  }

  /** Returns how many rows had the right number. */
  private static long readRows(FlightStream in) {
    long right = 0;
    while (in.next()) {
      if (in.hasRoot()) {
        BigIntVector numbers = (BigIntVector) in.getRoot().getVector(0);
        long first = right;
        right +=
            IntStream.range(0, numbers.getValueCount())
                .filter(row -> numbers.get(row) == first + row)
                .count();
      }
    }
    return right;
  }

  private final class Producer extends NoOpFlightProducer {
    @Override
    public void getStream(CallContext context, Ticket ticket, ServerStreamListener out) {
      writeRows(out);
    }

    @Override
    public Runnable acceptPut(
        CallContext context, FlightStream in, StreamListener<PutResult> acks) {
      return () -> rowsPut.set(readRows(in));
    }

    @Override
    public void doExchange(CallContext context, FlightStream in, ServerStreamListener out) {
      rowsPut.set(readRows(in));
      writeRows(out);
    }
  }
}
