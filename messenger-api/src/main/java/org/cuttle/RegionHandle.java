package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import org.cuttle.PublishedRegion.Access;

/**
 * Names a {@link PublishedRegion} to the peer that it was published to. Send {@link #toArray} in
 * any message. The owner refuses a handle that differs in any way from one that it has made.
 * Immutable.
 *
 * @param owner identifies the messenger that has published the region. It changes when that
 *     messenger restarts
 * @param number tells the region apart from that messenger's other regions
 * @param secret a random number, so that a handle cannot be guessed
 * @param length the region's size in bytes
 * @param access what the peer may do with the region
 */
public record RegionHandle(long owner, long number, long secret, long length, Access access) {
  /** The length of {@link #toArray}. */
  public static final int BYTES = 4 * Long.BYTES + 1;

  /** Checks that {@code access} is not null. */
  public RegionHandle {
    requireNonNull(access);
  }

  /**
   * Returns the handle whose {@link #toArray} is {@code bytes}.
   *
   * @throws IllegalArgumentException if no handle has those bytes
   */
  public static RegionHandle of(byte[] bytes) {
    int flags = bytes.length == BYTES ? bytes[BYTES - 1] : 0;
    Access access =
        switch (flags) {
          case 1 -> Access.READ;
          case 2 -> Access.WRITE;
          case 3 -> Access.READ_WRITE;
          default ->
              throw new IllegalArgumentException(
                  "These %d bytes are not a region's handle. They must come from RegionHandle.toArray()"
                      .formatted(bytes.length));
        };
    ByteBuffer in = ByteBuffer.wrap(bytes).order(LITTLE_ENDIAN);
    return new RegionHandle(in.getLong(), in.getLong(), in.getLong(), in.getLong(), access);
  }

  /**
   * Returns the handle as bytes to send to the peer, which turns them back into a handle with
   * {@link #of}.
   */
  public byte[] toArray() {
    ByteBuffer out = ByteBuffer.allocate(BYTES).order(LITTLE_ENDIAN);
    out.putLong(owner).putLong(number).putLong(secret).putLong(length);
    return out.put((byte) ((access.reads() ? 1 : 0) | (access.writes() ? 2 : 0))).array();
  }

  /** Returns a short description, which leaves the secret out and so is safe to log. */
  @Override
  public String toString() {
    return "region " + number;
  }
}
