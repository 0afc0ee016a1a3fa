package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.buffer.Block;
import org.cuttle.buffer.Span;
import org.cuttle.session.Parcel;
import org.cuttle.session.ReceiveStream;
import org.jspecify.annotations.Nullable;

/**
 * A message that outlives its arrival, and everything that it holds: its bytes, and its share of
 * the window, the bulk budget and the throttles. Made on the worker and released on any thread.
 */
final class Hold {
  final Connection connection;
  final int epoch;
  final Parcel parcel = new Parcel();

  private final AtomicInteger references = new AtomicInteger(1);
  private final @Nullable ReceiveStream stream;
  private final @Nullable Block block;
  private final int reservedBytes;
  private @Nullable Throttles throttles;

  Hold(Connection connection, int epoch, Parcel landed, @Nullable ReceiveStream stream) {
    this.connection = connection;
    this.epoch = epoch;
    this.stream = stream;
    parcel.describeAs(landed);
    copyToHeap(landed.front, parcel.front);
    Block shared = landed.data.block();
    if (shared == null || shared.isBorrowed()) {
      block = null;
      copyToHeap(landed.data, parcel.data);
      connection.counters.onCopied(landed.data.length());
    } else {
      block = shared.retain();
      parcel.data.set(landed.data);
    }
    reservedBytes = landed.reservedBytes;
    landed.reservedBytes = 0;
    if (stream != null && stream.hold(windowBytes())) {
      connection.delivery.onWindowHeld();
    }
  }

  /** Takes over the message's room in the throttles. The caller must have a reference. */
  void adopt(Throttles throttles) {
    this.throttles = throttles;
  }

  boolean hasReservation() {
    return reservedBytes > 0;
  }

  Hold retain() {
    if (references.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
      throw new IllegalStateException("This message has been closed");
    }
    return this;
  }

  void release() {
    if (references.decrementAndGet() > 0) {
      return;
    }
    if (block != null) {
      block.release();
    }
    if (reservedBytes > 0) {
      connection.station.engine.bulk.release(reservedBytes);
    }
    if (throttles != null) {
      throttles.release(parcel);
    }
    if (stream != null) {
      stream.letGo(windowBytes());
    }
  }

  private int windowBytes() {
    return parcel.streamBytes() - reservedBytes;
  }

  private static void copyToHeap(Span from, Span to) {
    if (from.length() > 0) {
      ByteBuffer copy = ByteBuffer.allocate(from.length()).order(LITTLE_ENDIAN);
      from.copyTo(copy, 0);
      to.set(copy, 0, from.length());
      to.takeChecksumOf(from);
    }
  }
}
