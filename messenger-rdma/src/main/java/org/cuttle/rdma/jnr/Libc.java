package org.cuttle.rdma.jnr;

/** The functions of libc that the control path calls. Every pointer is a {@code long}. */
public interface Libc {
  int fcntl(int fd, int command, int argument);

  int poll(long fds, long count, int timeoutMillis);

  int eventfd(int initial, int flags);

  int eventfd_read(int fd, long valueOut);

  int eventfd_write(int fd, long value);

  int close(int fd);

  int getpagesize();

  String strerror(int errno);
}
