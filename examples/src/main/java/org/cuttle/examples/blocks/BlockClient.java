package org.cuttle.examples.blocks;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.time.Duration;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.RetainedMessage;
import org.jspecify.annotations.Nullable;

/** Copies whole files to and from a {@link BlockServer}. One thread at a time may call it. */
public final class BlockClient {
  private static final int BLOCKS_IN_FLIGHT = 8;

  /** Hears how far a copy has got, on any thread. */
  public interface Progress {
    void onProgress(long done, long total);
  }

  private interface Block {
    void copy(long offset, int length) throws IOException;
  }

  private final Connection server;
  private final Duration deadline;
  private final Progress progress;

  /** A lossless connection carries requests across broken links, so none is ever sent twice. */
  public BlockClient(Connection server, Duration deadline, Progress progress) {
    this.server = server;
    this.deadline = deadline;
    this.progress = progress;
  }

  /** Replaces the served file, and returns its size once all of it is durable. */
  public long put(FileChannel local) throws IOException {
    long size = local.size();
    if (local.read(ByteBuffer.allocate(1), size) > 0) {
      throw new IOException("The local file has more bytes than its size says");
    }
    ask(BlockProtocol.envelope(BlockProtocol.RESIZE, size, 0)).close();
    forEachBlock(
        size,
        (offset, length) ->
            ask(BlockProtocol.envelope(BlockProtocol.WRITE, offset, length)
                    .data(local, offset, length))
                .close());
    return size;
  }

  /** Returns the size of the served file. */
  public long size() throws IOException {
    try (RetainedMessage reply = ask(BlockProtocol.envelope(BlockProtocol.SIZE, 0, 0))) {
      return BlockProtocol.offset(reply);
    }
  }

  /** Replaces a local file with the first {@code size} bytes of the served one. */
  public void get(FileChannel local, long size) throws IOException {
    forEachBlock(
        size,
        (offset, length) -> {
          try (RetainedMessage reply =
              ask(BlockProtocol.envelope(BlockProtocol.READ, offset, length))) {
            if (reply.data().length() != length) {
              throw new IOException(server + " sent a block of the wrong length");
            }
            reply.data().writeTo(local, offset);
          }
        });
    local.truncate(size);
  }

  private RetainedMessage ask(Envelope request) throws IOException {
    try {
      return server.requestBlocking(request, deadline);
    } catch (TimeoutException | InterruptedException | UncheckedIOException e) {
      throw new IOException(e.getMessage(), e);
    }
  }

  /** A few virtual threads each take the next block, until the end or the first failure. */
  private void forEachBlock(long size, Block block) throws IOException {
    AtomicLong next = new AtomicLong();
    AtomicLong done = new AtomicLong();
    AtomicReference<@Nullable Exception> failure = new AtomicReference<>();
    Runnable copier =
        () -> {
          try {
            for (long at;
                failure.get() == null
                    && (at = next.getAndAdd(BlockProtocol.MAX_BLOCK_BYTES)) < size; ) {
              int length = (int) Math.min(BlockProtocol.MAX_BLOCK_BYTES, size - at);
              block.copy(at, length);
              progress.onProgress(done.addAndGet(length), size);
            }
          } catch (IOException | RuntimeException e) {
            failure.compareAndSet(null, e);
          }
        };
    try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
      IntStream.range(0, BLOCKS_IN_FLIGHT).forEach(_ -> threads.execute(copier));
    }
    Exception first = failure.get();
    if (first != null || done.get() != size) {
      throw new IOException(first == null ? "The copy stopped short" : first.getMessage(), first);
    }
  }
}
