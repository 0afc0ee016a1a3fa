package org.cuttle.internal.group;

import static java.util.Objects.requireNonNull;

import org.cuttle.Member;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Span;
import org.jspecify.annotations.Nullable;

/**
 * The type, sender and data of one received datagram. All the subscribers see the same object, and
 * it does not change while any of them can see it. Only the group's worker may use it, except that
 * any thread may read a copy that has been retained.
 */
public final class DatagramContents {
  public final Span data = new Span();
  public int type;
  public boolean direct;
  public @Nullable Member sender;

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
