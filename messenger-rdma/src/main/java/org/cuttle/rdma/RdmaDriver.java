package org.cuttle.rdma;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.MemoryManager;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Endpoint;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Waiter;
import org.jspecify.annotations.Nullable;

/** One worker's RDMA links, listeners and queues. */
final class RdmaDriver implements Driver, Waiter {
  /** Whatever owns an id. */
  interface EventHandler {
    void onEvent(Verbs.Event event);
  }

  /** A worker that never sleeps looks for connection events this often. */
  private static final long EVENT_INTERVAL_NANOS = 5_000_000;

  /** Chunks can come back on any thread, so a link that waits for them looks this often. */
  private static final long RETRY_NANOS = 1_000_000;

  private static final int EVENT_BUDGET = 32;
  private static final long CLOSE_NANOS = 3_000_000_000L;

  final RdmaTransport transport;
  final DriverHost host;
  final MemoryManager memory;
  final Verbs.Channel channel;
  final ChunkWaiters chunkWaiters = new ChunkWaiters();
  final SendBatch batch = new SendBatch();
  final ByteBuffer receiveView;
  final ByteBuffer sendView;

  private final Map<Verbs.Id, EventHandler> handlers = new HashMap<>();
  private final List<UdEndpoint> endpoints = new ArrayList<>();
  private final List<RdmaListener> listeners = new ArrayList<>();
  private final Map<Verbs.Device, DeviceRegistration> registrations = new HashMap<>();
  private final Set<Verbs.Device> removed = new HashSet<>();
  private final List<DeviceQueues> devices = new ArrayList<>();

  /** Links that have had a completion in this pass, or have something to say about credits. */
  private final List<RdmaLink> touched = new ArrayList<>();

  private final List<RdmaLink> draining = new ArrayList<>();
  private final List<RdmaLink> drained = new ArrayList<>();

  private @Nullable IOException controlFailure;
  private final List<RdmaLink> failedInControl = new ArrayList<>();
  private boolean receiving;
  private long nextEventsNanos;

  RdmaDriver(RdmaTransport transport, DriverHost host) throws IOException {
    this.transport = transport;
    this.host = host;
    this.memory = transport.context.memory();
    this.receiveView = viewOf(memory.receive());
    this.sendView = viewOf(memory.send());
    this.channel = transport.verbs.openChannel();
  }

  @Override
  public InetSocketAddress listen(InetSocketAddress address) throws IOException {
    RdmaListener listener = new RdmaListener(this, address);
    InetSocketAddress bound = listener.bind();

    listeners.add(listener);
    return bound;
  }

  @Override
  public void stopListening(InetSocketAddress bound) {
    RdmaListener listener =
        listeners.stream().filter(each -> each.address().equals(bound)).findFirst().orElseThrow();
    listeners.remove(listener);
    listener.close();
  }

  @Override
  public Link dial(InetSocketAddress remote, int workerHint, LinkHandler handler)
      throws IOException {

    Verbs.Id id = newId();
    try {
      if (!id.resolveAddress(transport.context.sourceAddress(), remote)) {
        throw transport.noDeviceFor(remote.getAddress());
      }
    } catch (IOException e) {
      id.destroy();
      throw e;
    }
    RdmaLink link = new RdmaLink(this, id, remote, workerHint, null, handler);
    route(id, link);
    return link;
  }

  @Override
  public Endpoint join(InetSocketAddress group, InetAddress source, Endpoint.Handler handler)
      throws IOException {
    endpoints.removeIf(UdEndpoint::hasLeft);
    endpoints.add(new UdEndpoint(this, group, source, handler));
    return endpoints.getLast();
  }

  @Override
  public int poll(long nowNanos) {
    int work = pollEvents(nowNanos);
    // This comes before the poll, so that the poll takes any completions that a drained link has
    // left.
    for (int i = draining.size() - 1; i >= 0; i--) {
      if (draining.get(i).isDrained(nowNanos)) {
        drained.add(draining.remove(i));
      }
    }
    work += pollQueues(nowNanos) + destroyDrained();
    for (int i = 0; i < touched.size(); i++) {
      touched.get(i).resume();
    }
    for (int i = 0; i < endpoints.size(); i++) {
      work += endpoints.get(i).poll();
    }
    return work + chunkWaiters.serve(memory.send());
  }

  @Override
  public void endPass() {
    for (int i = 0; i < touched.size(); i++) {
      RdmaLink link = touched.get(i);
      link.touched = false;
      try {
        link.sendControl();
      } catch (IOException e) {
        controlFailure = e;
        failedInControl.add(link);
      }
    }
    touched.clear();
  }

  @Override
  public long prepareToSleep(long nowNanos) {
    if (!drained.isEmpty() || !failedInControl.isEmpty()) {
      return 0;
    }
    long nanos = chunkWaiters.isEmpty() && draining.isEmpty() ? Long.MAX_VALUE : RETRY_NANOS;
    for (int i = 0; i < devices.size(); i++) {
      nanos = Math.min(nanos, devices.get(i).prepareToSleep(nowNanos));
    }
    for (int i = 0; i < endpoints.size(); i++) {
      nanos = endpoints.get(i).prepareToSleep() ? nanos : 0;
    }
    for (int i = 0; i < listeners.size(); i++) {
      nanos = Math.min(nanos, Math.max(0, listeners.get(i).rebindNanos() - nowNanos));
    }
    return nanos;
  }

