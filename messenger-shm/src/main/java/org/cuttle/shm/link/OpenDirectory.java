package org.cuttle.shm.link;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.SecureDirectoryStream;
import java.nio.file.attribute.BasicFileAttributeView;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFileAttributeView;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Set;

/**
 * A directory that is held open, and is worked on through its descriptor instead of its path. In a
 * directory that a group of users can write to, another user can replace any name with a symbolic
 * link or a directory at any moment. So permissions are changed only through this class, where such
 * a swap cannot redirect the change to another file. One thread may use it.
 */
final class OpenDirectory implements AutoCloseable {
  static final FileAttribute<?> PRIVATE = PosixFilePermissions.asFileAttribute(mode("rwx------"));

  private static final Set<PosixFilePermission> UNLISTED = mode("rwx-wx---");
  private static final Set<PosixFilePermission> FOR_GROUP = mode("rw-rw----");
  private static final Set<PosixFilePermission> FOR_ALL = mode("rw-rw-rw-");

  private final Path path;
  private final SecureDirectoryStream<Path> stream;

  private OpenDirectory(Path path, SecureDirectoryStream<Path> stream) {
    this.path = path;
    this.stream = stream;
  }

  @SuppressWarnings("StreamResourceLeak") // The result owns the stream.
  static OpenDirectory open(Path path) throws IOException {
    DirectoryStream<Path> stream = Files.newDirectoryStream(path);
    if (stream instanceof SecureDirectoryStream<Path> secure) {
      return new OpenDirectory(path, secure);
    }
    stream.close();
    throw new IOException("this JVM cannot work relative to the directory " + path);
  }

  /**
   * Makes a directory in this one that no other user can list, watch or change. It has this
   * directory's group if this directory has the set-group-ID bit.
   */
  OpenDirectory makePrivate(Path child, int user) throws IOException {
    Files.createDirectory(child, PRIVATE);
    OpenDirectory made =
        new OpenDirectory(child, stream.newDirectoryStream(child.getFileName(), NOFOLLOW_LINKS));
    try {
      Entry entry = Entry.of(child);
      Object opened =
          made.stream.getFileAttributeView(BasicFileAttributeView.class).readAttributes().fileKey();
      if (entry == null
          || !entry.key().equals(opened)
          || entry.owner() != user
          || !entry.isPrivateDirectory()) {
        throw replaced(child);
      }
      return made;
    } catch (IOException e) {
      made.close();
      throw e;
    }
  }

  /** Makes an empty file that this directory's group may use. */
  void createForGroup(Path file) throws IOException {
    create(file, FOR_GROUP).close();
  }

  /** Makes an empty file that anyone may use who can enter this directory and knows its name. */
  FileChannel createForAll(Path file) throws IOException {
    return create(file, FOR_ALL);
  }

  /** Lets the group open and remove the names that it knows, but not find out any. */
  void admitGroupUnlisted() throws IOException {
    stream.getFileAttributeView(PosixFileAttributeView.class).setPermissions(UNLISTED);
  }

  /**
   * Lets the group connect to a socket in this directory. A socket cannot be opened, and Java
   * changes the mode of a name only by following it. So the socket is moved for that moment to a
   * private directory, where nobody can put a symbolic link in its place.
   */
  void openSocketToGroup(Path socket, OpenDirectory aside) throws IOException {
    Path name = socket.getFileName();
    stream.move(name, aside.stream, name);
    try {
      if (!aside
          .stream
          .getFileAttributeView(name, BasicFileAttributeView.class, NOFOLLOW_LINKS)
          .readAttributes()
          .isOther()) {
        throw replaced(socket);
      }
      aside
          .stream
          .getFileAttributeView(name, PosixFileAttributeView.class)
          .setPermissions(FOR_GROUP);
    } finally {
      aside.stream.move(name, stream, name);
    }
  }

  @Override
  public void close() throws IOException {
    stream.close();
  }

  private FileChannel create(Path file, Set<PosixFilePermission> permissions) throws IOException {
    Path name = file.getFileName();
    FileChannel made = (FileChannel) stream.newByteChannel(name, Set.of(CREATE_NEW, READ, WRITE));
    try {
      stream
          .getFileAttributeView(name, PosixFileAttributeView.class, NOFOLLOW_LINKS)
          .setPermissions(permissions);
      return made;
    } catch (IOException e) {
      made.close();
      throw e;
    }
  }

  private IOException replaced(Path name) {
    return new IOException(
        "another process has replaced %s. Keep other users from doing so with chmod +t %s"
            .formatted(name, path));
  }

  private static Set<PosixFilePermission> mode(String text) {
    return PosixFilePermissions.fromString(text);
  }
}
