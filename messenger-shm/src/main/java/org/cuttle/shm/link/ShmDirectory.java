package org.cuttle.shm.link;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import java.io.IOException;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import java.util.HexFormat;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.cuttle.transport.TransportUnavailableException;
import org.jspecify.annotations.Nullable;

/**
 * The directory in which listeners have their Unix sockets, and links have their ring files. Any
 * thread may call it.
 */
final class ShmDirectory {
  static final String ENLARGE =
      "Make its file system larger: docker run --shm-size, or in Kubernetes an emptyDir whose medium is Memory.";

  private static final Path DEFAULT_PARENT = Path.of("/dev/shm");

  /** A ring's file, or a subdirectory, has a name only during a handshake or a bind. */
  private static final Duration MAX_NAME_AGE = Duration.ofMinutes(10);

  /** The directories that this process has cleared of what dead ones left. */
  private static final Set<Path> SWEPT = ConcurrentHashMap.newKeySet();

  final Path path;

  /** This process's user id. */
  final int user;

  /** The inode of this process's network namespace. */
  final String namespace;

  final RingCost cost;

  private final boolean isUsersOwn;

  private ShmDirectory(@Nullable Path chosen) throws IOException {
    this.user = (int) Files.getAttribute(Path.of("/proc/self"), "unix:uid");
    this.namespace =
        Files.readSymbolicLink(Path.of("/proc/self/ns/net")).toString().replaceAll("\\D", "");
    this.isUsersOwn = chosen == null;
    this.path = chosen != null ? chosen : DEFAULT_PARENT.resolve("cuttle-" + user);
    this.cost =
        RingCost.withPagesOf(
            Files.getFileStore(chosen != null ? chosen : DEFAULT_PARENT).getBlockSize());
  }

  /** With no directory given, it makes one that only this user can enter. */
  static ShmDirectory open(@Nullable Path chosen) throws TransportUnavailableException {
    Path parent = chosen != null ? chosen : DEFAULT_PARENT;
    if (!Files.isDirectory(parent)) {
      throw new TransportUnavailableException(
          parent + " is missing",
          chosen != null ? "Make that directory, on a tmpfs." : "Mount a tmpfs there.");
    }
    try {
      ShmDirectory directory = new ShmDirectory(chosen);
      if (chosen != null && !Files.isReadable(chosen)) {
        throw new TransportUnavailableException(
            parent + " is closed to this user", "Add the user to that directory's group.");
      }
      directory.restore();
      if (SWEPT.add(directory.path)) {
        sweep(directory.path, "{*-*.up,*-*.down,*-*.memory,*.link}");
      }
      return directory;
    } catch (TransportUnavailableException e) {
      throw e;
    } catch (IOException | UnsupportedOperationException e) {
      throw new TransportUnavailableException(
          parent + " cannot be used (" + e + ")",
          "It needs Linux, /proc, and a tmpfs there that this user can write to.");
    }
  }

  /**
   * Makes the user's own directory if it is missing, and checks it. Each dial and each bind does
   * this, because once a cleaner has removed the directory, any user can make one of that name. A
   * directory that the application chose is left to whoever made it and chose its permissions.
   */
  void restore() throws IOException {
    if (!isUsersOwn) {
      return;
    }
    Entry entry = Entry.of(path);
    if (entry == null) {
      try {
        Files.createDirectory(path, OpenDirectory.PRIVATE);
      } catch (FileAlreadyExistsException e) {
        // Another process was quicker, and its directory is checked like any other.
      }
      entry = Entry.of(path);
    }
    if (entry == null || !entry.isPrivateDirectory() || entry.owner() != user) {
      throw new TransportUnavailableException(path + " is not this user's alone", "Remove it.");
    }
  }

  /** Returns whether other users may use the directory. Both ends of a link get the same answer. */
  boolean isOpenToOthers() throws IOException {
    Entry entry = Entry.of(path.resolve("."));
    return entry == null || !entry.isPrivateDirectory();
  }

  /** Names a short-lived directory in this one. The name gives away only the id's first half. */
  Path subdirectory(UUID id) {
    return path.resolve(HexFormat.of().toHexDigits(id.getMostSignificantBits()) + ".link");
  }

  /**
   * Returns whether over a quarter of the file system would be free if that many more bytes were
   * used. The rest is left to new links, and to other programs.
   */
  boolean hasSpareRoom(long bytes) {
    return path.toFile().getUsableSpace() - bytes > path.toFile().getTotalSpace() / 4;
  }

  TransportUnavailableException cannotWrite(IOException cause) {
    return new TransportUnavailableException(
        path + " has no room for a link (" + cause.getMessage() + ")", ENLARGE);
  }

  /**
   * What dead processes leave takes no memory, but would gather for ever. Diallers sweep too, since
   * only its own user can list a link's directory.
   */
  private static void sweep(Path directory, String glob) throws IOException {
    long oldMillis = System.currentTimeMillis() - MAX_NAME_AGE.toMillis();
    try (DirectoryStream<Path> files = Files.newDirectoryStream(directory, glob)) {
      for (Path file : files) {
        try {
          var found = Files.readAttributes(file, BasicFileAttributes.class, NOFOLLOW_LINKS);
          if (found.lastModifiedTime().toMillis() < oldMillis) {
            if (found.isDirectory() && file.toString().endsWith(".link")) {
              sweep(file, "*-*.{up,down,sock}");
              Files.delete(file);
            } else if (found.size() == 0) {
              Files.delete(file);
            }
          }
        } catch (IOException e) {
          // It is another user's, or another process has just removed it.
        }
      }
    } catch (DirectoryIteratorException e) {
      throw e.getCause();
    }
  }
}
