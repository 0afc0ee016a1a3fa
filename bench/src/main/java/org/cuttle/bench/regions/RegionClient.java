package org.cuttle.bench.regions;

import static org.cuttle.examples.fabric.RegionThroughput.BATCH_BLOCKS;
import static org.cuttle.examples.fabric.RegionThroughput.scattered;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.cuttle.Batch;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Policy;
import org.cuttle.RegionHandle;
import org.cuttle.ReplyHandler;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Jvm;
import org.jspecify.annotations.Nullable;

/**
 * The process that fetches batches of scattered blocks. It starts the {@link RegionOwner} that has
 * the blocks. Each line of input gives a method of fetching, and the length of a round in
 * nanoseconds. The answer gives the bytes fetched a second, and how many work requests and handler
 * calls the owner made in that round.
 */
public final class RegionClient {
  enum Method {
    GET,
    CHECKED_GET,
    /** One request for each block, all sent at once and answered on the workers. */
    REQUESTS
  }

  private static final Duration PATIENCE = Duration.ofMinutes(2);

  /** One batch is submitted while another is under way, so the link is never idle. */
  private static final int IN_FLIGHT = 2;

  private final Connection connection;
  private final int blockBytes;
  private final RegionHandle region;
  private final MemorySegment memory;
  private final int[] theirs;
  private final int[] own;
  private final Batch plain;
  private final Batch checked;

  private RegionClient(Connection connection, int blockBytes, int blocks)
      throws IOException, TimeoutException, InterruptedException {
    this.connection = connection;
    this.blockBytes = blockBytes;
    try (RetainedMessage reply =
        connection.requestBlocking(new Envelope(RegionOwner.PUBLISH), PATIENCE)) {
      this.region = RegionHandle.of(reply.front().toArray());
    }
    this.memory = Arena.ofAuto().allocate((long) blocks * blockBytes, 4096);
    this.theirs = scattered(blocks, 1);
    this.own = scattered(blocks, 2);
    var local = connection.messenger().register(memory);
    this.plain = local.newBatch().addPages(blockBytes, theirs, own);
    this.checked =
        local
            .newBatch()
            .addPages(blockBytes, theirs, own, IntStream.of(theirs).map(this::checksum).toArray());
  }

  /**
   * Takes the address for the owner, the size of a block, and the number of lanes and of workers.
   */
  public static void main(String[] args) throws Exception {
    int blockBytes = Integer.parseInt(args[1]);
    int lanes = Integer.parseInt(args[2]);
    int blocks = 2 * BATCH_BLOCKS;
    Dialogue owner = Jvm.start(RegionOwner.class, args[0], blockBytes, blocks);
    Messenger messenger = builder("client").workers(lanes).start();
    Connection connection =
        messenger.connect(owner.ask("address"), Policy.losslessClient().withLanes(lanes));
    RegionClient client = new RegionClient(connection, blockBytes, blocks);
    Dialogue.answerAll(
        words -> {
          double[] before = owner.askNumbers("work");
          double rate =
              client.measure(Method.valueOf(words.getFirst()), Long.parseLong(words.get(1)));
          double[] after = owner.askNumbers("work");
          return Dialogue.line(rate, after[0] - before[0], after[1] - before[1]);
        });
  }

  /** The time-outs suit an emulated processor, and keep keepalives out of the owner's count. */
  static MessengerBuilder builder(String name) {
    return Messenger.builder(name).handshakeTimeout(PATIENCE).silenceTimeout(Duration.ofHours(1));
  }

  private double measure(Method method, long nanos)
      throws InterruptedException, ExecutionException {
    Load load = new Load(method, System.nanoTime() + nanos);
    memory.asSlice((long) own[0] * blockBytes, blockBytes).fill((byte) 0);
    long start = System.nanoTime();
    connection.execute(() -> IntStream.range(0, IN_FLIGHT).forEach(_ -> load.submit()));
    long batches = load.done.get();
    double rate = 1e9 * batches * BATCH_BLOCKS * blockBytes / (System.nanoTime() - start);
    MemorySegment expected = MemorySegment.ofArray(RegionOwner.contents(theirs[0], blockBytes));
    if (memory.asSlice((long) own[0] * blockBytes, blockBytes).mismatch(expected) >= 0) {
      throw new IllegalStateException("A block has the wrong bytes");
    }
    return rate;
  }

  private int checksum(int block) {
    CRC32C crc = new CRC32C();
    crc.update(RegionOwner.contents(block, blockBytes));
    return (int) crc.getValue();
  }

  /** Runs on the connection's worker. Each batch that ends starts the next. */
  private final class Load implements ReplyHandler {
    final CompletableFuture<Long> done = new CompletableFuture<>();
    private final Method method;
    private final long endNanos;
    private final Envelope request = new Envelope(0);
    private final ByteBuffer target = memory.asByteBuffer();
    private long submitted;
    private long ended;
    private long replies;

    Load(Method method, long endNanos) {
      this.method = method;
      this.endNanos = endNanos;
    }

    void submit() {
      submitted++;
      if (method != Method.REQUESTS) {
        var _ =
            connection
                .get(region, method == Method.GET ? plain : checked, PATIENCE)
                .whenComplete((_, failure) -> onEnded(failure));
        return;
      }
      for (int block : theirs) {
        if (connection.call(request.type(block), PATIENCE, this) != SendResult.ACCEPTED) {
          done.completeExceptionally(new IOException("A request was refused"));
        }
      }
    }

    @Override
    public void onReply(Connection from, Message reply) {
      int at = own[(int) (replies++ % BATCH_BLOCKS)] * blockBytes;
      target.put(at, reply.data().asByteBuffer(), 0, blockBytes);
      if (replies % BATCH_BLOCKS == 0) {
        onEnded(null);
      }
    }

    @Override
    public void onFailure(Connection from, Exception cause) {
      done.completeExceptionally(cause);
    }

    private void onEnded(@Nullable Throwable failure) {
      ended++;
      if (failure != null) {
        done.completeExceptionally(failure);
      } else if (System.nanoTime() < endNanos) {
        submit();
      } else if (ended == submitted) {
        done.complete(ended);
      }
    }
  }
}
