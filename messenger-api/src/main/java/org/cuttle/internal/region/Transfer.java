package org.cuttle.internal.region;

import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.cuttle.BatchFailedException;
import org.cuttle.BatchFailedException.Reason;
import org.cuttle.Fate;
import org.cuttle.Receipt;
import org.cuttle.RegionHandle;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.RegionRequest;
import org.cuttle.internal.session.Gated;
import org.cuttle.internal.status.ConnectionStatus;
import org.jspecify.annotations.Nullable;

/**
 * One submission of a batch. Its lanes cut slices off it until nothing is left. If a message is to
 * follow the batch, the transfer is also that message's tracker: it holds the message back until
 * the bytes have landed, and ends when the message is acknowledged. Any thread may call it.
 *
 * <p>Cuttle promises that no byte lands in the caller's memory after the transfer's future has
 * completed. One rule keeps that promise. Whatever may touch the memory does so between {@link
 * #tryEnter} and {@link #leave}. After a failure nothing more may enter, and the transfer ends only
 * when everything that entered has left.
 */
public final class Transfer implements Receipt, Gated {
  final RegionHandle handle;
  final Ranges ranges;
  final boolean isPut;
  final boolean hasMessage;
  final long deadlineNanos;

  /** The lanes that may take its slices. The first is the one that it was submitted on. */
  final List<Lane> lanes;

  private final ConnectionStatus status;
  private final long timeoutNanos;
  private final Fence fence;

  // This object's lock guards changes to the rest.
  private int nextRange;
  private int nextOffset;
  private volatile long uncutBytes;
  private volatile long missingBytes;

  /** For each range that is cut into several pieces, the sum of those pieces' checksums so far. */
  private final Map<Integer, Integer> sums = new HashMap<>(0);

  private int touching;
  private boolean holdsMemory;
  private volatile @Nullable Throwable failure;
  private volatile boolean hasLanded;
  private volatile boolean isOver;

  public Transfer(
      ConnectionStatus status,
      List<Lane> lanes,
      RegionHandle handle,
      RangeList batch,
      boolean isPut,
      boolean hasMessage,
      long timeoutNanos) {
    this.status = status;
    this.handle = handle;
    this.ranges = batch.snapshot();
    this.lanes = ranges.bytes > RegionRequest.MAX_BYTES ? lanes : List.of(lanes.getFirst());
    this.isPut = isPut;
    this.hasMessage = hasMessage;
    this.timeoutNanos = timeoutNanos;
    this.deadlineNanos = status.messenger.clock().nanoTime() + timeoutNanos;
    this.uncutBytes = ranges.bytes;
    this.missingBytes = ranges.bytes;
    this.fence = new Fence(status.messenger, status.context.worker(), this::fail);
  }

  public CompletableFuture<Void> future() {
    return fence;
  }

  /** Returns the failure of a batch that its handle does not allow, or else null. */
  public @Nullable IOException objection() {
    if (isPut ? !handle.access().writes() : !handle.access().reads()) {
      return refusal(Reason.NO_ACCESS, "the region is published for " + handle.access());
    }
    return ranges.reach <= handle.length()
        ? null
        : refusal(
            Reason.OUT_OF_BOUNDS,
            "a range ends at byte %d, and the region has %d"
                .formatted(ranges.reach, handle.length()));
  }

  /** Offers it to its lanes. */
  public void start() {
    if (!tryToHoldMemory()) {
      fail(new IOException(explain("its memory has been closed")));
    } else if (ranges.bytes == 0) {
      onLanded(0);
    }
    lanes.forEach(lane -> lane.add(this));
  }

  /** Ends it in place of {@link #start}. */
  public void refuse(IOException cause) {
    fail(cause);
    fence.completeIfReached();
  }

  /** Stops it, unless it has an outcome already. It ends once nothing can touch the memory. */
  public void fail(Throwable cause) {
    synchronized (this) {
      if (failure != null || isOver) {
        return;
      }
      failure = cause;
    }
    tellLanes();
    endIf(false);
  }

  @Override
  public boolean isOpen() {
    return hasLanded;
  }

  @Override
  public boolean isWithdrawn() {
    return failure != null;
  }

