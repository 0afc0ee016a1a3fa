package org.cuttle.tcp.linux;

import java.lang.foreign.MemorySegment;

/**
 * The descriptors that a worker sleeps on, until one of them is readable. Only one worker may use
 * it.
 */
final class PollSet {
  private static final int POLLFD_EVENTS = 4;
  private static final int POLLFD_REVENTS = 6;

  private final Struct pollfds;
  private final Struct timespec = Struct.allocate(2 * Long.BYTES);
  private int size;

  PollSet(int capacity) {
    pollfds = Struct.allocate(capacity * Abi.SIZEOF_POLLFD);
  }

  void clear() {
    size = 0;
  }

  void add(int descriptor) {
    pollfds
        .bytes()
        .putInt(size * Abi.SIZEOF_POLLFD, descriptor)
        .putShort(size * Abi.SIZEOF_POLLFD + POLLFD_EVENTS, (short) Abi.POLLIN);
    size++;
  }

  /** Returns how many are ready, or a failure's errno as a negative number. */
  int await(MemorySegment errno, long timeoutNanos) {
    timespec
        .bytes()
        .putLong(0, timeoutNanos / 1_000_000_000)
        .putLong(Long.BYTES, timeoutNanos % 1_000_000_000);
    return Libc.PPOLL.call(errno, pollfds.address(), size, timespec.address());
  }

  /** Returns what the last {@link #await} found, if that found any to be ready. */
  int events(int index) {
    return pollfds.bytes().getShort(index * Abi.SIZEOF_POLLFD + POLLFD_REVENTS);
  }
}
