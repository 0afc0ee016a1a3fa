package org.cuttle.examples.fabric;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.stream.IntStream;
import org.cuttle.Batch;
import org.cuttle.Connection;
import org.cuttle.RegionHandle;
import org.cuttle.RegisteredMemory;

/** Measures how fast a connection gets and puts batches of scattered blocks. */
public final class RegionThroughput implements AutoCloseable {
  public static final int BATCH_BLOCKS = 64;

  /** One batch is submitted while another is under way, so the link is never idle. */
  private static final int IN_FLIGHT = 2;

  private final Connection connection;
  private final RegionHandle region;
  private final Duration patience;
  private final RegisteredMemory local;

  public RegionThroughput(Connection connection, RegionHandle region, Duration patience) {
    this.connection = connection;
    this.region = region;
    this.patience = patience;
    this.local = connection.messenger().register(Arena.ofAuto().allocate(region.length()));
  }

  /** Returns the numbers of a batch's blocks, in an order that {@code seed} chooses. */
  public static int[] scattered(int blocks, long seed) {
    List<Integer> all = new ArrayList<>(IntStream.range(0, blocks).boxed().toList());
    Collections.shuffle(all, new Random(seed));
    return all.stream().limit(BATCH_BLOCKS).mapToInt(block -> block).toArray();
  }

  /** Returns the bytes a second that batches of blocks of that size move. */
  public double of(int blockBytes, boolean isPut, Duration length)
      throws IOException, InterruptedException {
    int blocks = (int) (region.length() / blockBytes);
    Batch batch = local.newBatch().addPages(blockBytes, scattered(blocks, 1), scattered(blocks, 2));
    Queue<CompletableFuture<Void>> underWay = new ArrayDeque<>();
    long start = System.nanoTime();
    long count = 0;
    for (; count < IN_FLIGHT || System.nanoTime() - start < length.toNanos(); count++) {
      underWay.add(
          isPut
              ? connection.put(region, batch, patience)
              : connection.get(region, batch, patience));
      if (underWay.size() == IN_FLIGHT) {
        await(underWay.remove());
      }
    }
    while (!underWay.isEmpty()) {
      await(underWay.remove());
    }
    return 1e9 * count * Math.min(blocks, BATCH_BLOCKS) * blockBytes / (System.nanoTime() - start);
  }

  /** Returns whether random bytes that are put to the start of the region are got back whole. */
  boolean roundTrips() throws IOException, InterruptedException {
    int bytes = (int) Math.min(region.length() / 2, 4 << 20);
    byte[] noise = new byte[bytes];
    new Random(1).nextBytes(noise);
    MemorySegment memory = local.asSegment().copyFrom(MemorySegment.ofArray(noise));
    await(connection.put(region, local.newBatch().add(0, 0, bytes), patience));
    await(connection.get(region, local.newBatch().add(0, bytes, bytes), patience));
    return memory.asSlice(bytes, bytes).mismatch(MemorySegment.ofArray(noise)) < 0;
  }

  @Override
  public void close() {
    local.close();
  }

  private static void await(CompletableFuture<Void> batch)
      throws IOException, InterruptedException {
    try {
      batch.get();
    } catch (ExecutionException e) {
      throw new IOException(String.valueOf(e.getCause()), e);
    }
  }
}
