package org.cuttle.shm.link;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import org.cuttle.transport.TransportUnavailableException;
import org.jspecify.annotations.Nullable;

/**
 * Turns addresses into Unix sockets in a directory. A socket's name has the network namespace in
 * it, so an address means the same process here as it does on TCP. Any thread may call it.
 */
final class SocketFiles {
  private static final int BACKLOG = 4096;

  /** Port 0 picks one above the range from which Linux gives TCP its own. */
  private static final int FIRST_FREE_PORT = 61_000;

  private static final int PORT_TRIES = 64;

  /** The JDK takes two bytes fewer than the 108 that {@code sun_path} has. */
  private static final int MAX_PATH_BYTES = 106;

  /** The longest name has a namespace of 10 digits, an IPv6 address, and a port of 5 digits. */
  private static final int MAX_NAME_BYTES = 54;

  private static final Duration LOCK_PATIENCE = Duration.ofSeconds(10);
  private static final long LOCK_RETRY_NANOS = 1_000_000;

  /** The kernel's list of the Unix sockets in this network namespace. */
  private static final Path SOCKET_TABLE = Path.of("/proc/self/net/unix");

  /** The flags and the type that a listening SOCK_STREAM socket has in that list. */
  private static final String LISTENING = " 00010000 0001 ";

  /** The directories that this process has cleared of dead sockets. The class's lock guards it. */
  private static final Set<Path> SWEPT = new HashSet<>();

  /**
   * A socket that listens.
   *
   * @param key tells the socket's file from a later one of the same name
   */
  record Bound(ServerSocketChannel socket, Path file, Object key, InetSocketAddress address) {
    boolean hasFile() throws IOException {
      Entry entry = Entry.of(file);
      return entry != null && entry.key().equals(key);
    }

    void removeFile() {
      try {
        if (hasFile()) {
          Files.delete(file);
        }
      } catch (IOException e) {
        // The next process to listen removes it.
      }
    }
  }

  private interface Binding {
    Bound run() throws IOException;
  }

  final ShmDirectory directory;

  private SocketFiles(ShmDirectory directory) {
    this.directory = directory;
  }

  /**
   * Fails if even the shortest name is too long there. Longer ones are checked as they are used.
   */
  static SocketFiles in(ShmDirectory directory) throws TransportUnavailableException {
    SocketFiles files = new SocketFiles(directory);
    var _ = addressOf(files.wildcardFile(1));
    return files;
  }

  /** Returns a socket that does not block. */
  SocketChannel connect(InetSocketAddress remote) throws IOException {
    directory.restore();
    for (Path file : List.of(socketFile(remote), wildcardFile(remote.getPort()))) {
      SocketChannel socket = tryConnect(file);
      if (socket != null) {
        return socket;
      }
    }
    throw new ConnectException(
        "Connection refused: nothing listens on that address in " + directory.path);
  }

  Bound listen(InetSocketAddress wanted) throws IOException {
    return locked(LOCK_PATIENCE, () -> bindFreeAddress(wanted));
  }

  /** Makes a new socket for a listener whose file has gone. It does not wait for the lock. */
  Bound listenAgain(Bound old) throws IOException {
    return locked(
        Duration.ZERO,
        () -> {
          if (!removeIfDead(old.file())) {
            throw new BindException("Address already in use");
          }
          return bind(old.address());
        });
  }

  /**
   * The lock keeps one process from taking for dead a socket that another has bound, and is about
   * to listen on.
   */
  private Bound locked(Duration patience, Binding binding) throws IOException {
    Path lockFile = directory.path.resolve("lock");
    long startNanos = System.nanoTime();
    directory.restore();
    while (true) {
      synchronized (SocketFiles.class) {
        try (FileChannel file = openLock(lockFile);
            FileLock lock = file.tryLock()) {
          if (lock != null) {
            return binding.run();
          }
        }
      }
      if (System.nanoTime() - startNanos >= patience.toNanos()) {
        throw new IOException("another process holds " + lockFile + ", and may have been stopped");
      }
      LockSupport.parkNanos(LOCK_RETRY_NANOS);
    }
  }

  private FileChannel openLock(Path file) throws IOException {
    try (OpenDirectory parent = OpenDirectory.open(directory.path)) {
      parent.createForGroup(file);
    } catch (FileAlreadyExistsException e) {
      if (!Files.isRegularFile(file, NOFOLLOW_LINKS)) {
        throw new TransportUnavailableException(file + " is not a regular file", "Remove it.");
      }
    }
    return FileChannel.open(file, READ, WRITE, NOFOLLOW_LINKS);
  }

