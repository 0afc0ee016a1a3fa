package org.cuttle.shm.link;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Collections;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.WeakHashMap;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/**
 * The file behind memory that peers can map. Its name is removed before it has any pages, so no
 * memory is left behind however the process ends. A peer opens it through the owner's descriptor,
 * in {@code /proc}, which the kernel allows only to the same user. Immutable.
 *
 * @param id the name that the file had, which {@code /proc} still shows. A peer checks that name,
 *     so it cannot be led to some other file by a false key, or by a process that has the same
 *     number in another container
 */
record MemoryFile(int process, int descriptor, UUID id) {
  private static final String SUFFIX = ".memory";

  private static final Map<BulkRegion, MemoryFile> ALL =
      Collections.synchronizedMap(new WeakHashMap<>());

  /** Makes a file and maps it. Both last until the memory's last reference goes. */
  static BulkRegion allocate(ShmDirectory directory, long bytes) throws IOException {
    if (!directory.hasSpareRoom(bytes)) {
      throw new IOException(directory.path + " has too little room. " + ShmDirectory.ENLARGE);
    }
    UUID id = UUID.randomUUID();
    Path name = directory.path.resolve(id + SUFFIX);
    FileChannel file =
        FileChannel.open(
            name,
            Set.of(CREATE_NEW, READ, WRITE),
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
    try {
      Files.delete(name);
      RingFiles.fill(file, 0, bytes);
      MemoryFile found = findDescriptor(id);
      Arena arena = Arena.ofShared();
      BulkRegion memory =
          BulkRegion.owning(file.map(FileChannel.MapMode.READ_WRITE, 0, bytes, arena), arena);
      memory.onEnd(() -> close(file));
      ALL.put(memory, found);
      return memory;
    } catch (IOException | RuntimeException | Error e) {
      file.close();
      throw e;
    }
  }

  /** Returns the file behind some memory, if it came from {@link #allocate}. */
  static @Nullable MemoryFile of(BulkRegion memory) {
    return ALL.get(memory);
  }

  /** Maps a range of the file for reading. */
  MemorySegment map(long offset, long length, Arena arena) throws IOException {
    if (!isThere()) {
      throw new IOException("the descriptor is not that of the peer's memory");
    }
    try (FileChannel file = FileChannel.open(path(), READ)) {
      // The descriptor may have been replaced just before it was opened.
      if (!isThere() || offset < 0 || length < 0 || offset > file.size() - length) {
        throw new IOException("the peer's memory lacks that range");
      }
      return file.map(FileChannel.MapMode.READ_ONLY, offset, length, arena);
    }
  }

  /** The JDK does not tell a channel's descriptor, so it is looked for among all of them. */
  private static MemoryFile findDescriptor(UUID id) throws IOException {
    int process = Integer.parseInt(Files.readSymbolicLink(Path.of("/proc/self")).toString());
    try (DirectoryStream<Path> all = Files.newDirectoryStream(Path.of("/proc/self/fd"))) {
      for (Path each : all) {
        var found = new MemoryFile(process, Integer.parseInt(each.getFileName().toString()), id);
        if (found.isThere()) {
          return found;
        }
      }
    }
    throw new IOException("/proc does not show this process's files");
  }

  private static void close(FileChannel file) {
    try {
      file.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private boolean isThere() {
    try {
      return Files.readSymbolicLink(path()).toString().endsWith("/" + id + SUFFIX + " (deleted)");
    } catch (IOException goneOrForbidden) {
      return false;
    }
  }

  private Path path() {
    return Path.of("/proc/" + process + "/fd/" + descriptor);
  }
}
