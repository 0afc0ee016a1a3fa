package org.cuttle.internal.tls;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import javax.net.ssl.SSLException;
import org.cuttle.internal.buffer.Block;
import org.jspecify.annotations.Nullable;

/**
 * Cuts a link's bytes into TLS records. It keeps the bytes that cannot be decrypted yet, because
 * their record is incomplete or the handshake is busy. Only the link's worker may use it.
 */
final class Records {
  /** With room for what the JDK allows beyond the standard's 16 KiB and 256 bytes. */
  static final int MAX_BYTES = 17 * 1024;

  private static final int HEADER_BYTES = 5;
  private static final int FIRST_TYPE = 20;
  private static final int LAST_TYPE = 23;

  /** An honest peer sends little while its handshake is being checked. */
  private static final int MAX_KEPT_BYTES = 64 * 1024;

  private final TlsWorkspace workspace;
  private @Nullable Block kept;
  private int keptFrom;
  private int keptTo;
  private ByteBuffer fresh = ByteBuffer.allocate(0);
  private int freshFrom;
  private int freshTo;

  Records(TlsWorkspace workspace) {
    this.workspace = workspace;
  }

  /**
   * Points it at the next bytes. They are read in place, so they must stay valid until {@link
   * #keepRest} has been called.
   */
  void feed(ByteBuffer buffer, int offset, int length) {
    fresh = buffer;
    freshFrom = offset;
    freshTo = offset + length;
  }

  /** Returns whether any bytes have come, and throws if those are not TLS. */
  boolean hasAny() throws SSLException {
    boolean any = keptTo > keptFrom || freshTo > freshFrom;
    if (any && (byteAt(0) < FIRST_TYPE || byteAt(0) > LAST_TYPE)) {
      throw new SSLException("it sent plain text, and this end requires TLS");
    }
    return any;
  }

  /** Returns the next whole record, in the workspace's buffer, or null. */
  @Nullable ByteBuffer next() throws SSLException {
    int available = keptTo - keptFrom + freshTo - freshFrom;
    int length =
        !hasAny() || available < HEADER_BYTES
            ? HEADER_BYTES
            : HEADER_BYTES + (byteAt(3) << 8 | byteAt(4));
    if (length > MAX_BYTES) {
      throw new SSLException("a TLS record claims " + length + " bytes");
    }
    if (available < length) {
      return null;
    }
    ByteBuffer record = workspace.arrived.clear();
    int old = Math.min(length, keptTo - keptFrom);
    if (kept != null) {
      record.put(0, kept.bytes(), keptFrom, old);
    }
    record.put(old, fresh.clear(), freshFrom, length - old);
    keptFrom += old;
    freshFrom += length - old;
    return record.limit(length);
  }

  /** Moves whatever is left into memory of its own size. */
  void keepRest() throws SSLException {
    int old = keptTo - keptFrom;
    int added = freshTo - freshFrom;
    if (old + added > MAX_KEPT_BYTES) {
      throw new SSLException("it sent too much during the TLS handshake");
    }
    if (old + added == 0) {
      clear();
      return;
    }
    if (kept == null || keptTo + added > kept.capacity()) {
      Block roomier = workspace.pool.take(old + added);
      if (kept != null) {
        roomier.bytes().put(0, kept.bytes(), keptFrom, old);
        kept.release();
      }
      kept = roomier;
      keptFrom = 0;
      keptTo = old;
    }
    kept.bytes().put(keptTo, fresh.clear(), freshFrom, added);
    keptTo += added;
    freshFrom = freshTo;
  }

  void clear() {
    if (kept != null) {
      kept.release();
      kept = null;
    }
    keptFrom = 0;
    keptTo = 0;
    freshFrom = freshTo;
  }

  private int byteAt(int index) {
    int old = keptTo - keptFrom;
    return 0xFF
        & (index < old
            ? requireNonNull(kept).bytes().get(keptFrom + index)
            : fresh.clear().get(freshFrom + index - old));
  }
}
