package org.cuttle.internal.link;

import static java.util.Objects.requireNonNull;

import org.cuttle.internal.buffer.Block;
import org.cuttle.transport.BulkRegion;
import org.cuttle.transport.Lease;
import org.jspecify.annotations.Nullable;

/** Keeps a destination block from being reused while a device may write to it. */
final class LandingLease implements Lease {
  private @Nullable Block block;
  private int offset;

  Lease take(Block block, int offset) {
    this.block = block.retain();
    this.offset = offset;
    return this;
  }

  @Override
  public BulkRegion region() {
    return requireNonNull(requireNonNull(block).region());
  }

  @Override
  public long address() {
    return requireNonNull(block).address() + offset;
  }

  @Override
  public void release() {
    Block held = requireNonNull(block);
    block = null;
    held.release();
  }
}
