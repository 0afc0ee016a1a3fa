package org.cuttle.shm.link;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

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
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import org.cuttle.transport.TransportUnavailableException;
import org.jspecify.annotations.Nullable;

/**
 * Where listeners have their sockets, and links their files. A socket's name has the network
 * namespace in it, so an address means the same process here as it does on TCP. Any thread may call
 * it.
 */
final class ShmDirectory {
  static final String ENLARGE =
      "Make its file system larger: docker run --shm-size, or in Kubernetes an emptyDir whose medium is Memory.";

  private static final Path DEFAULT_PARENT = Path.of("/dev/shm");
  private static final Set<PosixFilePermission> PRIVATE =
      PosixFilePermissions.fromString("rwx------");
  private static final Set<PosixFilePermission> FOR_GROUP =
      PosixFilePermissions.fromString("rw-rw----");
  private static final int BACKLOG = 4096;

  /** Port 0 picks one above the range from which Linux gives TCP its own. */
  private static final int FIRST_FREE_PORT = 61_000;

  private static final int PORT_TRIES = 64;

  /** A ring's file has a name only during a handshake. */
  private static final Duration MAX_NAME_AGE = Duration.ofMinutes(10);

  /**
   * The directories that this process has cleared of what dead ones left. The class's lock guards
   * it.
   */
  private static final Set<Path> SWEPT = new HashSet<>();

  /** A socket that listens. */
  record Bound(ServerSocketChannel socket, Path file, InetSocketAddress address) {}

  final Path path;

  private final String namespace;

  private ShmDirectory(Path path) throws IOException {
    this.path = path;
    this.namespace =
        Files.readSymbolicLink(Path.of("/proc/self/ns/net")).toString().replaceAll("\\D", "");
  }

  /** With no directory given, it makes one that only this user can enter. */
  static ShmDirectory open(@Nullable Path chosen) throws TransportUnavailableException {
    Path parent = chosen != null ? chosen : DEFAULT_PARENT;
    if (!Files.isDirectory(parent)) {
      throw new TransportUnavailableException(
          parent + " is missing",
          "Mount a tmpfs there, or use a bare address, which does without.");
    }
    try {
      return new ShmDirectory(chosen != null ? chosen : makePrivate());
    } catch (TransportUnavailableException e) {
      throw e;
    } catch (IOException | UnsupportedOperationException e) {
      throw new TransportUnavailableException(
          parent + " cannot be used (" + e + ")",
          "It needs Linux, /proc, and a tmpfs there that this user can write to.");
    }
  }

  /** The directory's own permissions decide who can reach the file. */
  static void openToGroup(Path file) throws IOException {
    Files.setPosixFilePermissions(file, FOR_GROUP);
  }

  Path ringFile(UUID id, boolean fromDialler) {
    return path.resolve(id + (fromDialler ? ".up" : ".down"));
  }

  /**
   * Returns whether over a quarter of the file system is free. The rest is left to new links, and
   * to other programs.
   */
  boolean hasSpareRoom() {
    return path.toFile().getUsableSpace() > path.toFile().getTotalSpace() / 4;
  }

  TransportUnavailableException cannotWrite(IOException cause) {
    return new TransportUnavailableException(
        path + " has no room for a link (" + cause.getMessage() + ")", ENLARGE);
  }

  /** Returns a socket that does not block. */
  SocketChannel connect(InetSocketAddress remote) throws IOException {
    for (Path file :
        List.of(
            socketFile(remote.getAddress(), remote.getPort()), wildcardFile(remote.getPort()))) {
      SocketChannel socket = tryConnect(file);
      if (socket != null) {
        return socket;
      }
    }
    throw new ConnectException(
        "Connection refused: nothing listens on that port in "
            + path
            + ". A peer in another container must share that directory, and run as the same user. Otherwise use a bare address.");
  }

  /**
   * The lock keeps one process from taking for dead a socket that another has bound, and is about
   * to listen on.
   */
  Bound listen(InetSocketAddress wanted) throws IOException {
    synchronized (ShmDirectory.class) {
      Path lockFile = path.resolve("lock");
      try (FileChannel lock =
              FileChannel.open(lockFile, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
          FileLock _ = lock.lock()) {
        if (!Files.getPosixFilePermissions(lockFile).equals(FOR_GROUP)) {
          openToGroup(lockFile);
        }
        if (SWEPT.add(path)) {
          sweep();
        }
        for (int tries = 0; tries < (wanted.getPort() == 0 ? PORT_TRIES : 1); tries++) {
          int port =
              wanted.getPort() != 0
                  ? wanted.getPort()
                  : ThreadLocalRandom.current().nextInt(FIRST_FREE_PORT, 1 << 16);
          Path file = socketFile(wanted.getAddress(), port);
          if (removeIfDead(file) && removeIfDead(wildcardFile(port))) {
            return bind(file, new InetSocketAddress(wanted.getAddress(), port));
          }
        }
        throw new BindException("Address already in use");
      }
    }
  }

  private static Path makePrivate() throws IOException {
    Object user = Files.getAttribute(Path.of("/proc/self"), "unix:uid");
    Path own = DEFAULT_PARENT.resolve("cuttle-" + user);
    try {
      Files.createDirectory(own, PosixFilePermissions.asFileAttribute(PRIVATE));
    } catch (FileAlreadyExistsException e) {
      if (!Files.isDirectory(own, NOFOLLOW_LINKS)
          || !Files.getAttribute(own, "unix:uid").equals(user)
          || !Files.getPosixFilePermissions(own).equals(PRIVATE)) {
        throw new TransportUnavailableException(own + " is not this user's alone", "Remove it.");
      }
    }
    return own;
  }

  private Path socketFile(InetAddress host, int port) {
    return host.isAnyLocalAddress()
        ? wildcardFile(port)
        : path.resolve(
            namespace + "-" + HexFormat.of().formatHex(host.getAddress()) + "-" + port + ".sock");
  }

  private Path wildcardFile(int port) {
    return path.resolve(namespace + "-any-" + port + ".sock");
  }

  private static Bound bind(Path file, InetSocketAddress address) throws IOException {
    ServerSocketChannel socket = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    try {
      socket.bind(UnixDomainSocketAddress.of(file), BACKLOG).configureBlocking(false);
      openToGroup(file);
      return new Bound(socket, file, address);
    } catch (IOException e) {
      socket.close();
      throw e;
    }
  }

  /** Returns null if nobody listens there. */
  private static @Nullable SocketChannel tryConnect(Path file) throws IOException {
    if (!Files.exists(file)) {
      return null;
    }
    SocketChannel socket = SocketChannel.open(StandardProtocolFamily.UNIX);
    try {
      socket.configureBlocking(false);
      socket.connect(UnixDomainSocketAddress.of(file));
      return socket;
    } catch (IOException e) {
      socket.close();
      if (e instanceof ConnectException || !Files.exists(file)) {
        return null;
      }
      throw e;
    }
  }

  /** Returns false if somebody listens there. */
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

  /** What dead processes leave takes no memory, but would gather for ever. */
  private void sweep() throws IOException {
    long oldMillis = System.currentTimeMillis() - MAX_NAME_AGE.toMillis();
    try (DirectoryStream<Path> files = Files.newDirectoryStream(path, "*-*.{sock,up,down}")) {
      for (Path file : files) {
        if (file.toString().endsWith(".sock")) {
          var _ = removeIfDead(file);
        } else if (file.toFile().length() == 0 && file.toFile().lastModified() < oldMillis) {
          Files.deleteIfExists(file);
        }
      }
    }
  }
}
