package org.cuttle.tcp.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.net.SocketException;
import java.util.Locale;

/**
 * The functions of the C library that sockets need. Each takes up to seven integers or pointers and
 * returns an int, so one method handle calls them all. The ABIs of x86-64 and Arm64 ignore any that
 * a function does not take.
 */
@SuppressWarnings("restricted")
enum Libc {
  SOCKET,
  BIND,
  LISTEN,
  ACCEPT4,
  CONNECT,
  GETSOCKNAME,
  GETSOCKOPT,
  SETSOCKOPT,
  RECVFROM,
  SENDTO,
  RECVMSG,
  SENDMSG,
  CLOSE,
  EPOLL_CREATE1,
  EPOLL_CTL,
  EPOLL_WAIT,
  PPOLL,
  EVENTFD,
  EVENTFD_READ,
  EVENTFD_WRITE,

  /** Makes any system call. Its first argument is the call's number. */
  SYSCALL;

  /**
   * It is not final, so that the compiler does not inline it. A call slices its errno segment, and
   * deep inside a caller that slice is not optimised away.
   */
  @SuppressWarnings("FieldCanBeFinal")
  private static MethodHandle downcall =
      Linker.nativeLinker()
          .downcallHandle(
              FunctionDescriptor.of(
                  JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG,
                  JAVA_LONG),
              Linker.Option.captureCallState("errno"));

  @SuppressWarnings("ImmutableEnumChecker") // It is only an address.
  private final MemorySegment function = find(name().toLowerCase(Locale.ROOT));

  /** Returns memory for one thread's calls to leave their errno in. */
  static MemorySegment newErrno() {
    return Arena.ofAuto().allocate(Linker.Option.captureStateLayout());
  }

  /** Returns the result, or a failure's errno as a negative number. */
  int call(MemorySegment errno, long a, long b, long c, long d, long e, long f, long g) {
    try {
      int result = (int) downcall.invokeExact(function, errno, a, b, c, d, e, f, g);
      return result >= 0 ? result : -errno.get(JAVA_INT, 0);
    } catch (RuntimeException | Error thrown) {
      throw thrown;
    } catch (Throwable impossible) {
      throw new AssertionError(impossible);
    }
  }

  int call(MemorySegment errno, long a, long b, long c, long d, long e, long f) {
    return call(errno, a, b, c, d, e, f, 0);
  }

  int call(MemorySegment errno, long a, long b, long c) {
    return call(errno, a, b, c, 0, 0, 0);
  }

  /** Returns a call's result, or throws if that is a failure. */
  static int check(int result) throws SocketException {
    if (result < 0) {
      throw new SocketException(describe(result));
    }
    return result;
  }

  static String describe(int failure) {
    try {
      return ((MemorySegment) Strings.STRERROR.invokeExact(-failure))
          .reinterpret(Long.MAX_VALUE)
          .getString(0);
    } catch (Throwable e) {
      return "error " + -failure;
    }
  }

  private static MemorySegment find(String name) {
    return Linker.nativeLinker().defaultLookup().findOrThrow(name);
  }

  /** Linked when the first call fails. */
  private static final class Strings {
    static final MethodHandle STRERROR =
        Linker.nativeLinker()
            .downcallHandle(find("strerror"), FunctionDescriptor.of(ValueLayout.ADDRESS, JAVA_INT));
  }
}
