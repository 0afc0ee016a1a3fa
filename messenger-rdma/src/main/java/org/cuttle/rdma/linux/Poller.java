package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.stream.IntStream;
import org.cuttle.rdma.verbs.Abi;

/**
 * Waits until one of a set of descriptors is readable, or until it is woken through an eventfd.
 * Only one thread may wait. Any thread may wake it or change the set.
 */
final class Poller {
  private static final int MAX_DESCRIPTORS = 250;

  private final Libraries libs;
  private final int wakeFd;
  private final MemorySegment fds = Arena.ofAuto().allocate(MAX_DESCRIPTORS * Abi.POLLFD_BYTES, 8);
  private final MemorySegment counter = Arena.ofAuto().allocate(JAVA_LONG);
  private volatile int[] watched;
  private boolean closed;

  /** Watches {@code firstFd} for good. */
  Poller(Libraries libs, int firstFd) throws IOException {
    this.libs = libs;
    this.wakeFd = libs.libc.eventfd(0, Abi.EFD_NONBLOCK | Abi.EFD_CLOEXEC);
    if (wakeFd < 0) {
      throw libs.failure("eventfd");
    }
    this.watched = new int[] {wakeFd, libs.nonBlocking(firstFd)};
  }

  int[] descriptors() {
    return watched;
  }

  /** Returns false if there are too many. */
  synchronized boolean watch(int fd) {
    if (watched.length == MAX_DESCRIPTORS) {
      return false;
    }
    watched = IntStream.concat(IntStream.of(watched), IntStream.of(libs.nonBlocking(fd))).toArray();
    wake();
    return true;
  }

  synchronized void unwatch(int fd) {
    watched = IntStream.of(watched).filter(each -> each != fd).toArray();
    wake();
  }

  /** Returns what is readable, as bits: 1 is the eventfd, 2 the first descriptor, 4 any other. */
  long await(long timeoutNanos) {
    int[] set = watched;
    for (int i = 0; i < set.length; i++) {
      fds.set(JAVA_INT, at(i, Abi.POLLFD_FD), set[i]);
      fds.set(JAVA_SHORT, at(i, Abi.POLLFD_EVENTS), (short) Abi.POLLIN);
    }
    int millis = Math.clamp(Math.ceilDiv(timeoutNanos, 1_000_000), 0, Integer.MAX_VALUE);
    long readable = 0;
    if (libs.libc.poll(fds.address(), set.length, millis) > 0) {
      for (int i = 0; i < set.length; i++) {
        readable |= fds.get(JAVA_SHORT, at(i, Abi.POLLFD_REVENTS)) == 0 ? 0 : 1L << Math.min(i, 2);
      }
    }
    if ((readable & 1) != 0) {
      libs.libc.eventfd_read(wakeFd, counter.address());
    }
    return readable;
  }

  /** Locked against a close, after which the descriptor's number may be somebody else's. */
  synchronized void wake() {
    if (!closed) {
      libs.libc.eventfd_write(wakeFd, 1);
    }
  }

  synchronized void close() {
    closed = true;
    libs.libc.close(wakeFd);
  }

  private static long at(int index, int field) {
    return (long) index * Abi.POLLFD_BYTES + field;
  }
}
