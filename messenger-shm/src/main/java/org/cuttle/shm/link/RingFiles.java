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
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * One end's hold on a link's two files. The dialler makes them empty, and the acceptor removes
 * their names before it gives them any pages. So however the two processes end, no memory is left
 * behind. Pages come from writing zeroes, since a first touch through the mapping would fault if
 * the file system were full. Only the link's worker may use it.
 */
final class RingFiles implements AutoCloseable {
  /** What each file has at first. Each end counts the one that it writes. */
  static final int FIRST_BYTES = HEADER_BYTES + SMALL_CAPACITY;

  static final int GROWTH_BYTES = LARGE_CAPACITY - SMALL_CAPACITY;

  private static final ByteBuffer ZEROES = ByteBuffer.allocateDirect(64 * 1024).asReadOnlyBuffer();

  private final List<Path> names;
  private final FileChannel incoming;
  private final FileChannel outgoing;
  private @Nullable Arena arena;

  private RingFiles(Path in, Path out, Set<OpenOption> options) throws IOException {
    this.names = List.of(in, out);
    this.incoming = FileChannel.open(in, options);
    try {
      this.outgoing = FileChannel.open(out, options);
    } catch (IOException e) {
      incoming.close();
      Files.deleteIfExists(in);
      throw e;
    }
  }

  static RingFiles create(ShmDirectory directory, UUID id) throws IOException {
    RingFiles files =
        new RingFiles(
            directory.ringFile(id, false),
            directory.ringFile(id, true),
            Set.of(CREATE_NEW, READ, WRITE));
    try {
      for (Path name : files.names) {
        ShmDirectory.openToGroup(name);
      }
      return files;
    } catch (IOException e) {
      files.close();
      throw e;
    }
  }

  static RingFiles accept(ShmDirectory directory, UUID id) throws IOException {
    RingFiles files =
        new RingFiles(
            directory.ringFile(id, true),
            directory.ringFile(id, false),
            Set.of(READ, WRITE, NOFOLLOW_LINKS));
    try {
      if (files.incoming.size() + files.outgoing.size() != 0) {
        throw new ProtocolException("its files are not new");
      }
      for (Path name : files.names) {
        Files.delete(name);
      }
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

  ByteBuffer mapIncoming() throws IOException {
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
        for (Path name : names) {
          Files.deleteIfExists(name);
        }
      }
    } catch (IOException e) {
      // An empty file may be left, and the next process to listen removes it.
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

  private static void fill(FileChannel file, int from, int bytes) throws IOException {
    for (int done = 0; done < bytes; ) {
      done += file.write(ZEROES.slice(0, Math.min(ZEROES.capacity(), bytes - done)), from + done);
    }
  }
}
