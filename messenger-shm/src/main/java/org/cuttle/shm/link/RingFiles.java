package org.cuttle.shm.link;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.cuttle.shm.ring.RingLayout.HEADER_BYTES;
import static org.cuttle.shm.ring.RingLayout.LARGE_CAPACITY;
import static org.cuttle.shm.ring.RingLayout.SMALL_CAPACITY;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * The two files that hold a link's rings, as one end has them open. The dialler makes them empty,
 * and the acceptor removes their names before it gives them any pages. So however the two processes
 * end, no memory is left behind. Pages come from writing zeroes, since a first touch through the
 * mapping would fault if the file system were full. Only the link's worker may use it.
 *
 * <p>Any process that opens a file while it has a name keeps access to it after the name is
 * removed. So where other users can enter the directory, the names are a secret between the two
 * ends. The dialler puts the files in a directory of its own, which the others can neither list nor
 * watch, since both need permission to read it. Half of the link's random id names that directory,
 * and the other half is the secret.
 */
final class RingFiles implements AutoCloseable {
  /** What each file has at first. */
  static final int FIRST_BYTES = HEADER_BYTES + SMALL_CAPACITY;

  static final int GROWTH_BYTES = LARGE_CAPACITY - SMALL_CAPACITY;

  private static final ByteBuffer ZEROES = ByteBuffer.allocateDirect(64 * 1024).asReadOnlyBuffer();

  /**
   * Where a link's files are.
   *
   * @param up the file of the ring that the dialler writes
   * @param hiding the link's own directory, or null if it needs none
   */
  private record Names(Path up, Path down, @Nullable Path hiding) {
    static Names of(ShmDirectory directory, UUID id) throws IOException {
      Path hiding = directory.isOpenToOthers() ? directory.subdirectory(id) : null;
      Path parent = hiding != null ? hiding : directory.path;
      return new Names(parent.resolve(id + ".up"), parent.resolve(id + ".down"), hiding);
    }

    /** Returns false if the link's directory is gone, or is a symbolic link. */
    boolean areReachable() {
      return hiding == null || Files.isDirectory(hiding, NOFOLLOW_LINKS);
    }

    /** Under the sticky bit, only the dialler can remove the directory. So both ends try. */
    void remove() {
      try {
        if (areReachable()) {
          Files.deleteIfExists(up);
          Files.deleteIfExists(down);
          if (hiding != null) {
            Files.deleteIfExists(hiding);
          }
        }
      } catch (IOException e) {
        // What is left is empty, and a later process removes it.
      }
    }
  }

  private interface Opener {
    FileChannel open(Path file) throws IOException;
  }

  private final Names names;
  private final FileChannel incoming;
  private final FileChannel outgoing;
  private @Nullable Arena arena;

  private RingFiles(Names names, boolean isDialler, Opener opener) throws IOException {
    this.names = names;
    this.incoming = opener.open(isDialler ? names.down() : names.up());
    try {
      this.outgoing = opener.open(isDialler ? names.up() : names.down());
    } catch (IOException e) {
      incoming.close();
      throw e;
    }
  }

  static RingFiles create(ShmDirectory directory, UUID id) throws IOException {
    Names names = Names.of(directory, id);
    Path hiding = names.hiding();
    RingFiles files = null;
    try {
      if (hiding == null) {
        return new RingFiles(names, true, file -> FileChannel.open(file, CREATE_NEW, READ, WRITE));
      }
      try (OpenDirectory parent = OpenDirectory.open(directory.path);
          OpenDirectory own = parent.makePrivate(hiding, directory.user)) {
        files = new RingFiles(names, true, own::createForAll);
        own.admitGroupUnlisted();
        return files;
      }
    } catch (IOException e) {
      if (files != null) {
        files.close();
      }
      names.remove();
      throw e;
    }
  }

  static RingFiles accept(ShmDirectory directory, UUID id) throws IOException {
    Names names = Names.of(directory, id);
    if (!names.areReachable()) {
      throw new ProtocolException("its files are not in a directory of their own");
    }
    RingFiles files =
        new RingFiles(names, false, file -> FileChannel.open(file, READ, WRITE, NOFOLLOW_LINKS));
    try {
      if (files.incoming.size() + files.outgoing.size() != 0) {
        throw new ProtocolException("its files are not new");
      }
      Files.delete(names.up());
      Files.delete(names.down());
      try {
        fill(files.incoming, 0, FIRST_BYTES);
        fill(files.outgoing, 0, FIRST_BYTES);
      } catch (IOException e) {
        throw directory.cannotWrite(e);
      }
      return files;
    } catch (IOException e) {
      files.close();
      throw e;
    }
  }

  /** Each end calls it once the acceptor has the files, so no name is needed any more. */
  ByteBuffer mapIncoming() throws IOException {
    names.remove();
    try (incoming) {
      return map(incoming);
    }
  }

  ByteBuffer mapOutgoing() throws IOException {
    return map(outgoing);
  }

  /**
   * Gives the outgoing ring the pages of a large one, or returns false if the file system has none.
   */
  boolean grow() {
    try {
      fill(outgoing, FIRST_BYTES, GROWTH_BYTES);
      return true;
    } catch (IOException full) {
      shrink();
      return false;
    }
  }

  void shrink() {
    try {
      outgoing.truncate(FIRST_BYTES);
    } catch (IOException e) {
      // The pages then go with the link.
    }
  }

  @Override
  public void close() {
    try (incoming;
        outgoing) {
      if (arena != null) {
        // Unmapping waits for every thread of the JVM, and hundreds of links may close at once.
        Thread.startVirtualThread(arena::close);
      } else {
        names.remove();
      }
    } catch (IOException e) {
      // The descriptors are gone in any case.
    }
  }

  /**
   * The mapping has room for a large ring. Beyond the pages that were written, it is a hole that
   * takes no memory.
   */
  private ByteBuffer map(FileChannel file) throws IOException {
    arena = arena != null ? arena : Arena.ofShared();
    return file.map(FileChannel.MapMode.READ_WRITE, 0, HEADER_BYTES + LARGE_CAPACITY, arena)
        .asByteBuffer();
  }

  /** Gives a range of a file its pages. */
  static void fill(FileChannel file, long from, long bytes) throws IOException {
    for (long done = 0; done < bytes; ) {
      done +=
          file.write(ZEROES.slice(0, (int) Math.min(ZEROES.capacity(), bytes - done)), from + done);
    }
  }
}
