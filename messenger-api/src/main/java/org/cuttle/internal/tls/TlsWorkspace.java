package org.cuttle.internal.tls;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import org.cuttle.ClientCertificates;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.worker.Worker;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * The scratch buffers and the configuration that all of one worker's TLS links use, so that an idle
 * link holds no buffer of its own. The buffers are on the heap, because the JDK's ciphers work in
 * place only there. Only that worker may use it.
 */
public final class TlsWorkspace {
  /** Records are gathered up to this much for one write. */
  static final int BATCH_BYTES = 128 * 1024;

  final TlsConfig config;
  final ClientCertificates clientCertificates;
  final Worker worker;
  final Allocator pool;
  final HandshakeExecutor slowWork;
  final ByteBuffer arrived = ByteBuffer.allocate(Records.MAX_BYTES);
  final ByteBuffer opened = ByteBuffer.allocate(Records.MAX_BYTES).order(LITTLE_ENDIAN);
  final ByteBuffer[] sources = new ByteBuffer[Pieces.CAPACITY];

  /** {@link TlsWriter} replaces it if an engine asks for more room. */
  ByteBuffer sealed = ByteBuffer.allocate(Records.MAX_BYTES);

  private @Nullable Pieces spare;

  public TlsWorkspace(
      TlsConfig config,
      ClientCertificates clientCertificates,
      Worker worker,
      Allocator pool,
      HandshakeExecutor slowWork) {
    this.config = config;
    this.clientCertificates = clientCertificates;
    this.worker = worker;
    this.pool = pool;
    this.slowWork = slowWork;
  }

  Pieces takePieces() {
    Pieces taken = spare == null ? new Pieces() : spare;
    spare = null;
    return taken;
  }

  void recycle(Pieces pieces) {
    pieces.consume(Long.MAX_VALUE);
    spare = pieces;
  }
}
