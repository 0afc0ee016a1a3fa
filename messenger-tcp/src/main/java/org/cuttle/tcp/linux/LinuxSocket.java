package org.cuttle.tcp.linux;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.BindException;
import java.net.ConnectException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.cuttle.tcp.socket.PolledSocket;
import org.cuttle.tcp.socket.Poller;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * A {@link PolledSocket} that makes Linux's system calls directly on its descriptor. Only the
 * worker whose poller it is in may use it.
 */
final class LinuxSocket extends PolledSocket {
  interface SetUp {
    void run(LinuxSocket socket) throws IOException;
  }

  private static final int FLAGS = Abi.SOCK_NONBLOCK | Abi.SOCK_CLOEXEC;

  private final int descriptor;
  private final boolean v6;
  private LinuxPoller poller;
  private Scratch scratch;
  private @Nullable InetSocketAddress remote;
  private int interest;
  private boolean open = true;

  private LinuxSocket(LinuxPoller poller, int descriptor, boolean v6) {
    this.poller = poller;
    this.scratch = poller.scratch;
    this.descriptor = descriptor;
    this.v6 = v6;
  }

  /**
   * Makes a socket of the IP version of {@code like}, and closes it again if {@code setUp} throws.
   */
  static LinuxSocket open(LinuxPoller poller, InetAddress like, int type, SetUp setUp)
      throws IOException {
    boolean v6 = like instanceof Inet6Address;
    int descriptor =
        Libc.check(
            Libc.SOCKET.call(
                poller.scratch.errno, v6 ? Abi.AF_INET6 : Abi.AF_INET, type | FLAGS, 0));
    try {
      LinuxSocket socket = new LinuxSocket(poller, descriptor, v6);
      if (v6) {
        socket.setOption(Abi.IPPROTO_IPV6, Abi.IPV6_V6ONLY, 0);
      }
      if (type == Abi.SOCK_DGRAM) {
        socket.setOption(Abi.SOL_SOCKET, Abi.SO_RCVBUF, DATAGRAM_BUFFER_BYTES);
      }
      setUp.run(socket);
      return socket;
    } catch (IOException | RuntimeException | Error e) {
      LinuxPoller.closeDescriptor(descriptor);
      throw e;
    }
  }

