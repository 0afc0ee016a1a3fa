package org.cuttle.examples.fabric;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Fate;
import org.cuttle.Priority;
import org.cuttle.Receipt;
import org.cuttle.SendResult;

/** Measures how fast one connection moves messages of one size, in one direction. */
final class Throughput {
  private static final int IN_FLIGHT_BYTES = 8 << 20;

  private final Connection connection;
  private final Duration length;
  private final Duration patience;

  Throughput(Connection connection, Duration length, Duration patience) {
    this.connection = connection;
    this.length = length;
    this.patience = patience;
  }

  /** Returns the bytes a second that {@code send} gets acknowledged. */
  double of(int size, Function<Receipt, SendResult> send) throws IOException, InterruptedException {
    int maxInFlight = Math.max(2, IN_FLIGHT_BYTES / size);
    Semaphore settled = new Semaphore(0);
    AtomicBoolean lost = new AtomicBoolean();
    Receipt receipt =
        fate -> {
          lost.compareAndSet(false, fate != Fate.ACKNOWLEDGED);
          settled.release();
        };
    long start = System.nanoTime();
    long sent = 0;
    int inFlight = 0;
    while (sent < 2 || System.nanoTime() - start < length.toNanos()) {
      SendResult result = inFlight < maxInFlight ? send.apply(receipt) : SendResult.BACK_PRESSURED;
      if (result == SendResult.ACCEPTED) {
        sent++;
        inFlight++;
      } else if (result != SendResult.BACK_PRESSURED) {
        throw new IOException("the connection ended");
      } else if (inFlight > 0) {
        await(settled, 1);
        inFlight -= 1 + settled.drainPermits();
      }
    }
    await(settled, inFlight);
    if (lost.get()) {
      throw new IOException("a message was not delivered");
    }
    return sent * size * 1e9 / (System.nanoTime() - start);
  }

  /**
   * As {@link #of}, while one small request of low priority and one urgent one are kept in flight.
   */
  double amongOthers(int size, Function<Receipt, SendResult> send)
      throws IOException, InterruptedException {
    AtomicBoolean running = new AtomicBoolean(true);
    try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
      for (Priority priority : List.of(Priority.LOW, Priority.URGENT)) {
        Envelope request = new Envelope(FabricServer.ECHO).priority(priority).data(new byte[64]);
        var _ =
            threads.submit(
                () -> {
                  while (running.get()) {
                    connection.requestBlocking(request, patience).close();
                  }
                  return null;
                });
      }
      try {
        return of(size, send);
      } finally {
        running.set(false);
      }
    }
  }

  private void await(Semaphore settled, int count) throws IOException, InterruptedException {
    if (!settled.tryAcquire(count, patience.toNanos(), TimeUnit.NANOSECONDS)) {
      throw new IOException("messages of this size stall");
    }
  }
}
