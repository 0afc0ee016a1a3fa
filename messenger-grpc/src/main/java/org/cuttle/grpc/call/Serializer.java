package org.cuttle.grpc.call;

import io.grpc.Codec;
import io.grpc.Compressor;
import io.grpc.Drainable;
import io.grpc.KnownLength;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.internal.StatsTraceContext;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import org.cuttle.Messenger;
import org.cuttle.grpc.wire.Serialized;

/** Turns one call's outgoing messages into bytes. Only the thread that sends may use it. */
public final class Serializer {
  /** An unknown length is guessed from {@code available()}, up to this. */
  private static final int MAX_GUESS_BYTES = 64 << 20;

  private final Messenger messenger;
  private final StatsTraceContext tracers;
  private Compressor compressor = Codec.Identity.NONE;
  private boolean compressing = true;
  private int maxBytes = Integer.MAX_VALUE;
  private int sent;

  Serializer(Messenger messenger, StatsTraceContext tracers) {
    this.messenger = messenger;
    this.tracers = tracers;
  }

  public void setMaxBytes(int maxBytes) {
    this.maxBytes = maxBytes;
  }

  void setCompressor(Compressor compressor) {
    this.compressor = compressor;
  }

  void setCompressing(boolean compressing) {
    this.compressing = compressing;
  }

  /** Throws {@link StatusRuntimeException} if the message is too large or cannot be read. */
  Serialized serialize(InputStream message) throws IOException {
    boolean knowsLength = message instanceof KnownLength;
    int available = Math.max(0, message.available());
    boolean compresses =
        compressing && compressor != Codec.Identity.NONE && !(knowsLength && available == 0);
    int expected = knowsLength ? available : Math.min(available, MAX_GUESS_BYTES);
    Serialized result = new Serialized(messenger, compresses ? 0 : expected, compresses);
    try {
      tracers.outboundMessage(sent);
      long plainBytes = fill(result, message, compresses, knowsLength ? available : -1);
      if (result.length() > maxBytes) {
        throw Status.RESOURCE_EXHAUSTED
            .withDescription("message too large " + result.length() + " > " + maxBytes)
            .asRuntimeException();
      }
      tracers.outboundUncompressedSize(plainBytes);
      tracers.outboundWireSize(result.length());
      tracers.outboundMessageSent(sent++, result.length(), plainBytes);
      return result;
    } catch (Throwable e) {
      result.free();
      throw e;
    }
  }

  /** Returns the message's length before compression. {@code promised} is -1 if it is unknown. */
  private long fill(Serialized target, InputStream message, boolean compresses, int promised)
      throws IOException {
    long written;
    if (compresses) {
      try (OutputStream out = compressor.compress(target)) {
        written = drain(message, out);
      }
    } else {
      if (promised >= 0 && promised < Serialized.MIN_POOLED_BYTES) {
        target.readFrom(message);
      } else {
        var _ = drain(message, target);
      }
      written = target.length();
    }
    if (promised >= 0 && written != promised) {
      throw new IOException("The marshaller promised " + promised + " bytes, and wrote " + written);
    }
    return written;
  }

  private static long drain(InputStream message, OutputStream out) throws IOException {
    return message instanceof Drainable drainable
        ? drainable.drainTo(out)
        : message.transferTo(out);
  }
}
