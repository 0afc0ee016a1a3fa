package org.cuttle.tcp;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.io.File;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.StandardSocketOptions;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.DatagramChannel;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Calls {@code recvfrom} on a JDK socket, and leaves the sender's address undecoded until it is
 * asked for. The constants are those of Linux on x86-64 and Arm64.
 */
@SuppressWarnings("restricted")
final class LinuxReceiver implements Receiver {
  private static final int SOL_SOCKET = 1;
  private static final int SO_SNDBUF = 7;
  private static final short AF_INET = 2;
  private static final int SOCKADDR_IN6_BYTES = 28;
  private static final ValueLayout.OfChar PORT =
      ValueLayout.JAVA_CHAR.withOrder(ByteOrder.BIG_ENDIAN);

  /** A size that nobody else would ask for. The kernel reports it doubled. */
  private static final int MARK = 54_323;

  private static final MethodHandle RECVFROM =
      link(
          "recvfrom",
          FunctionDescriptor.of(
              JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_LONG));
  private static final MethodHandle GETSOCKOPT =
      link(
          "getsockopt",
          FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG));

  private final int descriptor;
  private final MemorySegment in;
  private final MemorySegment sender = Arena.ofAuto().allocate(SOCKADDR_IN6_BYTES, Integer.BYTES);
  private final MemorySegment senderLength = Arena.ofAuto().allocate(JAVA_INT);

  private LinuxReceiver(int descriptor, ByteBuffer in) {
    this.descriptor = descriptor;
    this.in = MemorySegment.ofBuffer(in.clear());
  }

  /**
   * The JDK does not tell a socket's descriptor. So this marks the socket for a moment, and looks
   * for the mark.
   */
  static synchronized @Nullable Receiver find(DatagramChannel socket, ByteBuffer in)
      throws IOException {
    int size = socket.getOption(StandardSocketOptions.SO_SNDBUF);
    socket.setOption(StandardSocketOptions.SO_SNDBUF, MARK);
    String[] open = Objects.requireNonNullElse(new File("/proc/self/fd").list(), new String[0]);
    int[] marked =
        Stream.of(open).mapToInt(Integer::parseInt).filter(LinuxReceiver::isMarked).toArray();
    socket.setOption(StandardSocketOptions.SO_SNDBUF, size);
    return marked.length == 1 && !isMarked(marked[0]) ? new LinuxReceiver(marked[0], in) : null;
  }

  /**
   * A socket that is not connected has no errors to report, so any failure means that it is empty.
   */
  @Override
  public int receive() throws IOException {
    senderLength.set(JAVA_INT, 0, SOCKADDR_IN6_BYTES);
    try {
      return (int)
          (long)
              RECVFROM.invokeExact(
                  descriptor,
                  in.address(),
                  in.byteSize(),
                  0,
                  sender.address(),
                  senderLength.address());
    } catch (Throwable e) {
      throw new IOException(e);
    }
  }

  @Override
  public SocketAddress sender() {
    try {
      InetAddress host =
          sender.get(JAVA_SHORT, 0) == AF_INET
              ? InetAddress.getByAddress(sender.asSlice(4, 4).toArray(JAVA_BYTE))
              : Inet6Address.getByAddress(
                  null, sender.asSlice(8, 16).toArray(JAVA_BYTE), sender.get(JAVA_INT, 24));
      return new InetSocketAddress(host, sender.get(PORT, 2));
    } catch (UnknownHostException impossibleLength) {
      throw new AssertionError(impossibleLength);
    }
  }

  private static boolean isMarked(int descriptor) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment value = arena.allocate(JAVA_INT);
      int result =
          (int)
              GETSOCKOPT.invokeExact(
                  descriptor,
                  SOL_SOCKET,
                  SO_SNDBUF,
                  value.address(),
                  arena.allocateFrom(JAVA_INT, Integer.BYTES).address());
      return result == 0 && value.get(JAVA_INT, 0) == 2 * MARK;
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
  }

  private static MethodHandle link(String name, FunctionDescriptor signature) {
    Linker linker = Linker.nativeLinker();
    return linker.downcallHandle(linker.defaultLookup().findOrThrow(name), signature);
  }
}
