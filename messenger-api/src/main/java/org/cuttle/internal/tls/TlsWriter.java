package org.cuttle.internal.tls;

import java.io.IOException;
import java.nio.ByteBuffer;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLEngineResult;
import javax.net.ssl.SSLException;
import org.cuttle.internal.buffer.Block;
import org.cuttle.transport.Link;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * Encrypts for one link, and holds the records that the link has yet to take. Only its worker may
 * use it.
 */
final class TlsWriter {
  private static final int MAX_PLAIN_BYTES = 16 * 1024;

  private final TlsWorkspace workspace;
  private @Nullable Block block;
  private @Nullable Pieces waiting;
  private int filled;

  TlsWriter(TlsWorkspace workspace) {
    this.workspace = workspace;
  }

  boolean isBlocked() {
    return waiting != null;
  }

  /** Returns whether another record can be sealed before a {@link #flush}. */
  boolean hasRoom() {
    return waiting == null && filled + Records.MAX_BYTES <= TlsWorkspace.BATCH_BYTES;
  }

  /**
   * Seals one record: of the handshake if that has one, and otherwise of the first of {@code
   * plain}.
   */
  void seal(SSLEngine engine, @Nullable Pieces plain) throws SSLException {
    int count = plain == null ? 0 : plain.select(workspace.sources, MAX_PLAIN_BYTES);
    SSLEngineResult result = engine.wrap(workspace.sources, 0, count, workspace.sealed.clear());
    if (result.getStatus() == SSLEngineResult.Status.BUFFER_OVERFLOW) {
      // An engine wants room for the largest record that it would accept, though it writes none
      // that large. With jsse.SSLEngine.acceptLargeFragments that is twice the standard's size.
      workspace.sealed = ByteBuffer.allocate(engine.getSession().getPacketBufferSize());
      result = engine.wrap(workspace.sources, 0, count, workspace.sealed);
    }
    if (result.bytesProduced() == 0) {
      if (result.getHandshakeStatus() == SSLEngineResult.HandshakeStatus.FINISHED) {
        return;
      }
      throw new SSLException(
          result.getStatus() == SSLEngineResult.Status.CLOSED
              ? "the peer has ended the TLS session"
              : "this end's TLS engine wrote no record, and gave the status " + result.getStatus());
    }
    append(workspace.sealed, result.bytesProduced());
    if (plain != null) {
      plain.consume(result.bytesConsumed());
    }
  }

  /** Adds a fatal alert in the clear, for a peer whose first bytes were not TLS. */
  void addUnexpectedMessageAlert() {
    byte[] alert = {21, 3, 3, 0, 2, 2, 10};
    append(ByteBuffer.wrap(alert), alert.length);
  }

  private void append(ByteBuffer record, int length) {
    if (block == null) {
      block = workspace.pool.take(TlsWorkspace.BATCH_BYTES);
    }
    block.bytes().put(filled, record, 0, length);
    filled += length;
  }

  /** Writes what has been sealed. Returns whether the link took all of it. */
  boolean flush(Link link) throws IOException {
    if (block != null && waiting == null) {
      waiting = workspace.takePieces();
      waiting.add(block.view(workspace).clear(), block.address(), 0, filled, false);
    }
    if (waiting != null) {
      link.write(waiting);
      if (waiting.count() > 0) {
        return false;
      }
    }
    clear();
    return true;
  }

  void clear() {
    if (waiting != null) {
      workspace.recycle(waiting);
      waiting = null;
    }
    if (block != null) {
      block.release();
      block = null;
    }
    filled = 0;
  }
}
