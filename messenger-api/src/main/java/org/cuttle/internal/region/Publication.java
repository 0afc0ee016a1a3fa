package org.cuttle.internal.region;

import java.lang.foreign.MemorySegment;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.cuttle.PublishedRegion;
import org.cuttle.RegionHandle;
import org.cuttle.internal.buffer.RefCount;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.transport.BulkRegion;

/**
 * The implementation of {@link PublishedRegion}. Any thread may call it.
 *
 * <p>It is reference-counted. Everything through which the peer can reach the memory holds a
 * reference: a worker while it copies, and a key until it is shut. The publication holds one more
 * reference until it is revoked. So when the last reference is released the peer can reach the
 * memory no more, and the future of {@link #revoke} completes.
 */
final class Publication implements PublishedRegion {
  /** A key that a link has to the region. */
  interface Key {
    /** Has the key shut soon. Any thread may call it. */
    void recall();
  }

  final BulkRegion memory;
  final long offset;

  /** The published bytes. */
  final MemorySegment bytes;

  private final RegionHandle handle;
  private final Publications table;
  private final Fence fence;
  private final RefCount users = new RefCount(1);

  /** The connection that it was published on, or its original. Only the table changes it. */
  volatile ConnectionStatus connection;

  /** This object's lock guards the set. */
  private final Set<Key> keys = new HashSet<>(0);

  private volatile boolean isRevoked;

  /** Takes over a reference to {@code memory}. */
  Publication(
      Publications table,
      ConnectionStatus connection,
      BulkRegion memory,
      long offset,
      RegionHandle handle) {
    this.table = table;
    this.connection = connection;
    this.memory = memory;
    this.offset = offset;
    this.handle = handle;
    this.bytes = memory.memory().asSlice(offset, handle.length());
    this.fence = new Fence(connection.messenger, connection.context.worker(), null);
  }

  @Override
  public RegionHandle handle() {
    return handle;
  }

  @Override
  public CompletableFuture<Void> revoke() {
    List<Key> open;
    synchronized (this) {
      if (isRevoked) {
        return fence;
      }
      isRevoked = true;
      open = List.copyOf(keys);
    }
    table.remove(this);
    open.forEach(Key::recall);
    leave();
    return fence;
  }

  @Override
  public void close() {
    CompletableFuture<Void> revoked = revoke();
    // The check does not depend on whether the fence has been reached, which varies by transport.
    table.workers().checkMayBlock();
    revoked.join();
  }

  @Override
  public String toString() {
    return handle.toString();
  }

  /** Takes a reference, unless the region has been revoked. {@link #leave} must follow. */
  boolean tryEnter() {
    return !isRevoked && users.tryRetain();
  }

  void leave() {
    if (users.release()) {
      memory.release();
      fence.reach(null);
    }
  }

  /** As {@link #tryEnter}, for a key, which a revocation then recalls. */
  synchronized boolean tryAddKey(Key key) {
    return tryEnter() && keys.add(key);
  }

  void removeKey(Key key) {
    synchronized (this) {
      keys.remove(key);
    }
    leave();
  }
}
