package org.cuttle.grpc.call;

import io.grpc.Codec;
import io.grpc.Decompressor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.internal.StatsTraceContext;
import java.io.IOException;
import java.io.InputStream;
import org.cuttle.grpc.wire.Part.Body;
import org.cuttle.grpc.wire.PayloadStream;

/**
 * Turns one call's incoming messages into the input streams that gRPC's marshaller parses. It
 * checks each message's size, and decompresses the message if necessary. One thread at a time may
 * use it.
 */
public final class Deserializer {
  private final StatsTraceContext tracers;
  private int maxBytes;
  private Decompressor decompressor = Codec.Identity.NONE;
  private int received;

  Deserializer(StatsTraceContext tracers, int maxBytes) {
    this.tracers = tracers;
    this.maxBytes = maxBytes;
  }

  public void setMaxBytes(int maxBytes) {
    this.maxBytes = maxBytes;
  }

  public void setDecompressor(Decompressor decompressor) {
    this.decompressor = decompressor;
  }

  /**
   * Takes over a message. The caller must close the result. Throws {@link StatusRuntimeException}
   * if it is too large or corrupt.
   */
  InputStream open(Body body) {
    try (PayloadStream wire = new PayloadStream(body.holder())) {
      int wireBytes = wire.available();
      if (wireBytes > maxBytes) {
        throw tooLarge("gRPC message exceeds maximum size " + maxBytes + ": " + wireBytes);
      }
      tracers.inboundMessage(received);
      tracers.inboundWireSize(wireBytes);
      tracers.inboundMessageRead(received++, wireBytes, body.compressed() ? -1 : wireBytes);
      if (!body.compressed()) {
        tracers.inboundUncompressedSize(wireBytes);
        return wire.detach();
      }
      if (decompressor == Codec.Identity.NONE) {
        throw Status.INTERNAL
            .withDescription("A message is compressed, and its headers named no encoding")
            .asRuntimeException();
      }
      return new Decompressing(wire.detach());
    }
  }

  private static StatusRuntimeException tooLarge(String description) {
    return Status.RESOURCE_EXHAUSTED.withDescription(description).asRuntimeException();
  }

  /** Decompresses as the marshaller reads, so that the work is done on the call's executor. */
  private final class Decompressing extends InputStream {
    private final InputStream wire;
    private InputStream plain;
    private long plainBytes;

    Decompressing(InputStream wire) {
      this.wire = wire;
      this.plain = wire;
    }

    @Override
    public int read() throws IOException {
      byte[] one = new byte[1];
      return readNBytes(one, 0, 1) == 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] target, int offset, int length) throws IOException {
      if (plain == wire) {
        plain = decompressor.decompress(wire);
      }
      int count = plain.read(target, offset, length);
      if (count > 0) {
        plainBytes += count;
        if (plainBytes > maxBytes) {
          throw tooLarge("Decompressed gRPC message exceeds maximum size " + maxBytes);
        }
        tracers.inboundUncompressedSize(count);
      }
      return count;
    }

    @Override
    public void close() throws IOException {
      try (wire) {
        plain.close();
      }
    }
  }
}
