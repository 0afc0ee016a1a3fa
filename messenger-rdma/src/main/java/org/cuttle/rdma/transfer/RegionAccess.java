package org.cuttle.rdma.transfer;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.rdma.queue.Operation;
import org.cuttle.rdma.queue.WorkQueue;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.BulkRegion;
import org.cuttle.transport.DirectAccess;
import org.jspecify.annotations.Nullable;

/**
 * One-sided access to published regions over one queue pair. At the region's owner, each key that
 * is granted is a type 2 memory window, which only the peer of this queue pair can use. At the
 * other end, each piece of a slice is moved by an RDMA Read for a get, or by RDMA Writes for a put.
 * Only its worker may use it.
 */
public final class RegionAccess implements DirectAccess {
  /** A key is the region's address (8 bytes) and the memory window's key (4 bytes). */
  private static final int KEY_BYTES = Long.BYTES + Integer.BYTES;

  /** Whatever else the link sends waits behind the Writes in its queue, so they are short. */
  private static final int WRITE_BYTES = 64 * 1024;

  private static final int MAX_POSTED = 16;

  private final DeviceRegistration device;
  private final MemoryWindowPool memoryWindows;
  private final WorkQueue queue;
  private final ReadSlots reads;
  private final Runnable requestAdvance;
  private final List<MemoryWindowGrant> grants = new ArrayList<>(0);

  /** The slices that have requests yet to be posted, oldest first. */
  private final ArrayDeque<Move> waiting = new ArrayDeque<>(0);

  // The requests in flight, which complete in order, and the slice that each is for.
  private final int[] fences = new int[MAX_POSTED];
  private final @Nullable Move[] postedFor = new Move[MAX_POSTED];
  private int posted;
  private int completed;
  private int readsHeld;

  private boolean awaitsRegistration;
  private boolean hasFailed;

  RegionAccess(
      DeviceRegistration device,
      MemoryWindowPool memoryWindows,
      WorkQueue queue,
      ReadSlots reads,
      Runnable requestAdvance) {
    this.device = device;
    this.memoryWindows = memoryWindows;
    this.queue = queue;
    this.reads = reads;
    this.requestAdvance = requestAdvance;
  }

  @Override
  public boolean prepare(BulkRegion memory) {
    return hasKeys() && device.bulk.prepare(memory);
  }

  @Override
  public @Nullable Grant grant(
      BulkRegion memory, long offset, long length, boolean reads, boolean writes, Runnable onShut) {
    boolean isConfined = device.confinesMemoryWindows || length == memory.memory().byteSize();
    Verbs.Region registration =
        hasKeys() && isConfined && length > 0 && queue.ring.isBelowHighMark()
            ? device.bulk.acquire(memory)
            : null;
    MemoryWindow memoryWindow = registration == null ? null : memoryWindows.take();
    if (registration == null || memoryWindow == null) {
      if (registration != null) {
        memory.release();
      }
      return null;
    }
    long address = memory.memory().address() + offset;
    int access =
        (reads ? Abi.IBV_ACCESS_REMOTE_READ : 0) | (writes ? Abi.IBV_ACCESS_REMOTE_WRITE : 0);
    int key = memoryWindow.bind(queue, registration, address, length, access);
    ByteBuffer bytes = ByteBuffer.allocate(KEY_BYTES).order(LITTLE_ENDIAN);
    MemoryWindowGrant grant =
        new MemoryWindowGrant(
            memory, memoryWindow, bytes.putLong(address).putInt(key).array(), onShut);
    try {
      queue.post();
    } catch (IOException refused) {
      memoryWindow.destroy(); // The link's next write meets the same refusal, and fails the link.
      memory.release();
      return null;
    }
    grants.add(grant);
    return grant;
  }

  @Override
  public @Nullable Remote open(byte[] key, long length) {
    if (key.length != KEY_BYTES || reads.size() == 0) {
      return null;
    }
    ByteBuffer bytes = ByteBuffer.wrap(key).order(LITTLE_ENDIAN);
    long address = bytes.getLong();
    int remoteKey = bytes.getInt();
    return new Remote() {
      @Override
      public void start(Slice slice) {
        if (hasFailed) {
          slice.onEnded(Outcome.FAILED);
        } else {
          waiting.add(new Move(slice, address, remoteKey));
          requestAdvance.run();
        }
      }

      @Override
      public void close() {}
    };
  }

  boolean isBusy() {
    return !waiting.isEmpty() || completed != posted;
  }

  boolean awaitsRegistration() {
    return awaitsRegistration;
  }

