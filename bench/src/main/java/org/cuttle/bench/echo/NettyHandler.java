package org.cuttle.bench.echo;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.ByteToMessageDecoder;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * The Netty handler at either end of the echo. Each frame has a length, a CRC32C and a payload. The
 * handler does what Cuttle's echo does: both ends check the sum, the client computes it for each
 * send, and the server reuses it. Echoed and large frames are never copied, and there is one flush
 * for each read.
 *
 * <p>Ordinarily each message is one write, as each is one send in Cuttle. In the packed variant,
 * the server returns all the frames of a read as one slice, and the client builds all its frames in
 * one buffer.
 */
final class NettyHandler extends ByteToMessageDecoder {
  private static final int HEADER_BYTES = 8;
  private static final int SHARE_FROM_BYTES = 64 * 1024;

  private final CRC32C crc = new CRC32C();
  private final boolean packed;

  /** Null in the server. */
  private final @Nullable Sender client;

  private @Nullable ChannelHandlerContext own;

  /**
   * The client's side. Replies come in order, so its requests need no ids, and they have no
   * time-outs.
   */
  private static final class Sender {
    final Work work;
    final Load load;
    final ByteBuf payload;
    final Queue<CompletableFuture<Boolean>> replies = new ConcurrentLinkedQueue<>();
    final AtomicBoolean flushDue = new AtomicBoolean();
    final CRC32C crc = new CRC32C();

    Sender(Work work, Load load) {
      this.work = work;
      this.load = load;
      this.payload = Unpooled.directBuffer(work.size()).writeBytes(work.newPayload());
    }
  }

  /** The one that sends the next message, when an echo comes here. */
  private @Nullable NettyHandler successor;

  private NettyHandler(@Nullable Sender client, boolean packed) {
    this.client = client;
    this.packed = packed;
  }

  static NettyHandler server(boolean packed) {
    return new NettyHandler(null, packed);
  }

  static NettyHandler client(boolean packed, Work work, Load load) {
    return new NettyHandler(new Sender(work, load), packed);
  }

  @Override
  public void handlerAdded(ChannelHandlerContext context) {
    own = context;
  }

  void takeTurnsWith(NettyHandler successor) {
    this.successor = successor;
  }

  void sendNow(int count) {
    send(requireNonNull(own), requireNonNull(client), count);
    own.flush();
  }

  /**
   * From another thread, writes wake nobody, and those that gather meanwhile leave in one flush.
   */
  void sendOne() {
    ChannelHandlerContext context = requireNonNull(own);
    Sender sender = requireNonNull(client);
    send(context, sender, 1);
    if (context.executor().inEventLoop()) {
      context.flush();
    } else {
      flushSoon(context, sender.flushDue);
    }
  }

  static void flushSoon(ChannelHandlerContext context, AtomicBoolean due) {
    if (!due.getAndSet(true)) {
      // The second task runs behind every write that saw this flush as due.
      context
          .executor()
          .execute(
              () -> {
                due.set(false);
                context.executor().execute(context::flush);
              });
    }
  }

  CompletableFuture<?> request() {
    CompletableFuture<Boolean> reply = new CompletableFuture<>();
    requireNonNull(client).replies.add(reply);
    sendOne();
    return reply;
  }

  @Override
  protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> unused) {
    int start = in.readerIndex();
    int frames = 0;
    while (in.readableBytes() >= HEADER_BYTES) {
      int at = in.readerIndex();
      int length = in.getIntLE(at);
      if (in.readableBytes() < HEADER_BYTES + length) {
        if (length >= SHARE_FROM_BYTES) {
          setCumulator(COMPOSITE_CUMULATOR);
        }
        break;
      }
      if (checksum(crc, in, at + HEADER_BYTES, length) != in.getIntLE(at + Integer.BYTES)) {
        throw new IllegalStateException("A frame fails its checksum");
      }
      in.skipBytes(HEADER_BYTES + length);
      frames++;
      if (client == null && !packed) {
        write(context, in.retainedSlice(at, HEADER_BYTES + length));
      }
    }
    if (frames == 0) {
      return;
    }
    if (client != null && client.work.style() == Work.Style.REQUESTS) {
      for (int i = 0; i < frames; i++) {
        client.replies.remove().complete(true);
      }
    } else if (client != null && successor != null) {
      client.load.onEchoes(frames);
      successor.sendNow(frames);
      return;
    } else if (client != null) {
      send(context, client, client.load.onEchoes(frames) ? frames : 0);
    } else if (packed) {
      write(context, in.retainedSlice(start, in.readerIndex() - start));
    }
    context.flush();
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    if (!(cause instanceof IOException)) { // Those are the other end closing.
      context.fireExceptionCaught(cause);
    }
  }

  private void send(ChannelHandlerContext context, Sender sender, int count) {
    ByteBuf data = sender.payload;
    int size = data.readableBytes();
    if (size >= SHARE_FROM_BYTES) {
      for (int i = 0; i < count; i++) {
        ByteBuf header = context.alloc().directBuffer(HEADER_BYTES);
        write(context, header.writeIntLE(size).writeIntLE(checksum(sender.crc, data, 0, size)));
        write(context, data.retainedDuplicate());
      }
      return;
    }
    int perBuffer = packed ? count : 1;
    for (int sent = 0; sent < count; sent += perBuffer) {
      ByteBuf out = context.alloc().directBuffer(perBuffer * (HEADER_BYTES + size));
      for (int i = 0; i < perBuffer; i++) {
        out.writeIntLE(size)
            .writeIntLE(checksum(sender.crc, data, 0, size))
            .writeBytes(data, 0, size);
      }
      write(context, out);
    }
  }

  static int checksum(CRC32C crc, ByteBuf bytes, int at, int length) {
    crc.reset();
    if (bytes.nioBufferCount() == 1) {
      crc.update(bytes.internalNioBuffer(at, length));
    } else {
      for (ByteBuffer part : bytes.nioBuffers(at, length)) {
        crc.update(part);
      }
    }
    return (int) crc.getValue();
  }

  private static void write(ChannelHandlerContext context, ByteBuf bytes) {
    var _ = context.write(bytes, context.voidPromise());
  }
}
