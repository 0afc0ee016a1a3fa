package org.cuttle.rdma;

import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Channel;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;
import jdk.jfr.Event;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.verbs.Verbs.Event.Kind;

/**
 * One simulated device and its connection manager, at the loopback addresses. It is stricter than a
 * real one: it records as a violation whatever real hardware would let pass, or punish only
 * sometimes. One lock guards all of it.
 */
public final class SimulatedVerbs implements Verbs {
  private static final ByteBuffer NO_DATA = ByteBuffer.allocate(0);

  final List<String> violations = new ArrayList<>();
  final Set<Object> live = new LinkedHashSet<>();
  SimulatedDevice device = new SimulatedDevice(this);
  long lockableBytes = Long.MAX_VALUE;
  private volatile boolean portUp = true;
  volatile int maxReads = 2;
  volatile boolean windows = true;
  boolean droppingPackets;

  /** Null unless a peer is being made to lie. */
  Consumer<ByteBuffer> tampering;

  boolean swallowingBuffers;

  private final Map<Integer, SimId> listeners = new HashMap<>();
  private int nextPort = 20_000;

  public synchronized List<String> problems() {
    return Stream.concat(violations.stream(), live.stream().map(each -> "left over: " + each))
        .toList();
  }

  public synchronized void limitLockedMemory(long bytes) {
    lockableBytes = bytes;
  }

  /** Has {@code change} edit each private data, each stamp and each notice on its way. */
  public synchronized void tamper(Consumer<ByteBuffer> change) {
    tampering = change;
  }

  ByteBuffer tampered(ByteBuffer words) {
    if (tampering == null || !words.hasRemaining()) {
      return words;
    }
    ByteBuffer copy = ByteBuffer.allocate(words.remaining()).put(0, words, 0, words.remaining());
    tampering.accept(copy);
    return copy;
  }

  /** A rule that only an honest peer can be held to. */
  void expect(boolean condition, String violation) {
    require(condition || tampering != null, violation);
  }

  public void setPortUp(boolean up) {
    portUp = up;
  }

  public void limitReads(int reads) {
    maxReads = reads;
  }

  public void offerWindows(boolean offered) {
    windows = offered;
  }

  /** Connections are still made, but no send arrives or completes. */
  public synchronized void dropPackets(boolean dropping) {
    droppingPackets = dropping;
  }

  /** Each queue pair that fails takes a shared receive buffer with it, as Soft-RoCE's can. */
  public synchronized void swallowBuffers(boolean swallowing) {
    swallowingBuffers = swallowing;
  }

  public synchronized void removeDevice() {
    for (Object each : List.copyOf(live)) {
      if (each instanceof SimId id && id.on == device) {
        if (id.queuePair != null) {
          id.queuePair.moveToError();
        }
        id.raise(Kind.DEVICE_REMOVED, "the RDMA device was removed", NO_DATA);
      }
    }
    listeners.clear();
    device = null;
  }

  public synchronized void restoreDevice() {
    device = new SimulatedDevice(this);
  }

  public synchronized boolean hasReadInFlight() {
    return device.busy.stream().anyMatch(each -> each.readsInFlight() > 0);
  }

  public synchronized void requireNoReadInFlight() {
    require(!hasReadInFlight(), "memory was let go under a Read");
  }

  void require(boolean condition, String violation) {
    if (!condition) {
      violations.add(violation);
    }
  }

  <T> T born(T resource) {
    live.add(resource);
    return resource;
  }

  synchronized void died(Object resource) {
    require(live.remove(resource), "destroyed twice: " + resource);
  }

  @Override
  public synchronized Channel openChannel() {
    return born(new SimChannel());
  }

  @Override
  public synchronized int deviceCount() {
    return device == null ? 0 : 1;
  }

  @Override
  public synchronized List<InetAddress> usableAddresses() {
    return device == null ? List.of() : List.of(InetAddress.getLoopbackAddress());
  }

  final class SimChannel implements Channel {
    private final ArrayDeque<Event> events = new ArrayDeque<>();
    private final Semaphore wakes = new Semaphore(0);

    @Override
    public Id newId() {
      synchronized (SimulatedVerbs.this) {
        return born(new SimId(this));
      }
    }

    @Override
    public DatagramId newDatagramId() throws IOException {
      throw new IOException("the simulated device has no datagram service");
    }

    @Override
    public Event nextEvent() {
      synchronized (SimulatedVerbs.this) {
        return events.poll();
      }
    }

    @Override
    public void await(long timeoutNanos) {
      try {
        if (!takeNews() && wakes.tryAcquire(timeoutNanos, TimeUnit.NANOSECONDS)) {
          wakes.drainPermits();
        }
      } catch (InterruptedException e) {
        throw new AssertionError(e);
      }
    }

    @Override
    public void wake() {
      wakes.release();
    }

    @Override
    public boolean takeNews() {
      synchronized (SimulatedVerbs.this) {
        return !events.isEmpty();
      }
    }

    @Override
    public void close() {
      died(this);
    }
  }

  final class SimId implements Id {
    SimulatedQueuePair queuePair;
    private SimChannel channel;
    private SimulatedDevice on;
    private InetSocketAddress local;
    private InetSocketAddress remote;
    private SimId peer;
    private boolean connected;