  @Override
  public void setInterest(int operations) {
    try {
      change(operations);
    } catch (SocketException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void unwatch() {
    setInterest(0);
  }

  @Override
  public InetSocketAddress localAddress() throws IOException {
    Libc.check(
        call(Libc.GETSOCKNAME, scratch.sockaddr.address(), scratch.sockaddr.lengthAddress(), 0));
    return scratch.sockaddr.decode();
  }

  @Override
  public InetSocketAddress remoteAddress() {
    return remote != null ? remote : scratch.sockaddr.decode();
  }

  @Override
  public boolean isOpen() {
    return open;
  }

  /**
   * It leaves the epoll set first. A close alone does not, while a child process that is being
   * started has the descriptor.
   */
  @Override
  public void close() {
    if (open) {
      try {
        unwatch();
      } finally {
        open = false;
        LinuxPoller.closeDescriptor(descriptor);
      }
    }
  }

  @Override
  public @Nullable PolledSocket accept(int trafficClass) throws IOException {
    int result =
        call(Libc.ACCEPT4, scratch.sockaddr.address(), scratch.sockaddr.lengthAddress(), FLAGS);
    if (mustWait(result) || result == -Abi.ECONNABORTED) {
      return null;
    }
    LinuxSocket accepted = new LinuxSocket(poller, Libc.check(result), v6);
    try {
      accepted.remote = scratch.sockaddr.decode();
      accepted.configureTcp(trafficClass);
      return accepted;
    } catch (IOException | RuntimeException | Error e) {
      accepted.close();
      throw e;
    }
  }

  @Override
  public boolean finishConnect() throws IOException {
    Struct error = scratch.option;
    error.bytes().putInt(Integer.BYTES, Integer.BYTES);
    Libc.check(
        Libc.GETSOCKOPT.call(
            scratch.errno,
            descriptor,
            Abi.SOL_SOCKET,
            Abi.SO_ERROR,
            error.address(),
            error.address() + Integer.BYTES,
            0));
    checkConnect(-error.bytes().getInt(0));
    return true;
  }

  @Override
  public long read(@Nullable ByteBuffer first, long firstAddress, ByteBuffer rest)
      throws IOException {
    int firstBytes = first == null ? 0 : first.remaining();
    int result;
    if (first == null) {
      result = transfer(Abi.SYS_recvfrom, scratch.addressOf(rest), rest.remaining(), 0);
    } else {
      scratch.setIovec(0, firstAddress, firstBytes);
      scratch.setIovec(1, scratch.addressOf(rest), rest.remaining());
      result = call(Libc.RECVMSG, scratch.msghdr(2), 0, 0);
    }
    if (result == 0 || mustWait(result)) {
      return result == 0 ? -1 : 0;
    }
    rest.position(rest.position() + Math.max(0, Libc.check(result) - firstBytes));
    return result;
  }

  @Override
  public boolean write(Pieces pieces) throws IOException {
    int count = pieces.count();
    long bytes = 0;
    for (int i = 0; i < count; i++) {
      // This throws if the application has freed memory that it lent, which the kernel would not
      // notice.
      var _ = pieces.buffer(i).clear().get(pieces.offset(i));
      bytes += pieces.length(i);
    }
    int result =
        count == 1
            ? transfer(Abi.SYS_sendto, pieces.address(0), bytes, Abi.MSG_NOSIGNAL)
            : call(Libc.SENDMSG, scratch.msghdrOf(pieces), Abi.MSG_NOSIGNAL, 0);
    int taken = mustWait(result) ? 0 : Libc.check(result);
    pieces.consume(taken);
    return taken == bytes;
  }

  @Override
  public int receive(ByteBuffer buffer) throws IOException {
    Sockaddr sender = scratch.sockaddr;
    int result =
        Libc.RECVFROM.call(
            scratch.errno,
            descriptor,
            scratch.addressOf(buffer.clear()),
            buffer.capacity(),
            0,
            sender.address(),
            sender.lengthAddress());
    return mustWait(result) ? NOTHING : Libc.check(result);
  }

  @Override
  public boolean send(ByteBuffer datagram, long address, InetSocketAddress to) throws IOException {
    Sockaddr destination = scratch.destination;
    int result =
        Libc.SENDTO.call(
            scratch.errno,
            descriptor,
            address,
            datagram.remaining(),
            0,
            destination.address(),
            destination.encode(to));
    return !mustWait(result) && result != -Abi.ENOBUFS && Libc.check(result) > 0;
  }

  @Override
  protected void register(Poller target, int operations) throws IOException {
    assert interest == 0 || target == poller : "it is in another poller";
    poller = (LinuxPoller) target;
    scratch = poller.scratch;
    change(operations);
  }

  int interest() {
    return interest;
  }

  void bind(InetSocketAddress address) throws SocketException {
    int result = call(Libc.BIND, scratch.sockaddr.address(), scratch.sockaddr.encode(address), 0);
    if (result < 0) {
      throw new BindException(Libc.describe(result));
    }
  }

  void listen(int backlog) throws SocketException {
    Libc.check(call(Libc.LISTEN, backlog, 0, 0));
  }

  void connect(InetSocketAddress address) throws SocketException {
    remote = address;
    int result =
        call(Libc.CONNECT, scratch.sockaddr.address(), scratch.sockaddr.encode(address), 0);
    checkConnect(result == -Abi.EINPROGRESS ? 0 : result);
  }

  void configureTcp(int trafficClass) throws SocketException {
    setOption(Abi.IPPROTO_TCP, Abi.TCP_NODELAY, 1);
    setTrafficClass(trafficClass);
  }

  /** An IPv6 socket needs both options, since its peer may be an IPv4 one. */
  void setTrafficClass(int trafficClass) throws SocketException {
    if (trafficClass != 0) {
      setOption(Abi.IPPROTO_IP, Abi.IP_TOS, trafficClass);
      if (v6) {
        setOption(Abi.IPPROTO_IPV6, Abi.IPV6_TCLASS, trafficClass);
      }
    }
  }

  void sendMulticastThrough(NetworkInterface device) throws SocketException {
    if (v6) {
      setOption(Abi.IPPROTO_IPV6, Abi.IPV6_MULTICAST_IF, device.getIndex());
    } else {
      setMembership(Abi.IP_MULTICAST_IF, new byte[4], device);
    }
  }

  void join(InetAddress group, NetworkInterface device) throws SocketException {
    if (!v6) {
      setOption(Abi.IPPROTO_IP, Abi.IP_MULTICAST_ALL, 0); // Or it hears the group on any interface.
    }
    setMembership(v6 ? Abi.IPV6_JOIN_GROUP : Abi.IP_ADD_MEMBERSHIP, group.getAddress(), device);
  }

  void setOption(int level, int name, int value) throws SocketException {
    scratch.option.bytes().putInt(0, value);
    applyOption(level, name, Integer.BYTES);
  }

  /**
   * Sets an {@code ip_mreqn} or an {@code ipv6_mreq}. Each starts with a group, and ends with an
   * interface.
   */
  private void setMembership(int name, byte[] group, NetworkInterface device)
      throws SocketException {
    int size = v6 ? Abi.SIZEOF_IPV6_MREQ : Abi.SIZEOF_IP_MREQN;
    scratch
        .option
        .bytes()
        .put(0, Arrays.copyOf(group, size))
        .putInt(size - Integer.BYTES, device.getIndex());
    applyOption(v6 ? Abi.IPPROTO_IPV6 : Abi.IPPROTO_IP, name, size);
  }

  private void applyOption(int level, int name, int size) throws SocketException {
    Libc.check(
        Libc.SETSOCKOPT.call(
            scratch.errno, descriptor, level, name, scratch.option.address(), size, 0));
  }

  private void change(int operations) throws SocketException {
    if (open && operations != interest) {
      poller.change(this, descriptor, interest, operations);
      interest = operations;
    }
  }

  /** After a close the number may be somebody else's, so a call is made on none, and fails. */
  private int liveDescriptor() {
    return open ? descriptor : -1;
  }

  private int call(Libc function, long a, long b, long c) {
    return function.call(scratch.errno, liveDescriptor(), a, b, c, 0, 0);
  }

  /**
   * As {@link #call}, but past the library's function, which takes two atomic steps in case the
   * thread is cancelled.
   */
  private int transfer(int number, long address, long bytes, int flags) {
    return Libc.SYSCALL.call(scratch.errno, number, liveDescriptor(), address, bytes, flags, 0, 0);
  }

  private static boolean mustWait(int result) {
    return result == -Abi.EAGAIN || result == -Abi.EINTR;
  }

  private static void checkConnect(int result) throws ConnectException {
    if (result < 0) {
      throw new ConnectException(Libc.describe(result));
    }
  }
}
