package org.cuttle.tcp.linux;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.cuttle.tcp.socket.PolledSocket;
import org.cuttle.tcp.socket.Poller;
import org.cuttle.transport.Waiter;
import org.jspecify.annotations.Nullable;

/**
 * A {@link Poller} on Linux's epoll. To sleep it calls {@code ppoll}, so that one call waits on the
 * epoll descriptor, on an eventfd for wake-ups, and on other transports' descriptors. Only its
 * worker may call it, except for {@link #wake}.
 */
public final class LinuxPoller extends Poller {

  private static final int MAX_EVENTS = 256;
  private static final int MAX_POLLED = 256;
  private static final int EVENT_DATA = Abi.SIZEOF_EPOLL_EVENT - Long.BYTES;

  /**
   * Whoever calls {@link #wake} does not look at its errno, so all threads use this same segment.
   */
  private static final MemorySegment IGNORED_ERRNO = Libc.newErrno();

  final Scratch scratch = new Scratch();
  private final MemorySegment errno = scratch.errno;
  private final Struct events = Struct.allocate(MAX_EVENTS * Abi.SIZEOF_EPOLL_EVENT);
  private final PollSet awaited = new PollSet(MAX_POLLED);

  private final List<Waiter> others = new ArrayList<>();
  private final int epoll;
  private final int eventfd;
  private @Nullable LinuxSocket[] byDescriptor = new LinuxSocket[64];
  private boolean closed;

  public LinuxPoller() throws IOException {
    epoll = Libc.check(Libc.EPOLL_CREATE1.call(errno, Abi.EPOLL_CLOEXEC, 0, 0));
    eventfd = Libc.EVENTFD.call(errno, 0, Abi.EFD_NONBLOCK | Abi.EFD_CLOEXEC, 0);
    if (eventfd < 0) {
      closeDescriptor(epoll);
      Libc.check(eventfd);
    }
  }

  static void closeDescriptor(int descriptor) {
    Libc.CLOSE.call(IGNORED_ERRNO, descriptor, 0, 0);
  }

  /** As in the JDK, a wildcard address takes both IP versions if the host has both. */
  @Override
  public PolledSocket listen(InetSocketAddress address, int backlog) throws IOException {
    if (address.getAddress().isAnyLocalAddress()
        && !Boolean.getBoolean("java.net.preferIPv4Stack")) {
      try {
        return listenOn(
            new InetSocketAddress(InetAddress.ofLiteral("::"), address.getPort()), backlog);
      } catch (BindException e) {
        throw e;
      } catch (SocketException hasNoIpv6) {
        // The address as it was given is tried next.
      }
    }
    return listenOn(address, backlog);
  }

  @Override
  public PolledSocket connect(
      InetSocketAddress remote, @Nullable InetAddress source, int trafficClass) throws IOException {
    if (source != null
        && source.getClass() != remote.getAddress().getClass()
        && !source.isAnyLocalAddress()) {
      throw new SocketException(
          "its IP version is not that of the source address " + source.getHostAddress());
    }
    return LinuxSocket.open(
        this,
        remote.getAddress(),
        Abi.SOCK_STREAM,
        socket -> {
          socket.configureTcp(trafficClass);
          if (source != null && !source.isAnyLocalAddress()) {
            socket.bind(new InetSocketAddress(source, 0));
          }
          socket.setOption(Abi.SOL_SOCKET, Abi.SO_REUSEADDR, 1);
          socket.connect(remote);
        });
  }

  /** By default, Linux sends multicast to the local network alone. */
  @Override
  public PolledSocket openSender(InetAddress source, NetworkInterface device, int trafficClass)
      throws IOException {
    return LinuxSocket.open(
        this,
        source,
        Abi.SOCK_DGRAM,
        socket -> {
          socket.bind(new InetSocketAddress(source, 0));
          socket.setTrafficClass(trafficClass);
          socket.sendMulticastThrough(device);
        });
  }

  @Override
  public PolledSocket openListener(InetSocketAddress group, NetworkInterface device)
      throws IOException {
    return LinuxSocket.open(
        this,
        group.getAddress(),
        Abi.SOCK_DGRAM,
        socket -> {
          socket.setOption(Abi.SOL_SOCKET, Abi.SO_REUSEADDR, 1);
          socket.bind(group);
          socket.join(group.getAddress(), device);
        });
  }

