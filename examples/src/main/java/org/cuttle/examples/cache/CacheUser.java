package org.cuttle.examples.cache;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutionException;
import java.util.stream.IntStream;
import org.cuttle.Batch;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.RegionHandle;
import org.cuttle.RegisteredMemory;

/**
 * Stores scattered pages in its own part of the cache, and fetches them again. One thread may use
 * it.
 */
final class CacheUser implements AutoCloseable {
  static final int BATCH_PAGES = 64;

  private final Connection cache;
  private final int pageBytes;
  private final Duration timeout;
  private final Random random;
  private final List<Integer> ownPages;
  private final byte[] noise;

  /** The pages that are put, and behind them those that are got. */
  private final RegisteredMemory local;

  CacheUser(Connection cache, int firstPage, int pageCount, int pageBytes, Duration timeout) {
    this.cache = cache;
    this.pageBytes = pageBytes;
    this.timeout = timeout;
    this.random = new Random(firstPage);
    this.ownPages =
        new ArrayList<>(IntStream.range(firstPage, firstPage + pageCount).boxed().toList());
    this.noise = new byte[2 * pageBytes];
    random.nextBytes(noise);
    this.local = cache.messenger().register(Arena.ofAuto().allocate(2L * BATCH_PAGES * pageBytes));
  }

  /** Puts new contents in some pages, gets those pages, and compares every byte. */
  void storeAndFetch(RegionHandle region) throws IOException, InterruptedException {
    Collections.shuffle(ownPages, random);
    int[] pages = ownPages.stream().limit(BATCH_PAGES).mapToInt(page -> page).toArray();
    int[] sources = IntStream.range(0, BATCH_PAGES).toArray();
    int[] targets = IntStream.range(0, BATCH_PAGES).map(i -> 2 * BATCH_PAGES - 1 - i).toArray();
    int[] checksums = new int[BATCH_PAGES];
    ByteBuffer stored = ByteBuffer.allocate(2 * Integer.BYTES * BATCH_PAGES).order(LITTLE_ENDIAN);
    for (int i = 0; i < BATCH_PAGES; i++) {
      page(i).copyFrom(MemorySegment.ofArray(noise).asSlice(random.nextInt(pageBytes), pageBytes));
      checksums[i] = CacheServer.checksum(page(i), 0, pageBytes);
      stored.putInt(pages[i]).putInt(checksums[i]);
    }
    Batch put = local.newBatch().addPages(pageBytes, pages, sources);
    Batch get = local.newBatch().addPages(pageBytes, pages, targets, checksums);
    try {
      cache.put(region, put, timeout, new Envelope(CacheServer.STORED).data(stored.array())).get();
      cache.get(region, get, timeout).get();
    } catch (ExecutionException e) {
      throw e.getCause() instanceof IOException cause ? cause : new IOException(e.getMessage(), e);
    }
    for (int i = 0; i < BATCH_PAGES; i++) {
      if (page(sources[i]).mismatch(page(targets[i])) >= 0) {
        throw new IOException("page " + pages[i] + " has come back with other bytes");
      }
    }
  }

  @Override
  public void close() {
    local.close();
  }

  private MemorySegment page(int index) {
    return local.asSegment().asSlice((long) index * pageBytes, pageBytes);
  }
}
