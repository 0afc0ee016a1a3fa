package org.cuttle.tcp.socket;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.util.ArrayDeque;
import java.util.Queue;
import org.cuttle.transport.Waiter;
import org.jspecify.annotations.Nullable;

/**
 * Makes one worker's sockets, and finds those that are ready. Only that worker may call it, except
 * for {@link #wake}.
 */
public abstract class Poller implements Waiter {
  private final Queue<PolledSocket> ready = new ArrayDeque<>();

  public abstract PolledSocket listen(InetSocketAddress address, int backlog) throws IOException;

  /**
   * Starts to connect. The socket becomes writable when {@link PolledSocket#finishConnect} can tell
   * how that went.
   *
   * <p>The port that the kernel picks for the socket may be that of a server on this host which is
   * down for the moment. So the socket has {@code SO_REUSEADDR}, which lets that server listen
   * again both while the socket is open and while it is in TIME_WAIT. The option is set after any
   * bind, so that it has no say in which port is picked.
   */
  public abstract PolledSocket connect(
      InetSocketAddress remote, @Nullable InetAddress source, int trafficClass) throws IOException;

  /**
   * Returns a socket that is bound to {@code source}, and sends multicast through its interface to
   * that network alone.
   */
  public abstract PolledSocket openSender(
      InetAddress source, NetworkInterface device, int trafficClass) throws IOException;

  /** Returns a socket that hears a multicast group. Other members on this host share its port. */
  public abstract PolledSocket openListener(InetSocketAddress group, NetworkInterface device)
      throws IOException;

  /** Queues the sockets that are ready now. {@link #await} may queue some too. */
  public abstract void select();

  public abstract void close();

  public final int readyCount() {
    return ready.size();
  }

  /** Calls the handler of the socket that has been ready longest. */
  public final void serveNext() {
    ready.remove().serve();
  }

  @Override
  public final boolean allowsHelperThread() {
    return false;
  }

  /**
   * Some selectors, such as that of macOS, report each operation apart. So a socket's are added up.
   */
  protected final void onReady(PolledSocket socket, int operations) {
    if (socket.readyOperations == 0 && operations != 0) {
      ready.add(socket);
    }
    socket.readyOperations |= operations;
  }
}
