package org.cuttle.transport.memory;

import java.net.BindException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;

/**
 * A transport for tests that carries bytes inside the JVM, with no sockets. Messengers that are
 * given the same instance, through {@link org.cuttle.MessengerBuilder#transport}, reach each other
 * at {@code mem://127.0.0.1:port}; any literal host will do. Any thread may call it.
 */
public final class InMemoryNetwork implements TransportProvider {
  private static final int FIRST_FREE_PORT = 1024;

  private final String scheme;
  private final int rank;
  private final int pipeBytes;
  private final Map<InetSocketAddress, DriverHost> listeners = new HashMap<>();
  private final Map<InetSocketAddress, List<MemoryEndpoint>> groups = new HashMap<>();

  /** Makes a network with the scheme {@code mem}. */
  public InMemoryNetwork() {
    this("mem");
  }

  /** Makes a network with another scheme. */
  public InMemoryNetwork(String scheme) {
    this(scheme, 0, 64 * 1024);
  }

  /**
   * Makes a network that can stand in for another transport.
   *
   * @param rank see {@link TransportProvider#rank}
   * @param pipeBytes how many bytes a link holds in each direction. A small number forces partial
   *     writes
   */
  public InMemoryNetwork(String scheme, int rank, int pipeBytes) {
    if (pipeBytes <= 0) {
      throw new IllegalArgumentException("A link must hold at least one byte, not " + pipeBytes);
    }
    this.scheme = scheme;
    this.rank = rank;
    this.pipeBytes = pipeBytes;
  }

  @Override
  public String scheme() {
    return scheme;
  }

  @Override
  public int rank() {
    return rank;
  }

  @Override
  public Transport open(TransportContext context) {
    return host -> new MemoryDriver(this, host);
  }

  synchronized List<MemoryEndpoint> group(InetSocketAddress address) {
    return groups.computeIfAbsent(address, _ -> new CopyOnWriteArrayList<>());
  }

  int pipeBytes() {
    return pipeBytes;
  }

  synchronized InetSocketAddress bind(InetSocketAddress wanted, DriverHost host)
      throws BindException {
    InetSocketAddress address = wanted;
    for (int port = FIRST_FREE_PORT; address.getPort() == 0; port++) {
      InetSocketAddress candidate = new InetSocketAddress(wanted.getAddress(), port);
      address = listeners.containsKey(candidate) ? wanted : candidate;
    }
    if (listeners.putIfAbsent(address, host) != null) {
      throw new BindException("Address already in use");
    }
    return address;
  }

  synchronized void unbind(InetSocketAddress address) {
    listeners.remove(address);
  }

  synchronized DriverHost listenerAt(InetSocketAddress address) throws ConnectException {
    DriverHost host = listeners.get(address);
    if (host == null) {
      throw new ConnectException("Connection refused");
    }
    return host;
  }
}
