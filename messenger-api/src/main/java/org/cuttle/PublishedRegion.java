package org.cuttle;

import java.util.concurrent.CompletableFuture;

/**
 * Registered memory that one peer may read or write, with {@link Connection#get} and {@link
 * Connection#put}. It comes from {@link RegisteredMemory#publish}. It lasts until it is revoked,
 * its memory is closed, or the session of the connection that it was published on ends. Any thread
 * may call it.
 */
public interface PublishedRegion extends AutoCloseable {
  /** What the peer may do. */
  enum Access {
    /** The peer may read the region, with {@link Connection#get}. */
    READ,
    /** The peer may write to the region, with {@link Connection#put}. */
    WRITE,
    /** The peer may both read and write the region. */
    READ_WRITE;

    /** Returns whether the peer may read the region. */
    public boolean reads() {
      return this != WRITE;
    }

    /** Returns whether the peer may write to the region. */
    public boolean writes() {
      return this != READ;
    }
  }

  /**
   * Returns the handle that the peer needs for its gets and puts. Send it to the peer in a message
   * of your own.
   */
  RegionHandle handle();

  /**
   * Ends the peer's access. Once the future has completed, no more of the peer's bytes land in the
   * region, and you can change the memory without a successful get seeing the change. A frozen peer
   * delays the future by about a second. The future never fails, and cannot be cancelled. Calling
   * this again returns the same future.
   */
  CompletableFuture<Void> revoke();

  /**
   * Revokes the region, and waits until that has completed. It may be called more than once.
   *
   * @throws IllegalStateException on a worker, which must not block. The revocation has then begun
   *     all the same
   */
  @Override
  void close();
}
