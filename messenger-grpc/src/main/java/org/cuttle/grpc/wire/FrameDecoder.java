package org.cuttle.grpc.wire;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.grpc.InternalMetadata;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.Consumer;
import org.cuttle.Message;
import org.cuttle.RetainedMessage;
import org.cuttle.grpc.wire.Part.Body;
import org.cuttle.grpc.wire.Part.End;
import org.cuttle.grpc.wire.Part.Headers;

/** Reads what {@link Frame} writes. */
public final class FrameDecoder {
  private static final byte[] BINARY_SUFFIX = "-bin".getBytes(UTF_8);

  /** All headers on gRPC's own transport have this entry, and some interceptors look for it. */
  private static final byte[] CONTENT_TYPE = "content-type".getBytes(UTF_8);

  private static final byte[] GRPC_CONTENT = "application/grpc".getBytes(UTF_8);

  private FrameDecoder() {}

  /**
   * Takes over a message, and hands on its parts. If it is malformed, this throws {@link
   * StatusRuntimeException} and hands on none.
   */
  public static void decode(RetainedMessage frame, int maxMetadataBytes, Consumer<Part> parts) {
    int type = frame.type();
    boolean handedOn = false;
    try {
      if (!FrameType.isGrpc(type)) {
        throw fault(frame, "does not speak gRPC over Cuttle");
      }
      ByteBuffer in = ByteBuffer.wrap(frame.front().toArray()).order(LITTLE_ENDIAN);
      Headers headers = (type & FrameType.HEADERS) == 0 ? null : headers(in);
      int headerBytes = in.position();
      End end = (type & FrameType.END) == 0 ? null : end(in);
      int largest = Math.max(headerBytes, in.position() - headerBytes);
      if (largest > maxMetadataBytes) {
        throw fault(
            frame,
            "sent %d bytes of metadata, and maxInboundMetadataSize is %d"
                .formatted(largest, maxMetadataBytes));
      }
      if (headers != null) {
        parts.accept(headers);
      }
      if ((type & FrameType.MESSAGE) != 0) {
        parts.accept(new Body(frame, (type & FrameType.COMPRESSED) != 0));
        handedOn = true;
      }
      if (end != null) {
        parts.accept(end);
      }
    } catch (BufferUnderflowException e) {
      throw fault(frame, "sent metadata that is cut short");
    } finally {
      if (!handedOn) {
        frame.close();
      }
    }
  }

  private static Headers headers(ByteBuffer in) {
    return new Headers(name(in), name(in), metadata(in, true));
  }

  private static End end(ByteBuffer in) {
    Status status = Status.fromCodeValue(in.getChar());
    char length = in.getChar();
    return new End(
        length == Frame.ABSENT
            ? status
            : status.withDescription(new String(bytes(in, length), UTF_8)),
        metadata(in, false));
  }

  /** As gRPC does, it drops an entry whose name or text is not printable. */
  private static Metadata metadata(ByteBuffer in, boolean ofHeaders) {
    int count = in.getChar();
    if (count > in.remaining()) {
      throw new BufferUnderflowException();
    }
    if (count == 0 && !ofHeaders) {
      return new Metadata();
    }
    byte[][] namesAndValues = new byte[2 * count + 2][];
    int kept = 0;
    for (int left = count; left > 0; left--) {
      byte[] name = bytes(in, in.getChar());
      byte[] value = bytes(in, in.getChar());
      if (name.length > 0
          && isPrintable(name)
          && (isBinary(name) || isPrintable(value))
          && !Arrays.equals(name, CONTENT_TYPE)) {
        namesAndValues[kept++] = name;
        namesAndValues[kept++] = value;
      }
    }
    if (ofHeaders) {
      namesAndValues[kept++] = CONTENT_TYPE;
      namesAndValues[kept++] = GRPC_CONTENT;
    }
    return InternalMetadata.newMetadata(kept / 2, namesAndValues);
  }

  /** These reach logs and traces, so control characters are replaced. */
  private static String name(ByteBuffer in) {
    int length = in.getChar();
    if (length == 0) {
      return "";
    }
    byte[] bytes = bytes(in, length);
    String text = new String(bytes, UTF_8);
    return isPrintable(bytes) ? text : text.replaceAll("\\p{C}", "?");
  }

  private static byte[] bytes(ByteBuffer in, int length) {
    byte[] bytes = new byte[length];
    in.get(bytes);
    return bytes;
  }

  private static boolean isBinary(byte[] name) {
    int from = name.length - BINARY_SUFFIX.length;
    return from >= 0
        && Arrays.equals(name, from, name.length, BINARY_SUFFIX, 0, BINARY_SUFFIX.length);
  }

  private static boolean isPrintable(byte[] text) {
    int outside = 0; // It has no branches, so that the compiler can use vectors.
    for (byte each : text) {
      outside |= (each - ' ') | ('~' - each);
    }
    return outside >= 0;
  }

  private static StatusRuntimeException fault(Message frame, String what) {
    return Status.INTERNAL.withDescription(frame.connection() + " " + what).asRuntimeException();
  }
}
