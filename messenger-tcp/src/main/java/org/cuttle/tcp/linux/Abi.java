package org.cuttle.tcp.linux;

/**
 * The constants of Linux on x86-64 and Arm64, and the sizes of its structs. A test compiles them
 * against the installed headers.
 */
final class Abi {
  private static final boolean X86 = "amd64".equals(System.getProperty("os.arch"));

  static final int AF_INET = 2;
  static final int AF_INET6 = 10;
  static final int SOCK_STREAM = 1;
  static final int SOCK_DGRAM = 2;
  static final int SOCK_NONBLOCK = 0x800;
  static final int SOCK_CLOEXEC = 0x80000;
  static final int MSG_NOSIGNAL = 0x4000;

  static final int SOL_SOCKET = 1;
  static final int SO_REUSEADDR = 2;
  static final int SO_ERROR = 4;
  static final int SO_RCVBUF = 8;
  static final int IPPROTO_TCP = 6;
  static final int TCP_NODELAY = 1;
  static final int IPPROTO_IP = 0;
  static final int IP_TOS = 1;
  static final int IP_MULTICAST_IF = 32;
  static final int IP_ADD_MEMBERSHIP = 35;
  static final int IP_MULTICAST_ALL = 49;
  static final int IPPROTO_IPV6 = 41;
  static final int IPV6_MULTICAST_IF = 17;
  static final int IPV6_JOIN_GROUP = 20;
  static final int IPV6_V6ONLY = 26;
  static final int IPV6_TCLASS = 67;

  static final int EPOLL_CLOEXEC = 0x80000;
  static final int EPOLL_CTL_ADD = 1;
  static final int EPOLL_CTL_DEL = 2;
  static final int EPOLL_CTL_MOD = 3;

  // Epoll's events have the same bits.
  static final int POLLIN = 1;
  static final int POLLOUT = 4;
  static final int POLLERR = 8;
  static final int POLLHUP = 16;

  static final int EFD_NONBLOCK = 0x800;
  static final int EFD_CLOEXEC = 0x80000;

  static final int SYS_sendto = X86 ? 44 : 206;
  static final int SYS_recvfrom = X86 ? 45 : 207;

  static final int EINTR = 4;
  static final int EAGAIN = 11;
  static final int ECONNABORTED = 103;
  static final int ENOBUFS = 105;
  static final int EINPROGRESS = 115;

  static final int SIZEOF_IOVEC = 16;
  static final int SIZEOF_MSGHDR = 56;
  static final int SIZEOF_POLLFD = 8;
  static final int SIZEOF_SOCKADDR_IN = 16;
  static final int SIZEOF_SOCKADDR_IN6 = 28;
  static final int SIZEOF_IP_MREQN = 12;
  static final int SIZEOF_IPV6_MREQ = 20;

  /** Its events come first and its data last. Only x86-64 has no padding between them. */
  static final int SIZEOF_EPOLL_EVENT = X86 ? 12 : 16;

  private Abi() {}
}