  @Override
  public void settled(Fate fate) {
    if (fate == Fate.ACKNOWLEDGED) {
      endIf(true);
    } else {
      fail(
          status.explain(
              explain(
                  "its message has expired, is too large for the peer, or was lost with the session"),
              IOException::new));
    }
  }

  /** Returns whether it has failed or ended, so that no lane need do more for it. */
  boolean isStopped() {
    return failure != null || isOver;
  }

  boolean isOver() {
    return isOver;
  }

  long uncutBytes() {
    return uncutBytes;
  }

  /** Fills an empty slice with up to {@code mostBytes}. Returns false if nothing was left. */
  synchronized boolean cut(Slice slice, int mostBytes) {
    while (nextRange < ranges.count && slice.hasRoom(mostBytes)) {
      int length = Math.min(ranges.length(nextRange) - nextOffset, mostBytes - slice.bytes());
      if (length > 0) {
        slice.add(nextRange, nextOffset, length);
      }
      nextOffset += length;
      if (nextOffset == ranges.length(nextRange)) {
        nextRange++;
        nextOffset = 0;
      }
    }
    long left = uncutBytes - slice.bytes();
    uncutBytes = left;
    return slice.bytes() > 0;
  }

  /** Returns whether the caller may touch the memory. If so, {@link #leave} must follow. */
  synchronized boolean tryEnter() {
    touching += isStopped() ? 0 : 1;
    return !isStopped();
  }

  void leave() {
    synchronized (this) {
      touching--;
    }
    endIf(false);
  }

  /**
   * Takes the checksum of a piece of a range. A whole range is compared at once, and any other when
   * all the bytes have landed.
   */
  void onChecksum(int range, int offset, int length, int checksum) {
    if (length == ranges.length(range)) {
      compare(range, checksum);
      return;
    }
    int term = Checksum.followedBy(checksum, ranges.length(range) - offset - length);
    synchronized (this) {
      sums.merge(range, term, (sum, more) -> sum ^ more);
    }
  }

  /** Counts bytes that have landed, and whose checksums have been given. */
  void onLanded(int bytes) {

    synchronized (this) {
      long left = missingBytes - bytes;
      missingBytes = left;
      if (left > 0) {
        return;
      }
    }
    sums.forEach(this::compare);
    if (!hasMessage) {
      endIf(true);
    } else if (failure == null) {
      hasLanded = true;
      lanes.getFirst().onChanged(this);
    }
  }

  BatchFailedException refusal(Reason reason, String cause) {
    return new BatchFailedException(reason, explain(cause));
  }

  /** Returns the text of a failure that has this cause. */
  public String explain(String cause) {
    return "The %s %s of %s has failed: %s"
        .formatted(isPut ? "put to" : "get from", handle, status, cause);
  }

  TimeoutException timeout(String wait) {
    String cause =
        hasLanded
            ? "its bytes have landed, but the peer has not taken its message"
            : "%d of its %d bytes have not landed, and %s"
                .formatted(missingBytes, ranges.bytes, wait);
    return status.explain(
        explain("after " + timeoutNanos / 1_000_000 + " ms " + cause), TimeoutException::new);
  }

  /** Keeps the local memory from being freed until the transfer has ended. */
  private synchronized boolean tryToHoldMemory() {
    holdsMemory = !isOver && ranges.memory.tryRetain();
    return holdsMemory;
  }

  private void compare(int range, int checksum) {
    if (checksum != ranges.checksum(range)) {
      fail(
          refusal(
              Reason.WRONG_CHECKSUM,
              "range %d, of %d bytes at %d, has the checksum 0x%08X and not 0x%08X"
                  .formatted(
                      range,
                      ranges.length(range),
                      ranges.regionOffset(range),
                      checksum,
                      (int) ranges.checksum(range))));
    }
  }

  /**
   * Ends it if it has failed, or with {@code succeeded}, unless the memory may still be touched.
   */
  private void endIf(boolean succeeded) {
    synchronized (this) {
      if (isOver || (failure == null ? !succeeded : touching > 0)) {
        return;
      }
      isOver = true;
    }
    if (holdsMemory) {
      ranges.memory.release();
    }
    lanes.getFirst().uncount();
    fence.reach(failure);
    tellLanes();
  }

  private void tellLanes() {
    for (int i = 0; i < lanes.size(); i++) {
      lanes.get(i).onChanged(this);
    }
  }
}
