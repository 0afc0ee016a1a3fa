package org.cuttle.grpc.call;

import io.grpc.CompressorRegistry;
import io.grpc.DecompressorRegistry;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** What a channel's builder and a server's have in common. */
public record CallSettings(
    Executor executor,
    CompressorRegistry compressors,
    DecompressorRegistry decompressors,
    int maxMessageBytes,
    int maxMetadataBytes) {
  /** gRPC's own defaults. */
  public static CallSettings defaults() {
    return new CallSettings(
        SharedThreads.CALLBACKS,
        CompressorRegistry.getDefaultInstance(),
        DecompressorRegistry.getDefaultInstance(),
        4 << 20,
        8 << 10);
  }

  // As in gRPC's builders, null stands for the default.

  public CallSettings withExecutor(@Nullable Executor chosen) {
    return new CallSettings(
        chosen != null ? chosen : defaults().executor,
        compressors,
        decompressors,
        maxMessageBytes,
        maxMetadataBytes);
  }

  public CallSettings withCompressors(@Nullable CompressorRegistry chosen) {
    return new CallSettings(
        executor,
        chosen != null ? chosen : defaults().compressors,
        decompressors,
        maxMessageBytes,
        maxMetadataBytes);
  }

  public CallSettings withDecompressors(@Nullable DecompressorRegistry chosen) {
    return new CallSettings(
        executor,
        compressors,
        chosen != null ? chosen : defaults().decompressors,
        maxMessageBytes,
        maxMetadataBytes);
  }

  public CallSettings withMaxMessageBytes(int bytes) {
    if (bytes < 0) {
      throw new IllegalArgumentException("maxInboundMessageSize must not be negative");
    }
    return new CallSettings(executor, compressors, decompressors, bytes, maxMetadataBytes);
  }

  public CallSettings withMaxMetadataBytes(int bytes) {
    if (bytes <= 0) {
      throw new IllegalArgumentException("maxInboundMetadataSize must be positive");
    }
    return new CallSettings(executor, compressors, decompressors, maxMessageBytes, bytes);
  }
}
