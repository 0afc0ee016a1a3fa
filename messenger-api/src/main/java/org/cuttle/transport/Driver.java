package org.cuttle.transport;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * The part of a transport that one worker runs: it listens, dials, and polls that worker's links.
 * Only that worker calls the driver and its links, and no method but {@link #close} may block. A
 * driver calls handlers only from within {@link #poll}.
 */
public interface Driver {
  /** The worker hint of a dialler that does not mind which of its peer's workers it gets. */
  int ANY_WORKER = -1;

  /** Starts to pass incoming links to {@link DriverHost#accept}, and returns the bound address. */
  InetSocketAddress listen(InetSocketAddress address) throws IOException;

  /** Stops listening on an address that {@link #listen} returned. */
  void stopListening(InetSocketAddress bound);

  /**
   * Starts a link. The handler hears of it through {@code onOpen} or {@code onFailure}.
   *
   * @param workerHint which of the peer's workers should get the link, or {@link #ANY_WORKER}. The
   *     transport must carry this number to the peer's {@link DriverHost#accept}, since some links
   *     are tied to a worker before they can carry a byte
   */
  Link dial(InetSocketAddress remote, int workerHint, LinkHandler handler) throws IOException;

  /**
   * Starts to join a multicast group, on the interface that has {@code source}. The handler hears
   * of it through {@code onJoined} or {@code onFailure}.
   */
  default Endpoint join(InetSocketAddress group, InetAddress source, Endpoint.Handler handler)
      throws IOException {
    throw new TransportUnavailableException("this transport has no groups");
  }

  /** Does a bounded amount of the work that is ready, and returns how much. */
  int poll(long nowNanos);

  /**
   * Called at the end of each pass of the worker's loop, after the messenger has written all that
   * it has.
   */
  default void endPass() {}

  /**
   * Called before the worker sleeps, so that the driver can arrange for new work to wake it.
   * Returns the most nanoseconds that the worker may sleep, or 0 if it must poll again at once.
   */
  long prepareToSleep(long nowNanos);

  /** Returns how to wait for work, or null if this driver calls {@link DriverHost#wake} itself. */
  @Nullable Waiter waiter();

  /** Frees everything, once every link is closed. Waits a bounded time for a device to finish. */
  void close();
}
