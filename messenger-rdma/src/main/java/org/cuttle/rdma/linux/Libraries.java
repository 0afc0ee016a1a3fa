package org.cuttle.rdma.linux;

import static java.lang.System.Logger.Level.WARNING;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import jnr.ffi.LibraryLoader;
import jnr.ffi.LibraryOption;
import org.cuttle.metrics.Logs;
import org.cuttle.rdma.jnr.Ibverbs;
import org.cuttle.rdma.jnr.Libc;
import org.cuttle.rdma.jnr.Rdmacm;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.transport.TransportUnavailableException;

/**
 * The loaded C libraries, with helpers that turn their errors into exceptions and that read the
 * structs which they own. Any thread may call it.
 */
final class Libraries {

  /** All of the address space, to read the structs that the libraries own. */
  @SuppressWarnings("restricted")
  private static final MemorySegment EVERYTHING = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

  final Ibverbs ibv;
  final Rdmacm cm;
  final Libc libc;

  Libraries(String ibverbsName, String rdmacmName) throws TransportUnavailableException {
    checkBinder();
    ibv = load(Ibverbs.class, ibverbsName);
    cm = load(Rdmacm.class, rdmacmName);
    libc = load(Libc.class, "libc.so.6");
  }

  static long pointerAt(long address) {
    return EVERYTHING.get(JAVA_LONG, address);
  }

  static int intAt(long address) {
    return EVERYTHING.get(JAVA_INT, address);
  }

  static MemorySegment bytesAt(long address, long length) {
    return EVERYTHING.asSlice(address, length);
  }

  int errno() {
    return jnr.ffi.Runtime.getSystemRuntime().getLastError();
  }

  IOException failure(String function) {
    return new IOException(function + " failed: " + libc.strerror(errno()));
  }

  /** Some devices lock their queues in memory too, so the limit can strike after registration. */
  IOException queueFailure(String function) {
    boolean outOfMemory = errno() == Abi.ENOMEM;
    IOException failure = failure(function);
    return outOfMemory
        ? new IOException(failure.getMessage() + ". Raise the locked-memory limit (ulimit -l).")
        : failure;
  }

  void check(String function, int result) throws IOException {
    if (result != 0) {
      throw failure(function);
    }
  }

  /** A post returns its errno, and some providers negate it. */
  void checkPosted(String function, int errno) throws IOException {
    if (errno != 0) {
      throw new IOException(function + " failed: " + libc.strerror(Math.abs(errno)));
    }
  }

  long checkPointer(String function, long result) throws IOException {
    if (result == 0) {
      throw failure(function);
    }
    return result;
  }

  /** Nothing can be done about a failed destructor, which returns its errno, but to say so. */
  boolean checkFreed(String function, int result) {
    if (result != 0) {
      Logs.logger(LinuxVerbs.class.getName())
          .log(WARNING, function + " failed: " + libc.strerror(result > 0 ? result : errno()));
    }
    return result == 0;
  }

  int nonBlocking(int fd) {
    libc.fcntl(fd, Abi.F_SETFL, Abi.O_NONBLOCK);
    return fd;
  }

  /**
   * jnr-ffi unpacks a native stub into a file, and loads that. Its failures say nothing of the
   * verbs libraries.
   */
  private static void checkBinder() throws TransportUnavailableException {
    try {
      var _ = jnr.ffi.Runtime.getSystemRuntime().getLastError();
    } catch (LinkageError e) {
      Throwable root = e;
      while (root.getCause() != null && !(root instanceof ClassNotFoundException)) {
        root = root.getCause();
      }
      throw root instanceof ClassNotFoundException
          ? new TransportUnavailableException(
              "RDMA needs the class " + root.getMessage(),
              "Keep the jars of jnr-ffi, and the modules java.logging and jdk.unsupported.")
          : new TransportUnavailableException(
              "jnr-ffi cannot load its native stub from the temporary directory "
                  + System.getProperty("java.io.tmpdir"),
              "Give it one that is writable and not mounted noexec: -Djffi.extract.dir=DIRECTORY. In a shaded jar, do not relocate com.kenai.jffi.");
    }
  }

  private static <T> T load(Class<T> functions, String name) throws TransportUnavailableException {
    try {
      return LibraryLoader.create(functions)
          .option(LibraryOption.LoadNow, true)
          .failImmediately()
          .load(name);
    } catch (LinkageError e) {
      String why = String.valueOf(e.getMessage()).lines().findFirst().orElse("");
      throw new TransportUnavailableException(
          "%s cannot be loaded (%s)".formatted(name, why),
          "Install rdma-core: on Debian, libibverbs1, librdmacm1 and ibverbs-providers.");
    }
  }
}
