package org.cuttle.grpc.call;

import io.grpc.Codec;
import io.grpc.Compressor;
import io.grpc.KnownLength;
import io.grpc.Status;
import io.grpc.StreamTracer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.List;
import org.cuttle.Messenger;
import org.cuttle.grpc.wire.Serialized;
import org.jspecify.annotations.Nullable;

/** Turns one call's outgoing messages into bytes. Only the thread that sends may use it. */
public final class Serializer {
  private final Messenger messenger;
  private final List<? extends StreamTracer> tracers;
  private @Nullable Compressor compressor;
  private boolean compressing = true;
  private int sent;

  public Serializer(Messenger messenger, List<? extends StreamTracer> tracers) {
    this.messenger = messenger;
    this.tracers = tracers;
  }

  public void setCompressor(@Nullable Compressor compressor) {
    this.compressor = compressor instanceof Codec.Identity ? null : compressor;
  }

  public void setCompressing(boolean compressing) {
    this.compressing = compressing;
  }

  /** Returns the compressor's name, or nothing. */
  public String encoding() {
    return compressor == null ? "" : compressor.getMessageEncoding();
  }

  /**
   * Closes {@code message}. Throws {@link StatusRuntimeException} if it is too large or cannot be
   * read.
   */
  public Serialized serialize(InputStream message, int maxBytes) {
    Serialized result;
    long plainBytes;
    try (message) {
      if (compressor == null
          || !compressing
          || (message instanceof KnownLength && message.available() == 0)) {
        result = Serialized.of(message, messenger);
        plainBytes = result.length();
      } else {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (OutputStream out = compressor.compress(bytes)) {
          plainBytes = Serialized.drain(message, out);
        }
        result = new Serialized.OnHeap(bytes.toByteArray(), true);
      }
    } catch (IOException e) {
      throw Status.INTERNAL
          .withDescription("Failed to frame message")
          .withCause(e)
          .asRuntimeException();
    }
    int wireBytes = result.length();
    if (wireBytes > maxBytes) {
      result.close();
      throw Status.RESOURCE_EXHAUSTED
          .withDescription("message too large " + wireBytes + " > " + maxBytes)
          .asRuntimeException();
    }
    for (StreamTracer tracer : tracers) {
      tracer.outboundMessage(sent);
      tracer.outboundUncompressedSize(plainBytes);
      tracer.outboundWireSize(wireBytes);
      tracer.outboundMessageSent(sent, wireBytes, plainBytes);
    }
    sent++;
    return result;
  }
}
