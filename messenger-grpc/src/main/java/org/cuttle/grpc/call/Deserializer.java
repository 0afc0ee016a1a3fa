package org.cuttle.grpc.call;

import io.grpc.Decompressor;
import io.grpc.DecompressorRegistry;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.StreamTracer;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import org.cuttle.grpc.wire.Part.Body;
import org.cuttle.grpc.wire.PayloadStream;
import org.jspecify.annotations.Nullable;

/**
 * Opens one call's incoming messages for their marshaller. Only the thread that makes the call's
 * callbacks may use it.
 */
public final class Deserializer {
  private final List<? extends StreamTracer> tracers;
  private final int maxBytes;
  private @Nullable Decompressor decompressor;
  private int received;

  public Deserializer(List<? extends StreamTracer> tracers, int maxBytes) {
    this.tracers = tracers;
    this.maxBytes = maxBytes;
  }

  /** Returns false if the registry does not know the encoding. */
  public boolean setEncoding(String encoding, DecompressorRegistry registry) {
    decompressor = encoding.isEmpty() ? null : registry.lookupDecompressor(encoding);
    return encoding.isEmpty() || decompressor != null;
  }

  /**
   * Takes over a message. The caller must close the result. Throws {@link StatusRuntimeException}
   * if it is too large or corrupt.
   */
  public InputStream open(Body body) {
    PayloadStream wire = new PayloadStream(body.holder());
    try {
      int wireBytes = wire.available();
      if (wireBytes > maxBytes) {
        throw tooLarge("gRPC message exceeds maximum size " + maxBytes + ": " + wireBytes);
      }
      InputStream plain = body.compressed() ? decompress(wire) : wire;
      for (StreamTracer tracer : tracers) {
        tracer.inboundMessage(received);
        tracer.inboundWireSize(wireBytes);
        tracer.inboundMessageRead(received, wireBytes, body.compressed() ? -1 : wireBytes);
        tracer.inboundUncompressedSize(plain.available());
      }
      received++;
      return plain == wire ? wire.detach() : plain;
    } catch (IOException e) {
      throw Status.INTERNAL
          .withDescription("Cannot decompress a message")
          .withCause(e)
          .asRuntimeException();
    } finally {
      wire.close();
    }
  }

  private InputStream decompress(InputStream wire) throws IOException {
    if (decompressor == null) {
      throw new IOException("its headers named no encoding");
    }
    try (InputStream in = decompressor.decompress(wire)) {
      byte[] bytes = in.readNBytes(maxBytes);
      if (in.read() >= 0) {
        throw tooLarge("Decompressed gRPC message exceeds maximum size " + maxBytes);
      }
      return new ByteArrayInputStream(bytes);
    }
  }

  private static StatusRuntimeException tooLarge(String description) {
    return Status.RESOURCE_EXHAUSTED.withDescription(description).asRuntimeException();
  }
}
