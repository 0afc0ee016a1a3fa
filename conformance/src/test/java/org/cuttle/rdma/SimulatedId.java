package org.cuttle.rdma;

import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.List;
import org.cuttle.rdma.verbs.DeviceKind;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.verbs.Verbs.Event.Kind;

/**
 * An id of the simulated connection manager. Both ends of a link are on the device that has the
 * address dialled.
 */
final class SimulatedId implements Verbs.Id {
  private static final ByteBuffer NO_DATA = ByteBuffer.allocate(0);

  SimulatedQueuePair queuePair;
  SimulatedDevice on;
  InetSocketAddress local;

  private final SimulatedVerbs verbs;
  private SimulatedChannel channel;
  private InetSocketAddress remote;
  private SimulatedId peer;
  private SimulatedId listener;
  private boolean connected;

  SimulatedId(SimulatedVerbs verbs, SimulatedChannel channel) {
    this.verbs = verbs;
    this.channel = channel;
  }

  void raise(Kind kind, String detail) {
    raise(kind, detail, NO_DATA);
  }

  /**
   * The lock limit is taken to be the accepting host's, so a dialler's queue pair costs it nothing.
   */
  int pinnedBytes() {
    return listener == null ? 0 : on.personality.pinnedBytesPerLink();
  }

  /** Returns whether it listens where a request for {@code address} would arrive. */
  boolean covers(InetSocketAddress address) {
    return local.getPort() == address.getPort()
        && (local.getAddress().isAnyLocalAddress() || local.equals(address));
  }

  @Override
  public void setTrafficClass(int trafficClass) {}

  @Override
  public void setAckTimeout(long nanos) {
    verbs.ackTimeoutNanos = nanos;
  }

  @Override
  public boolean bind(InetSocketAddress address) throws IOException {
    synchronized (verbs) {
      local =
          address.getPort() == 0
              ? new InetSocketAddress(address.getAddress(), verbs.nextPort())
              : address;
      if (verbs.listeners.stream().anyMatch(each -> each.covers(local) || covers(each.local))) {
        throw new BindException("Address already in use");
      }
      on = verbs.deviceAt(address.getAddress());
      return on != null || address.getAddress().isAnyLocalAddress();
    }
  }

  @Override
  public void listen(int backlog) {
    synchronized (verbs) {
      verbs.require(
          verbs.devices.stream()
              .noneMatch(each -> each.kind() == DeviceKind.IWARP && (on == null || on == each)),
          "a listener took a TCP port from an iWARP device");
      verbs.listeners.add(this);
    }
  }

  @Override
  public boolean resolveAddress(InetAddress source, InetSocketAddress address) {
    synchronized (verbs) {
      remote = address;
      local =
          new InetSocketAddress(source == null ? address.getAddress() : source, verbs.nextPort());
      on = verbs.deviceAt(address.getAddress());
      raise(on == null ? Kind.NO_DEVICE : Kind.ADDRESS_RESOLVED, "");
      return true;
    }
  }

  @Override
  public void resolveRoute() {
    synchronized (verbs) {
      raise(Kind.ROUTE_RESOLVED, "");
    }
  }

  @Override
  public Verbs.Device device() {
    return on;
  }

  @Override
  public boolean isPortUp() {
    return on.portUp;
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
  public Verbs.QueuePair createQueuePair(
      Verbs.Domain domain,
      Verbs.CompletionQueue cq,
      Verbs.SharedQueue srq,
      int depth,
      int receiveDepth)
      throws IOException {
    synchronized (verbs) {
      if (!verbs.devices.contains(on) || verbs.lockableBytes < pinnedBytes()) {
        throw new IOException("rdma_create_qp failed: Cannot allocate memory");
      }
      verbs.lockableBytes -= pinnedBytes();
      queuePair =
          verbs.born(new SimulatedQueuePair(verbs, this, domain, cq, srq, depth, receiveDepth));
      return queuePair;
    }
  }

  @Override
  public void connect(ByteBuffer privateData, int reads) {
    synchronized (verbs) {
      queuePair.maxReads = reads;
      verbs.require(privateData.remaining() <= 56, "too much private data");
      verbs.connectRequests++;
      if (verbs.unanswering.contains(remote.getAddress())) {
        return;
      }
      SimulatedId found =
          verbs.listeners.stream().filter(each -> each.covers(remote)).findFirst().orElse(null);
      if (found == null) {
        raise(Kind.REJECTED, "Connection refused");
        return;
      }
      peer = verbs.born(new SimulatedId(verbs, found.channel));
      peer.listener = found;
      peer.peer = this;
      peer.on = on;
      peer.local = remote;
      peer.remote = local;
      peer.raise(Kind.CONNECT_REQUEST, "", privateData);
    }
  }

  @Override
  public void accept(ByteBuffer privateData, int reads) throws IOException {
    synchronized (verbs) {
      if (peer == null) {
        throw new IOException("rdma_accept failed: Invalid argument");
      }
      connected = true;
      peer.connected = true;
      verbs.expect(
          reads <= peer.queuePair.maxReads && reads <= verbs.maxReads,
          "too many Reads were accepted");
      queuePair.maxReads = reads;
      peer.queuePair.maxReads = reads;
      queuePair.peer = peer.queuePair;
      peer.queuePair.peer = queuePair;
      peer.raise(Kind.ESTABLISHED, "", privateData);
      raise(Kind.ESTABLISHED, "");
    }
  }

  @Override
  public void reject(ByteBuffer privateData) {
    part(Kind.REJECTED, "Connection refused", privateData);
  }

  @Override
  public void disconnect() {
    synchronized (verbs) {
      if (connected) {
        part(Kind.FAILED, "the peer closed the link", NO_DATA);
      }
    }
  }

  @Override
  public void migrate(Verbs.Channel target) {
    synchronized (verbs) {
      List<Verbs.Event> pending =
          channel.events.stream().filter(event -> event.id() == this).toList();
      channel.events.removeAll(pending);
      channel = (SimulatedChannel) target;
      channel.events.addAll(pending);
    }
  }

  @Override
  public void destroy() {
    synchronized (verbs) {
      verbs.require(!verbs.live.contains(queuePair), "an id was destroyed before its queue pair");
      reject(NO_DATA);
      if (verbs.listeners.remove(this)) {
        for (Verbs.Event event : List.copyOf(channel.events)) {
          if (event.kind() == Kind.CONNECT_REQUEST && ((SimulatedId) event.id()).listener == this) {
            event.id().destroy();
          }
        }
      }
      channel.events.removeIf(event -> event.id() == this);
      verbs.died(this);
    }
  }

  private void raise(Kind kind, String detail, ByteBuffer data) {
    if (verbs.live.contains(this)) {
      channel.events.add(new Verbs.Event(kind, this, detail, verbs.tampered(data)));
      channel.wake();
    }
  }

  private void part(Kind kind, String detail, ByteBuffer data) {
    synchronized (verbs) {
      if (peer != null) {
        peer.raise(kind, detail, data);
        peer.peer = null;
        peer = null;
      }
    }
  }
}