  private Bound bindFreeAddress(InetSocketAddress wanted) throws IOException {
    if (SWEPT.add(directory.path)) {
      try (DirectoryStream<Path> files = Files.newDirectoryStream(directory.path, "*-*.sock")) {
        files.forEach(SocketFiles::removeIfDead);
      }
    }
    List<String> table = Files.readAllLines(SOCKET_TABLE, ISO_8859_1);
    for (int tries = 0; tries < (wanted.getPort() == 0 ? PORT_TRIES : 1); tries++) {
      int port =
          wanted.getPort() != 0
              ? wanted.getPort()
              : ThreadLocalRandom.current().nextInt(FIRST_FREE_PORT, 1 << 16);
      InetSocketAddress address = new InetSocketAddress(wanted.getAddress(), port);
      if (isFree(socketFile(address), table) && isFree(wildcardFile(port), table)) {
        return bind(address);
      }
    }
    throw new BindException("Address already in use");
  }

  /**
   * The kernel lists a socket under its path even after the file has been removed. So a listener
   * keeps its address during the time in which it has not yet made the file again.
   */
  private static boolean isFree(Path file, List<String> table) {
    String ending = " " + new String(file.toString().getBytes(UTF_8), ISO_8859_1);
    return table.stream().noneMatch(line -> line.endsWith(ending) && line.contains(LISTENING))
        && removeIfDead(file);
  }

  private Bound bind(InetSocketAddress address) throws IOException {
    Path file = socketFile(address);
    Path aside = directory.subdirectory(UUID.randomUUID());
    ServerSocketChannel socket = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    try (OpenDirectory parent = OpenDirectory.open(directory.path);
        OpenDirectory own = parent.makePrivate(aside, directory.user)) {
      socket.bind(addressOf(file), BACKLOG).configureBlocking(false);
      parent.openSocketToGroup(file, own);
      Entry entry = Entry.of(file);
      if (entry == null) {
        throw new IOException(file + " was removed as soon as it was made");
      }
      return new Bound(socket, file, entry.key(), address);
    } catch (IOException e) {
      socket.close();
      throw e;
    } finally {
      var _ = aside.toFile().delete();
    }
  }

  private Path socketFile(InetSocketAddress address) {
    InetAddress host = address.getAddress();
    return host.isAnyLocalAddress()
        ? wildcardFile(address.getPort())
        : fileOf(HexFormat.of().formatHex(host.getAddress()), address.getPort());
  }

  private Path wildcardFile(int port) {
    return fileOf("any", port);
  }

  private Path fileOf(String host, int port) {
    return directory.path.resolve(directory.namespace + "-" + host + "-" + port + ".sock");
  }

  private static UnixDomainSocketAddress addressOf(Path file) throws TransportUnavailableException {
    if (file.toString().getBytes(UTF_8).length > MAX_PATH_BYTES) {
      throw new TransportUnavailableException(
          file.getParent() + " is too long a path for a Unix socket's directory",
          "Give SharedMemory.in a path of at most %d bytes, which may be a symbolic link to it."
              .formatted(MAX_PATH_BYTES - MAX_NAME_BYTES - 1));
    }
    return UnixDomainSocketAddress.of(file);
  }

  /** Returns null if nobody listens there. A symbolic link to a socket does not count as one. */
  private static @Nullable SocketChannel tryConnect(Path file) throws IOException {
    Entry entry = Entry.of(file);
    if (entry == null || !entry.isSocket()) {
      return null;
    }
    SocketChannel socket = SocketChannel.open(StandardProtocolFamily.UNIX);
    try {
      socket.configureBlocking(false);
      socket.connect(addressOf(file));
      return socket;
    } catch (IOException e) {
      socket.close();
      if (e instanceof ConnectException || !Files.exists(file, NOFOLLOW_LINKS)) {
        return null;
      }
      throw e;
    }
  }

  /** Returns false if somebody listens there, or if this user may not remove the file. */
  private static boolean removeIfDead(Path file) {
    try (SocketChannel live = tryConnect(file)) {
      if (live == null) {
        Files.deleteIfExists(file);
      }
      return live == null;
    } catch (IOException busy) {
      return false;
    }
  }
}
