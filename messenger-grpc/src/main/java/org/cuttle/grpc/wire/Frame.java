package org.cuttle.grpc.wire;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.grpc.InternalMetadata;
import io.grpc.Metadata;
import io.grpc.Status;
import java.nio.ByteBuffer;
import org.cuttle.Envelope;
import org.cuttle.grpc.wire.Part.End;
import org.cuttle.grpc.wire.Part.Headers;
import org.jspecify.annotations.Nullable;

/**
 * The parts of a gRPC call that are sent together as one Cuttle message. A frame may have the
 * call's headers, one gRPC message and the call's end, in any combination. The gRPC message travels
 * as the Cuttle message's data, and the headers and the end travel in its front. One thread at a
 * time may use a frame, and its last owner must close it.
 */
public final class Frame implements AutoCloseable {
  /** The most that a front can hold. */
  public static final int MAX_METADATA_BYTES = 32 * 1024;

  /** In place of a length, for a status with no description. */
  static final char ABSENT = 0xFFFF;

  /** About what a queued frame takes on the heap. */
  public static final int OVERHEAD_BYTES = 256;

  private static final int FIRST_FRONT_BYTES = 256;

  private @Nullable Headers headers;
  private @Nullable Serialized message;
  private @Nullable End end;
  private @Nullable ByteBuffer front;

  public Frame with(Headers headers) {
    this.headers = headers;
    front = null;
    return this;
  }

  /** Takes over a message. */
  public Frame with(Serialized message) {
    this.message = message;
    return this;
  }

  public Frame with(End end) {
    this.end = end;
    front = null;
    return this;
  }

  public boolean hasMessage() {
    return message != null;
  }

  /** Returns what it counts as in a queue. */
  public int bytes() {
    return Math.clamp(
        OVERHEAD_BYTES + (message == null ? 0L : message.capacity()), 0, Integer.MAX_VALUE);
  }

  /** Throws {@link StatusRuntimeException} if the metadata does not fit. */
  public Envelope toEnvelope() {
    Envelope envelope = new Envelope(type());
    if (headers != null || end != null) {
      envelope.front(front != null ? front : encodeFront());
    }
    if (message != null) {
      message.putIn(envelope);
    }
    return envelope;
  }

  @Override
  public void close() {
    if (message != null) {
      message.free();
      message = null;
    }
  }

  private int type() {
    return FrameType.BASE
        | (headers == null ? 0 : FrameType.HEADERS)
        | (message == null ? 0 : FrameType.MESSAGE)
        | (message != null && message.isCompressed() ? FrameType.COMPRESSED : 0)
        | (end == null ? 0 : FrameType.END);
  }

  private ByteBuffer encodeFront() {
    ByteBuffer out = ByteBuffer.allocate(FIRST_FRONT_BYTES).order(LITTLE_ENDIAN);
    if (headers != null) {
      out = put(out, headers.method());
      out = put(out, headers.authority());
      out = put(out, headers.metadata());
    }
    if (end != null) {
      String description = end.status().getDescription();
      out = withRoom(out, 2 * Character.BYTES).putChar((char) end.status().getCode().value());
      out = description == null ? out.putChar(ABSENT) : put(out, description);
      out = put(out, end.trailers());
    }
    front = out.flip();
    return out;
  }

  private static ByteBuffer put(ByteBuffer out, Metadata metadata) {
    byte[][] namesAndValues = InternalMetadata.serialize(metadata);
    out = withRoom(out, Character.BYTES).putChar((char) (namesAndValues.length / 2));
    for (byte[] each : namesAndValues) {
      out = put(out, each);
    }
    return out;
  }

  private static ByteBuffer put(ByteBuffer out, String text) {
    return put(out, text.getBytes(UTF_8));
  }

  private static ByteBuffer put(ByteBuffer out, byte[] bytes) {
    return withRoom(out, (long) Character.BYTES + bytes.length)
        .putChar((char) bytes.length)
        .put(bytes);
  }

  private static ByteBuffer withRoom(ByteBuffer out, long bytes) {
    long needed = out.position() + bytes;
    if (needed > MAX_METADATA_BYTES) {
      throw Status.INTERNAL
          .withDescription(
              "Cuttle carries at most " + MAX_METADATA_BYTES + " bytes of metadata at once")
          .asRuntimeException();
    }
    return needed <= out.capacity()
        ? out
        : ByteBuffer.allocate(2 * (int) needed).order(LITTLE_ENDIAN).put(out.flip());
  }
}
