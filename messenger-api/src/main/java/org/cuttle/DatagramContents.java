package org.cuttle;

import static java.util.Objects.requireNonNull;

import org.cuttle.buffer.Allocator;
import org.cuttle.buffer.Block;
import org.cuttle.buffer.Span;
import org.jspecify.annotations.Nullable;

/**
 * What all the subscribers see of one datagram. It does not change while any of them can see it.
 */
final class DatagramContents {
  final Span data = new Span();
  int type;
  boolean direct;
  @Nullable Member sender;

  /** The copy that outlives the transport's buffer, once somebody has retained this one. */
  private @Nullable DatagramContents kept;

  /** Returns contents that last, with a reference for the caller. */
  DatagramContents keep(Allocator pool) {
    if (data.block() != null) {
      block().retain();
      return this;
    }
    if (kept == null) {
      kept = new DatagramContents();
      kept.data.set(data.shareOrCopy(pool), 0, data.length());
      kept.type = type;
      kept.direct = direct;
      kept.sender = sender;
    }
    return kept.keep(pool);
  }

  Block block() {
    return requireNonNull(data.block());
  }

  /** Every subscriber has had its call. */
  void finish() {
    if (kept != null) {
      kept.block().release();
      kept = null;
    }
  }
}