  @Override
  public Waiter waiter() {
    return this;
  }

  @Override
  public void await(long timeoutNanos) {
    channel.await(timeoutNanos);
  }

  @Override
  public void wake() {
    channel.wake();
  }

  @Override
  public int @Nullable [] descriptors() {
    return channel.descriptors();
  }

  @Override
  public boolean allowsHelperThread() {
    return true;
  }

  @Override
  public void close() {
    long start = System.nanoTime();
    for (long spent = 0; hasLinks() && spent < CLOSE_NANOS; spent = System.nanoTime() - start) {
      if (poll(host.nowNanos() + spent) == 0) {
        channel.await(RETRY_NANOS);
      }
    }
    drained.addAll(draining);
    drained.forEach(RdmaLink::destroy);
    devices.forEach(DeviceQueues::destroy);
    registrations.values().forEach(transport::release);
    channel.close();
  }

  Verbs.Id newId() throws IOException {
    Verbs.Id id = channel.newId();
    try {
      if (transport.context.trafficClass() != 0) {
        id.setTrafficClass(transport.context.trafficClass());
      }
      return id;
    } catch (IOException e) {
      id.destroy();
      throw e;
    }
  }

  void route(Verbs.Id id, EventHandler handler) {
    handlers.put(id, handler);
  }

  void destroy(Verbs.Id id) {
    handlers.remove(id);
    id.destroy();
  }

  /** A registration lasts until the driver closes or the device goes: each is made only once. */
  DeviceRegistration registrationOf(Verbs.Device device) throws IOException {
    DeviceRegistration registration = registrations.get(device);
    if (registration == null) {
      registration = transport.acquire(device);
      registrations.put(device, registration);
    }
    return registration;
  }

  DeviceQueues queuesOf(Verbs.Id id) throws IOException {
    Verbs.Device device = id.device();
    if (device == null) {
      throw transport.noDeviceFor(id.remoteAddress().getAddress());
    }
    DeviceRegistration registration = registrationOf(device);
    for (DeviceQueues queues : devices) {
      if (queues.registration.device().equals(device)) {
        return queues;
      }
    }
    devices.add(new DeviceQueues(this, registration));
    return devices.getLast();
  }

  /** Returns whether some completed receive buffers are not yet posted again. */
  boolean isReceiving() {
    return receiving;
  }

  void touch(RdmaLink link) {
    if (!link.touched) {
      link.touched = true;
      touched.add(link);
    }
  }

  void onDraining(RdmaLink link) {
    draining.add(link);
  }

  private int pollEvents(long nowNanos) {
    int count = failedInControl.size();
    while (!failedInControl.isEmpty()) {
      failedInControl.removeLast().fail(requireNonNull(controlFailure));
    }
    if (!channel.takeNews() && nowNanos < nextEventsNanos) {
      return count;
    }
    for (Verbs.Event event;
        count < EVENT_BUDGET && (event = channel.nextEvent()) != null;
        count++) {
      dispatch(event);
    }
    nextEventsNanos = count < EVENT_BUDGET ? nowNanos + EVENT_INTERVAL_NANOS : 0;
    for (int i = 0; i < listeners.size(); i++) {
      listeners.get(i).tick(nowNanos);
    }
    return count;
  }

  private void dispatch(Verbs.Event event) {
    if (event.kind() == Verbs.Event.Kind.CONNECT_REQUEST) {
      ConnectRequest.handOver(this, event);
      return;
    }
    EventHandler handler = handlers.get(event.id());
    if (handler != null) {
      Verbs.Device device =
          event.kind() == Verbs.Event.Kind.DEVICE_REMOVED ? event.id().device() : null;
      if (device != null) {
        removed.add(device);
      }
      handler.onEvent(event);
    }
  }

  private int pollQueues(long nowNanos) {
    int work = 0;
    receiving = true;
    try {
      for (int i = 0; i < devices.size(); i++) {
        work += devices.get(i).poll(nowNanos);
      }
    } finally {
      receiving = false;
    }
    return work;
  }

  private int destroyDrained() {
    if (drained.isEmpty() && removed.isEmpty()) {
      return 0;
    }
    int count = 0;
    for (int i = drained.size() - 1; i >= 0; i--) {
      if (drained.get(i).mayBeDestroyed()) {
        drained.remove(i).destroy();
        count++;
      }
    }
    for (DeviceQueues queues : List.copyOf(devices)) {
      if (queues.isUnused()) {
        devices.remove(queues);
        queues.destroy();
      }
    }
    removed.removeIf(this::forget);
    return count;
  }

  /** Lets go of a removed device, once its last link has gone. */
  private boolean forget(Verbs.Device device) {
    if (devices.stream().anyMatch(queues -> queues.registration.device().equals(device))) {
      return false;
    }
    DeviceRegistration registration = registrations.remove(device);
    if (registration != null) {
      transport.release(registration);
    }
    return true;
  }

  private boolean hasLinks() {
    return !draining.isEmpty() || !drained.isEmpty();
  }

  private static ByteBuffer viewOf(Cluster cluster) {
    return cluster.view(cluster.base(), Math.toIntExact(cluster.end() - cluster.base()));
  }
}