    SimId(SimChannel channel) {
      this.channel = channel;
    }

    void raise(Kind kind, String detail, ByteBuffer data) {
      if (live.contains(this)) {
        channel.events.add(new Event(kind, this, detail, tampered(data)));
        channel.wake();
      }
    }

    @Override
    public void setTrafficClass(int trafficClass) {}

    @Override
    public boolean bind(InetSocketAddress address) throws IOException {
      synchronized (SimulatedVerbs.this) {
        int port = address.getPort() == 0 ? nextPort++ : address.getPort();
        if (listeners.containsKey(port)) {
          throw new BindException("Address already in use");
        }
        local = new InetSocketAddress(address.getAddress(), port);
        on = address.getAddress().isLoopbackAddress() ? device : null;
        return on != null;
      }
    }

    @Override
    public void listen(int backlog) {
      synchronized (SimulatedVerbs.this) {
        listeners.put(local.getPort(), this);
      }
    }

    @Override
    public boolean resolveAddress(InetAddress source, InetSocketAddress address) {
      synchronized (SimulatedVerbs.this) {
        remote = address;
        local = new InetSocketAddress(source == null ? address.getAddress() : source, nextPort++);
        on = address.getAddress().isLoopbackAddress() ? device : null;
        raise(on == null ? Kind.NO_DEVICE : Kind.ADDRESS_RESOLVED, "", NO_DATA);
        return true;
      }
    }

    @Override
    public void resolveRoute() {
      synchronized (SimulatedVerbs.this) {
        raise(Kind.ROUTE_RESOLVED, "", NO_DATA);
      }
    }

    @Override
    public Device device() {
      return on;
    }

    @Override
    public boolean isPortUp() {
      return portUp;
    }

    @Override
    public InetSocketAddress localAddress() {
      return local;
    }

    @Override
    public InetSocketAddress remoteAddress() {
      return remote;
    }

    @Override
    public QueuePair createQueuePair(Domain domain, CompletionQueue cq, SharedQueue srq, int depth)
        throws IOException {
      synchronized (SimulatedVerbs.this) {
        if (on != device) {
          throw new IOException("rdma_create_qp failed: Cannot allocate memory");
        }
        queuePair = born(new SimulatedQueuePair(SimulatedVerbs.this, this, domain, cq, srq, depth));
        return queuePair;
      }
    }

    @Override
    public void connect(ByteBuffer privateData, int reads) {
      synchronized (SimulatedVerbs.this) {
        queuePair.maxReads = reads;
        require(privateData.remaining() <= 56, "too much private data");
        SimId listener = listeners.get(remote.getPort());
        if (listener == null) {
          raise(Kind.REJECTED, "Connection refused", NO_DATA);
          return;
        }
        peer = born(new SimId(listener.channel));
        peer.peer = this;
        peer.on = on;
        peer.local = remote;
        peer.remote = local;
        peer.raise(Kind.CONNECT_REQUEST, "", privateData);
      }
    }

    @Override
    public void accept(ByteBuffer privateData, int reads) throws IOException {
      synchronized (SimulatedVerbs.this) {
        if (peer == null) {
          throw new IOException("rdma_accept failed: Invalid argument");
        }
        connected = true;
        peer.connected = true;
        expect(
            reads <= peer.queuePair.maxReads && reads <= maxReads, "too many Reads were accepted");
        queuePair.maxReads = reads;
        peer.queuePair.maxReads = reads;
        queuePair.peer = peer.queuePair;
        peer.queuePair.peer = queuePair;
        peer.raise(Kind.ESTABLISHED, "", privateData);
        raise(Kind.ESTABLISHED, "", NO_DATA);
      }
    }

    @Override
    public void reject(ByteBuffer privateData) {
      part(Kind.REJECTED, "Connection refused", privateData);
    }

    @Override
    public void disconnect() {
      synchronized (SimulatedVerbs.this) {
        if (connected) {
          part(Kind.FAILED, "the peer closed the link", NO_DATA);
        }
      }
    }

    @Override
    public void migrate(Channel target) {
      synchronized (SimulatedVerbs.this) {
        List<Event> pending = channel.events.stream().filter(event -> event.id() == this).toList();
        channel.events.removeAll(pending);
        channel = (SimChannel) target;
        channel.events.addAll(pending);
      }
    }

    @Override
    public void destroy() {
      synchronized (SimulatedVerbs.this) {
        require(!live.contains(queuePair), "an id was destroyed before its queue pair");
        reject(NO_DATA);
        if (listeners.values().remove(this)) {
          for (Event event : List.copyOf(channel.events)) {
            if (event.kind() == Kind.CONNECT_REQUEST && event.id().localAddress().equals(local)) {
              event.id().destroy();
            }
          }
        }
        channel.events.removeIf(event -> event.id() == this);
        died(this);
      }
    }

    private void part(Kind kind, String detail, ByteBuffer data) {
      synchronized (SimulatedVerbs.this) {
        if (peer != null) {
          peer.raise(kind, detail, data);
          peer.peer = null;
          peer = null;
        }
      }
    }
  }
}
