package org.cuttle.bench;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.ByteToMessageDecoder;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * Frames of a length, a CRC32C and a payload. It does what Cuttle's echo does: both ends check the
 * sum, the client computes it for each send, and the server reuses it. Echoed and large frames are
 * never copied, and there is one flush for each read.
 *
 * <p>Ordinarily each message is one write, as each is one send in Cuttle. Packed, the server
 * returns all the frames of a read as one slice, and the client builds all its frames in one
 * buffer.
 */
final class NettyHandler extends ByteToMessageDecoder {
  private static final int HEADER_BYTES = 8;
  private static final int SHARE_FROM_BYTES = 64 * 1024;

  private final CRC32C crc = new CRC32C();
  private final AtomicLong echoes;
  private final int window;
  private final boolean packed;

  /** Null in the server. */
  private final @Nullable ByteBuf payload;

  private NettyHandler(@Nullable ByteBuf payload, int window, AtomicLong echoes, boolean packed) {
    this.packed = packed;
    this.payload = payload;
    this.window = window;
    this.echoes = echoes;
  }

  static NettyHandler server(boolean packed) {
    return new NettyHandler(null, 0, new AtomicLong(), packed);
  }

  static NettyHandler client(boolean packed, Work work, AtomicLong echoes) {
    ByteBuf payload = Unpooled.directBuffer(work.size()).writeBytes(work.newPayload());
    return new NettyHandler(payload, work.window(), echoes, packed);
  }

  @Override
  public void channelActive(ChannelHandlerContext context) {
    if (payload != null) {
      send(context, payload, window);
      context.flush();
    }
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
      if (checksum(in, at + HEADER_BYTES, length) != in.getIntLE(at + Integer.BYTES)) {
        throw new IllegalStateException("A frame fails its checksum");
      }
      in.skipBytes(HEADER_BYTES + length);
      frames++;
      if (payload == null && !packed) {
        write(context, in.retainedSlice(at, HEADER_BYTES + length));
      }
    }
    if (frames == 0) {
      return;
    }
    if (payload != null) {
      echoes.setRelease(echoes.getPlain() + frames);
      send(context, payload, frames);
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

  private void send(ChannelHandlerContext context, ByteBuf data, int count) {
    int size = data.readableBytes();
    if (size >= SHARE_FROM_BYTES) {
      for (int i = 0; i < count; i++) {
        ByteBuf header = context.alloc().directBuffer(HEADER_BYTES);
        write(context, header.writeIntLE(size).writeIntLE(checksum(data, 0, size)));
        write(context, data.retainedDuplicate());
      }
      return;
    }
    int perBuffer = packed ? count : 1;
    for (int sent = 0; sent < count; sent += perBuffer) {
      ByteBuf out = context.alloc().directBuffer(perBuffer * (HEADER_BYTES + size));
      for (int i = 0; i < perBuffer; i++) {
        out.writeIntLE(size).writeIntLE(checksum(data, 0, size)).writeBytes(data, 0, size);
      }
      write(context, out);
    }
  }

  private int checksum(ByteBuf bytes, int at, int length) {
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
