package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.util.Objects;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.group.DatagramContents;
import org.cuttle.internal.group.Subscription;

/**
 * One subscriber's read-only view of a datagram, with a read position of its own. It is valid only
 * during the call of {@link Subscriber#onDatagram}, on that thread; {@link #retain} keeps it for
 * longer. Numbers are little-endian. The object itself is used again, so never store one that is
 * not retained.
 */
public sealed class Datagram permits RetainedDatagram {
  final Subscription subscription;
  private int position;

  Datagram(Subscription subscription) {
    this.subscription = subscription;
  }

  /** Returns the type: the number that the sender chose. */
  public final int type() {
    return contents().type;
  }

  /**
   * Returns the member that the datagram claims to come from. Anyone on the network can forge that
   * claim.
   */
  public final Member sender() {
    return requireNonNull(contents().sender);
  }

  /** Returns whether it was sent to this member alone. */
  public final boolean isDirect() {
    return contents().direct;
  }

  /** Returns the number of bytes of data. */
  public final int length() {
    return contents().data.length();
  }

  /** Returns where the next read starts. */
  public final int position() {
    contents();
    return position;
  }

  /** Moves the position, anywhere up to the length. */
  public final Datagram position(int position) {
    this.position = Objects.checkFromIndexSize(position, 0, length());
    return this;
  }

  /** Reads one byte, and moves the position past it. */
  public final byte readByte() {
    return contents().data.buffer().get(consume(1));
  }

  /** Reads four bytes as a little-endian number, and moves the position past them. */
  public final int readInt() {
    return contents().data.buffer().getInt(consume(Integer.BYTES));
  }

  /** Reads eight bytes as a little-endian number, and moves the position past them. */
  public final long readLong() {
    return contents().data.buffer().getLong(consume(Long.BYTES));
  }

  /** Reads as many bytes as {@code target} holds, and moves the position past them. */
  public final Datagram read(byte[] target) {
    contents().data.buffer().get(consume(target.length), target);
    return this;
  }

  /** Returns a copy of all the data, whatever the position. */
  public final byte[] toArray() {
    Span data = contents().data;
    byte[] copy = new byte[data.length()];
    data.buffer().get(data.offset(), copy);
    return copy;
  }

  /**
   * Returns a handle that keeps the datagram valid until the handle is closed. The handle's
   * position starts at this view's position. All the subscribers that retain a datagram share one
   * copy of it. A subscriber misses new datagrams while it has more than 4 MiB retained.
   */
  public final RetainedDatagram retain() {
    RetainedDatagram kept = RetainedDatagram.of(subscription, subscription.retain(contents()));
    kept.position(position);
    return kept;
  }

  /** Returns the contents, or throws if the datagram is no longer valid. */
  DatagramContents contents() {
    return subscription.current();
  }

  private int consume(int bytes) {
    Span data = contents().data;
    int at = data.offset() + Objects.checkFromIndexSize(position, bytes, data.length());
    position += bytes;
    return at;
  }
}
