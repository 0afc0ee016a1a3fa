package org.cuttle.shm.link;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Semaphore;
import org.cuttle.shm.ring.MappingFaults;
import org.cuttle.shm.ring.RingReader;
import org.cuttle.shm.ring.RingWriter;
import org.cuttle.transport.BulkRegion;
import org.cuttle.transport.DirectAccess;
import org.jspecify.annotations.Nullable;

/**
 * Direct access to published regions over one shared-memory link. A key names a range of a {@link
 * MemoryFile}, which the peer maps for reading and copies from. Puts are declined, because nothing
 * could take a writable mapping back from a frozen peer. Only the link's worker may use it.
 *
 * <p>A read-only mapping cannot be taken back either. So an owner that closes the link sets a flag
 * in its ring first, and the peer looks at that flag after each copy. A peer that was frozen in the
 * middle of a copy thus fails the slice, and does not return bytes that the owner has since reused.
 */
final class MappedAccess implements DirectAccess {
  /**
   * A key is the file's process (4 bytes), descriptor (4) and id (16), and the region's offset (8).
   */
  private static final int KEY_BYTES = 32;

  /** Linux allows a process 65,530 mappings by default, and a JVM that has none left crashes. */
  private static final Semaphore MAPPINGS = new Semaphore(8192);

  private final RingReader in;
  private final RingWriter out;
  private final List<Granted> grants = new ArrayList<>(0);
  private boolean isClosed;

  MappedAccess(RingReader in, RingWriter out) {
    this.in = in;
    this.out = out;
  }

  @Override
  public @Nullable Grant grant(
      BulkRegion memory, long offset, long length, boolean reads, boolean writes, Runnable onShut) {
    MemoryFile file = reads && !isClosed ? MemoryFile.of(memory) : null;
    if (file == null) {
      return null;
    }
    ByteBuffer key = ByteBuffer.allocate(KEY_BYTES).order(LITTLE_ENDIAN);
    key.putInt(file.process()).putInt(file.descriptor());
    key.putLong(file.id().getMostSignificantBits()).putLong(file.id().getLeastSignificantBits());
    grants.add(new Granted(key.putLong(offset).array(), onShut));
    return grants.getLast();
  }

  @Override
  public @Nullable Remote open(byte[] bytes, long length) {
    if (bytes.length != KEY_BYTES || !MAPPINGS.tryAcquire()) {
      return null;
    }
    ByteBuffer key = ByteBuffer.wrap(bytes).order(LITTLE_ENDIAN);
    var file = new MemoryFile(key.getInt(), key.getInt(), new UUID(key.getLong(), key.getLong()));
    Arena arena = Arena.ofShared();
    try {
      return new Mapping(file.map(key.getLong(), length, arena), arena);
    } catch (IOException anotherUserOrContainer) {
      MAPPINGS.release();
      return null; // The arena holds nothing, so it needs no closing.
    }
  }

  /** Ends every grant. The rings must still be mapped. */
  void close() {
    isClosed = true;
    if (!grants.isEmpty()) {
      try {
        out.endGrants();
        MappingFaults.check();
      } catch (InternalError truncated) {
        // The peer cannot read the flag either, and so fails its slices.
      }
      List.copyOf(grants).forEach(Granted::shut);
    }
  }

  private final class Granted implements Grant {
    private final byte[] key;
    private final Runnable onShut;

    Granted(byte[] key, Runnable onShut) {
      this.key = key;
      this.onShut = onShut;
    }

    @Override
    public byte[] key() {
      return key;
    }

    @Override
    public void shut() {
      grants.remove(this);
      onShut.run();
    }
  }

  private final class Mapping implements Remote {
    private final MemorySegment region;
    private final Arena arena;

    Mapping(MemorySegment region, Arena arena) {
      this.region = region;
      this.arena = arena;
    }

    @Override
    public void start(Slice slice) {
      slice.onEnded(
          slice.isPut()
              ? Outcome.DECLINED
              : !isClosed && copy(slice) ? Outcome.MOVED : Outcome.FAILED);
    }

    @Override
    public void close() {
      // Unmapping waits for every thread of the JVM, so it is not for a worker.
      Thread.startVirtualThread(
          () -> {
            arena.close();
            MAPPINGS.release();
          });
    }

    private boolean copy(Slice slice) {
      MemorySegment local = slice.memory().memory();
      try {
        try {
          for (int i = 0; i < slice.pieces(); i++) {
            MemorySegment.copy(
                region, slice.regionOffset(i), local, slice.localOffset(i), slice.length(i));
          }
          return in.areGrantsGood();
        } finally {
          MappingFaults.check();
        }
      } catch (InternalError truncated) {
        return false;
      }
    }
  }
}
