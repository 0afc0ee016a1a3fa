package org.cuttle.internal.region;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.RegionRequest;
import org.cuttle.internal.worker.Timer;
import org.cuttle.transport.BulkRegion;
import org.cuttle.transport.DirectAccess;
import org.jspecify.annotations.Nullable;

/**
 * The part of a transfer that a lane moves in one step. It is a list of <i>pieces</i>, each of
 * which is all or part of one of the batch's ranges. The object is reused. Only its lane's worker
 * may use it.
 */
final class Slice implements DirectAccess.Slice, Span.Source {
  /** However few bytes a slice has, it takes about as long as this many do. */
  private static final int LEAST_COST = 16 * 1024;

  private final Lane lane;
  private final int[] ranges = new int[RegionRequest.MAX_PIECES];
  private final int[] offsets = new int[RegionRequest.MAX_PIECES];
  private final int[] lengths = new int[RegionRequest.MAX_PIECES];
  private @Nullable Transfer transfer;
  private int pieces;
  private int bytes;

  /** The key with which a link is moving it, if one is. */
  Keys.@Nullable Key key;

  /** The request that is moving it, if one is. */
  @Nullable RegionCall call;

  /** Whether it must go in a request, because a link has declined it or has failed with it. */
  boolean isServed;

  /** Whether its bytes have been written with a key, and an empty put must still confirm that. */
  boolean isWritten;

  /** If its transfer has stopped while a link is moving it, when that link must have let go. */
  long dueNanos;

  Slice(Lane lane) {
    this.lane = lane;
  }

  /** Empties it, and makes it stand for part of {@code next}, or for nothing. */
  void reset(@Nullable Transfer next) {
    transfer = next;
    pieces = 0;
    bytes = 0;
    isServed = false;
    isWritten = false;
    dueNanos = Timer.NEVER;
  }

  Transfer transfer() {
    return requireNonNull(transfer);
  }

  int bytes() {
    return bytes;
  }

  /** Returns how much it adds to the bytes that its lane has under way. */
  int cost() {
    return Math.max(bytes, LEAST_COST);
  }

  boolean hasRoom(int mostBytes) {
    return pieces < RegionRequest.MAX_PIECES && bytes < mostBytes;
  }

  void add(int range, int offset, int length) {
    ranges[pieces] = range;
    offsets[pieces] = offset;
    lengths[pieces++] = length;
    bytes += length;
  }

  /** Gives the transfer the checksums of the local bytes of those pieces that should have one. */
  void check(Checksum checksum) {
    Ranges all = transfer().ranges;
    for (int i = 0; all.hasChecksums && i < pieces; i++) {
      if (all.checksum(ranges[i]) != Ranges.UNCHECKED) {
        ByteBuffer view = local().asSlice(localOffset(i), lengths[i]).asByteBuffer();
        transfer().onChecksum(ranges[i], offsets[i], lengths[i], checksum.of(view, 0, lengths[i]));
      }
    }
  }

  /** Copies the data of a reply to the local memory. */
  void copyFrom(Span data) {
    MemorySegment source = MemorySegment.ofBuffer(data.buffer().duplicate().clear());
    long from = data.offset();
    for (int i = 0; i < pieces; from += lengths[i++]) {
      MemorySegment.copy(source, from, local(), localOffset(i), lengths[i]);
    }
  }

  @Override
  public void copyTo(ByteBuffer buffer, int at, int length) {
    MemorySegment target = MemorySegment.ofBuffer(buffer);
    long to = at;
    for (int i = 0; i < pieces; to += lengths[i++]) {
      MemorySegment.copy(local(), localOffset(i), target, to, lengths[i]);
    }
  }

  @Override
  public boolean isPut() {
    return transfer().isPut;
  }

  @Override
  public BulkRegion memory() {
    return transfer().ranges.memory;
  }

  @Override
  public int pieces() {
    return pieces;
  }

  @Override
  public long regionOffset(int piece) {
    return transfer().ranges.regionOffset(ranges[piece]) + offsets[piece];
  }

  @Override
  public long localOffset(int piece) {
    return transfer().ranges.localOffset(ranges[piece]) + offsets[piece];
  }

  @Override
  public int length(int piece) {
    return lengths[piece];
  }

  @Override
  public void onEnded(DirectAccess.Outcome outcome) {
    lane.onEnded(this, outcome);
  }

  private MemorySegment local() {
    return memory().memory();
  }
}