  /** Ends the slices whose requests have all completed. */
  void retire() {
    while (completed != posted && queue.ring.hasCompleted(fences[completed & (MAX_POSTED - 1)])) {
      retireOldest(Outcome.MOVED);
    }
  }

  /** Posts what there is room for. */
  void post() throws IOException {
    awaitsRegistration = false;
    if (hasFailed || waiting.isEmpty()) {
      return;
    }
    for (Move move; (move = waiting.peek()) != null; waiting.remove()) {
      if (!move.tryToHoldRegion(device.bulk)) {
        awaitsRegistration = true;
        break;
      }
      if (!move.isRegistered()) {
        move.end(Outcome.DECLINED);
      } else if (!postAll(move)) {
        break;
      }
    }
    queue.post();
  }

  /** From here on the peer can begin no access. This end's own Reads may still be landing. */
  void onQueuePairFailed() {
    hasFailed = true;
    grants.forEach(MemoryWindowGrant::destroy);
  }

  void onQueuePairDestroyed() {
    List.copyOf(grants).forEach(MemoryWindowGrant::end);
    while (completed != posted) {
      retireOldest(Outcome.FAILED);
    }
    while (!waiting.isEmpty()) {
      waiting.remove().end(Outcome.FAILED);
    }
  }

  private boolean hasKeys() {
    return !hasFailed && device.hasMemoryWindows() && reads.size() > 0;
  }

  /** Returns whether all of a slice's requests have now been posted. */
  private boolean postAll(Move move) throws IOException {
    Slice slice = move.slice;
    boolean isPut = slice.isPut();
    while (!move.isAllPosted()) {
      if (posted - completed == MAX_POSTED
          || (!isPut && !reads.hasOneFor(readsHeld))
          || !queue.makeRoom()) {
        return false;
      }
      int left = slice.length(move.piece) - move.posted;
      int bytes = isPut ? Math.min(left, WRITE_BYTES) : left;
      SendBatch batch = queue.begin(isPut ? Operation.WRITE : Operation.READ);
      batch.setRemote(
          move.remoteAddress + slice.regionOffset(move.piece) + move.posted, move.remoteKey);
      batch.addPiece(
          move.address + slice.localOffset(move.piece) + move.posted,
          bytes,
          move.registration().localKey());
      if (!isPut) {
        reads.take();
        readsHeld++;
      }
      postedFor[posted & (MAX_POSTED - 1)] = move;
      fences[posted++ & (MAX_POSTED - 1)] = queue.signal();
      move.inFlight++;
      move.piece += bytes == left ? 1 : 0;
      move.posted = bytes == left ? 0 : move.posted + bytes;
    }
    return true;
  }

  private void retireOldest(Outcome outcome) {
    int slot = completed++ & (MAX_POSTED - 1);
    Move move = requireNonNull(postedFor[slot]);
    postedFor[slot] = null;
    if (!move.slice.isPut()) {
      reads.release();
      readsHeld--;
    }
    if (--move.inFlight == 0 && move.isAllPosted()) {
      move.end(outcome);
    }
  }

  /** A slice on its way. {@link #posted} counts the bytes of the piece that is being posted. */
  private static final class Move extends Transfer {
    final Slice slice;
    int piece;
    int inFlight;

    Move(Slice slice, long remoteAddress, int remoteKey) {
      this.slice = slice;
      this.region = slice.memory();
      this.address = slice.memory().memory().address();
      this.remoteAddress = remoteAddress;
      this.remoteKey = remoteKey;
    }

    boolean isAllPosted() {
      return piece == slice.pieces();
    }

    void end(Outcome outcome) {
      release();
      slice.onEnded(outcome);
    }
  }

  /**
   * A memory window over a published region. It holds a reference to the region's memory, which
   * keeps that memory registered.
   */
  private final class MemoryWindowGrant implements Grant {
    private final BulkRegion memory;
    private final byte[] key;
    private final Runnable onShut;
    private @Nullable MemoryWindow memoryWindow;

    MemoryWindowGrant(BulkRegion memory, MemoryWindow memoryWindow, byte[] key, Runnable onShut) {
      this.memory = memory;
      this.memoryWindow = memoryWindow;
      this.key = key;
      this.onShut = onShut;
    }

    @Override
    public byte[] key() {
      return key;
    }

    @Override
    public void shut() {
      destroy();
      end();
    }

    void destroy() {
      if (memoryWindow != null) {
        memoryWindow.destroy();
        memoryWindow = null;
      }
    }

    void end() {
      grants.remove(this);
      memory.release();
      onShut.run();
    }
  }
}
