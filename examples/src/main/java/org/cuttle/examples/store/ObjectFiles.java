package org.cuttle.examples.store;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.stream.Stream;
import org.cuttle.Payload;

/**
 * One server's objects, a file each. An object appears only once it is whole and durable. Any
 * thread may call it.
 */
final class ObjectFiles {
  private static final String SUFFIX = ".object";

  private final Path directory;

  ObjectFiles(Path directory) throws IOException {
    this.directory = Files.createDirectories(directory);
  }

  FileChannel open(long id) throws IOException {
    return FileChannel.open(pathOf(id));
  }

  List<Long> ids() throws IOException {
    try (Stream<Path> files = Files.list(directory)) {
      return files
          .map(each -> each.getFileName().toString())
          .filter(name -> name.endsWith(SUFFIX))
          .map(name -> Long.parseLong(name.replace(SUFFIX, "")))
          .sorted()
          .toList();
    }
  }

  Draft create(long id) throws IOException {
    return new Draft(id);
  }

  private Path pathOf(long id) {
    return directory.resolve(id + SUFFIX);
  }

  /** An object that is being written. Closing it deletes it, unless it has been committed. */
  final class Draft implements AutoCloseable {
    private final long id;
    private final Path path = Files.createTempFile(directory, "", ".draft");
    private final FileChannel file = FileChannel.open(path, StandardOpenOption.WRITE);

    private Draft(long id) throws IOException {
      this.id = id;
    }

    void append(Payload data) throws IOException {
      data.writeTo(file, file.size());
    }

    void commit() throws IOException {
      file.force(false);
      Files.move(path, pathOf(id), StandardCopyOption.ATOMIC_MOVE);
      try (FileChannel entries = FileChannel.open(directory)) {
        entries.force(true);
      }
    }

    @Override
    public void close() throws IOException {
      file.close();
      Files.deleteIfExists(path);
    }
  }
}