  @Override
  public void select() {
    int count =
        checkWait(Libc.EPOLL_WAIT.call(errno, epoll, events.address(), MAX_EVENTS, 0, 0, 0));
    for (int at = 0; at < count * Abi.SIZEOF_EPOLL_EVENT; at += Abi.SIZEOF_EPOLL_EVENT) {
      onEvents((int) events.bytes().getLong(at + EVENT_DATA), events.bytes().getInt(at));
    }
  }

  @Override
  public boolean alsoAwait(Waiter other) {
    return other.descriptors() != null && others.add(other);
  }

  @Override
  public void await(long timeoutNanos) {
    awaited.clear();
    awaited.add(eventfd);
    awaited.add(epoll);
    for (int i = 0; i < others.size(); i++) {
      for (int descriptor : requireNonNull(others.get(i).descriptors())) {
        awaited.add(descriptor);
      }
    }
    int ready = checkWait(awaited.await(errno, timeoutNanos));
    if (ready > 0 && awaited.events(0) != 0) {
      Libc.EVENTFD_READ.call(errno, eventfd, events.address(), 0);
    }
    if (ready > Integer.signum(awaited.events(0)) + Integer.signum(awaited.events(1))) {
      for (int i = 0; i < others.size(); i++) {
        others.get(i).await(0);
      }
    }
  }

  /** It is locked against a close, after which the descriptor's number may be somebody else's. */
  @Override
  public synchronized void wake() {
    if (!closed) {
      Libc.EVENTFD_WRITE.call(IGNORED_ERRNO, eventfd, 1, 0);
    }
  }

  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      closeDescriptor(eventfd);
      closeDescriptor(epoll);
    }
  }

  /**
   * Changes what a socket is watched for. One that is watched for nothing leaves the epoll set,
   * which would still report its failures.
   */
  void change(LinuxSocket socket, int descriptor, int from, int to) throws SocketException {
    if (descriptor >= byDescriptor.length) {
      byDescriptor = Arrays.copyOf(byDescriptor, 2 * descriptor);
    }
    events.bytes().putInt(0, eventsOf(to)).putLong(EVENT_DATA, descriptor);
    int operation = from == 0 ? Abi.EPOLL_CTL_ADD : to == 0 ? Abi.EPOLL_CTL_DEL : Abi.EPOLL_CTL_MOD;
    if (!closed) {
      Libc.check(Libc.EPOLL_CTL.call(errno, epoll, operation, descriptor, events.address(), 0, 0));
    }
    byDescriptor[descriptor] = to == 0 ? null : socket;
  }

  /** A failure is reported as readiness, so that the socket's next call meets it. */
  private void onEvents(int descriptor, int bits) {
    int ready =
        (bits & (Abi.POLLERR | Abi.POLLHUP)) != 0
            ? PolledSocket.READ | PolledSocket.WRITE
            : ((bits & Abi.POLLIN) == 0 ? 0 : PolledSocket.READ)
                | ((bits & Abi.POLLOUT) == 0 ? 0 : PolledSocket.WRITE);
    LinuxSocket socket = byDescriptor[descriptor];
    if (socket != null) {
      onReady(socket, ready & socket.interest());
    }
  }

  private PolledSocket listenOn(InetSocketAddress address, int backlog) throws IOException {
    return LinuxSocket.open(
        this,
        address.getAddress(),
        Abi.SOCK_STREAM,
        socket -> {
          socket.setOption(Abi.SOL_SOCKET, Abi.SO_REUSEADDR, 1);
          socket.bind(address);
          socket.listen(backlog);
        });
  }

  private static int eventsOf(int operations) {
    return ((operations & PolledSocket.READ) == 0 ? 0 : Abi.POLLIN)
        | ((operations & PolledSocket.WRITE) == 0 ? 0 : Abi.POLLOUT);
  }

  private static int checkWait(int result) {
    if (result < 0 && result != -Abi.EINTR) {
      throw new UncheckedIOException(new SocketException(Libc.describe(result)));
    }
    return Math.max(0, result);
  }
}
