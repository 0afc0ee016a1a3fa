package org.cuttle.bench.echo;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.ByteToMessageDecoder;
import io.netty.util.HashedWheelTimer;
import io.netty.util.Timeout;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * Blocking calls on Netty, which do the same work as Cuttle's blocking calls. Frames have a length,
 * a CRC32C, an id and a payload. A caller has a future and a time-out, and gets its reply to keep.
 * The server's handler runs on a virtual thread, one request of a connection at a time.
 *
 * <p>No frame is copied on its way to a handler or back, one virtual thread serves a whole burst,
 * and writes that gather while the loop is busy leave in one flush.
 */
final class NettyCalls extends ByteToMessageDecoder {
  private static final int CHECKSUM = 4;
  private static final int ID = 8;
  private static final int HEADER_BYTES = 16;

  /** A wheel is cheaper than a timed wait of each virtual thread's own. */
  private static final HashedWheelTimer TIMER =
      new HashedWheelTimer(new DefaultThreadFactory("timer", true));

  private final boolean isClient;
  private final CRC32C crc = new CRC32C();
  private final AtomicLong lastId = new AtomicLong();
  private final Map<Long, CompletableFuture<ByteBuf>> pending = new ConcurrentHashMap<>();
  private final Queue<ByteBuf> requests = new ConcurrentLinkedQueue<>();
  private final AtomicInteger unhandled = new AtomicInteger();
  private final AtomicBoolean flushDue = new AtomicBoolean();
  private @Nullable ChannelHandlerContext own;

  NettyCalls(boolean isClient) {
    this.isClient = isClient;
  }

  @Override
  public void handlerAdded(ChannelHandlerContext context) {
    own = context;
  }

  Callable<?> newCaller(Work work) {
    ByteBuf payload = Unpooled.directBuffer(work.size()).writeBytes(work.newPayload());
    CRC32C sum = new CRC32C();
    return () -> {
      long id = lastId.incrementAndGet();
      CompletableFuture<ByteBuf> reply = new CompletableFuture<>();
      pending.put(id, reply);
      ByteBuf frame = requireNonNull(own).alloc().directBuffer(HEADER_BYTES + work.size());
      send(
          frame
              .writeIntLE(work.size())
              .writeIntLE(NettyHandler.checksum(sum, payload, 0, work.size()))
              .writeLongLE(id)
              .writeBytes(payload, 0, work.size()));
      Timeout timeout =
          TIMER.newTimeout(
              _ -> reply.completeExceptionally(new TimeoutException()), 1, TimeUnit.MINUTES);
      try {
        return reply.get().release();
      } finally {
        timeout.cancel();
      }
    };
  }

  @Override
  protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> unused) {
    int arrived = 0;
    while (in.readableBytes() >= HEADER_BYTES
        && in.readableBytes() >= HEADER_BYTES + in.getIntLE(in.readerIndex())) {
      int at = in.readerIndex();
      int length = in.getIntLE(at);
      if (NettyHandler.checksum(crc, in, at + HEADER_BYTES, length) != in.getIntLE(at + CHECKSUM)) {
        throw new IllegalStateException("A frame fails its checksum");
      }
      ByteBuf frame = in.readRetainedSlice(HEADER_BYTES + length);
      if (isClient) {
        requireNonNull(pending.remove(frame.getLongLE(ID))).complete(frame);
      } else {
        requests.add(frame);
        arrived++;
      }
    }
    if (arrived > 0 && unhandled.getAndAdd(arrived) == 0) {
      Thread.startVirtualThread(this::handle);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    if (!(cause instanceof IOException)) { // Those are the other end closing.
      context.fireExceptionCaught(cause);
    }
  }

  private void handle() {
    do {
      send(requests.remove());
    } while (unhandled.decrementAndGet() > 0);
  }

  private void send(ByteBuf frame) {
    ChannelHandlerContext context = requireNonNull(own);
    var _ = context.write(frame, context.voidPromise());
    NettyHandler.flushSoon(context, flushDue);
  }
}
