package org.cuttle.rdma;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.MemoryManager;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.region.Slab;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Endpoint;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Waiter;
import org.jspecify.annotations.Nullable;

/**
 * Runs one worker's RDMA links, listeners and queues. Only that worker may call it, except for
 * {@link #await}, {@link #wake} and where a method says otherwise.
 */
final class RdmaDriver implements Driver, Waiter {
  /** Takes the connection events of one {@link Verbs.Id}. */
  interface EventHandler {
    void onEvent(Verbs.Event event);
  }

  /** A worker that never sleeps looks for connection events this often. */
  private static final long EVENT_INTERVAL_NANOS = 5_000_000;

  /**
   * Chunks come back and registrations end on any thread, so a link that waits for either is
   * checked this often.
   */
  private static final long RETRY_NANOS = 1_000_000;

  private static final int EVENT_BUDGET = 32;

  /**
   * Closing waits for the links' flushes in steps of {@link #RETRY_NANOS}, and for this many at
   * most.
   */
  private static final int CLOSE_STEPS = 3000;

  final RdmaTransport transport;
  final DriverHost host;
  final MemoryManager memory;
  final Verbs.Channel channel;
  final ChunkWaiters chunkWaiters = new ChunkWaiters();
  final SendBatch batch = new SendBatch();
  final ByteBuffer sendView;
  final int readBufferBytes;

  /** How many chunks of the receive Cluster are this worker's. One group at a time has them. */
  private final int clusterPart;

  private final AtomicBoolean clusterPartTaken = new AtomicBoolean();

  private final Map<Verbs.Id, EventHandler> handlers = new HashMap<>();
  private final List<UdEndpoint> endpoints = new ArrayList<>();
  private final List<RdmaListener> listeners = new ArrayList<>();

  private DeviceQueues[] devices = {};

  /**
   * The links that have had a completion in this pass, or have something to say about credits. They
   * are chained through {@link RdmaLink#nextTouched}. {@link #lastTouched} is stale while this
   * field is null.
   */
  private @Nullable RdmaLink firstTouched;

  private @Nullable RdmaLink lastTouched;

  private final List<RdmaLink> awaitingRegistration = new ArrayList<>();
  private final List<RdmaLink> draining = new ArrayList<>();
  private final List<RdmaLink> drained = new ArrayList<>();

  private final SequencedMap<RdmaLink, IOException> failedInControl = new LinkedHashMap<>();
  private boolean receiving;
  private long nextEventsNanos;

  RdmaDriver(RdmaTransport transport, DriverHost host) throws IOException {
    this.transport = transport;
    this.host = host;
    this.memory = transport.context.memory();
    this.readBufferBytes = host.readBuffer().capacity();
    this.clusterPart = transport.nextClusterPart(readBufferBytes);
    Cluster send = memory.send();
    this.sendView = send.view(send.base(), Math.toIntExact(send.end() - send.base()));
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
    while (!awaitingRegistration.isEmpty()) {
      RdmaLink link = awaitingRegistration.removeLast();
      link.awaitingRegistration = false;
      touch(link);
    }
    for (RdmaLink link = firstTouched; link != null; link = link.nextTouched) {
      link.resume();
    }
    for (int i = 0; i < endpoints.size(); i++) {
      work += endpoints.get(i).poll();
    }
    return work + chunkWaiters.serve(memory.send());
  }

  @Override
  public void endPass() {
    for (RdmaLink link; (link = firstTouched) != null; ) {
      firstTouched = link.nextTouched;
      link.nextTouched = null;
      link.touched = false;
      try {
        link.sendControl();
      } catch (IOException e) {
        failedInControl.putIfAbsent(link, e);
      }
    }
  }

  @Override
  public long prepareToSleep(long nowNanos) {
    if (!drained.isEmpty() || !failedInControl.isEmpty()) {
      return 0;
    }
    long nanos =
        chunkWaiters.isEmpty() && draining.isEmpty() && awaitingRegistration.isEmpty()
            ? Long.MAX_VALUE
            : RETRY_NANOS;
    for (DeviceQueues device : devices) {
      nanos = Math.min(nanos, device.prepareToSleep(nowNanos));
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
    for (int step = 0; hasLinks() && step < CLOSE_STEPS; step++) {
      if (poll(host.nowNanos() + step * RETRY_NANOS) == 0) {
        channel.await(RETRY_NANOS);
      }
    }
    drained.addAll(draining);
    drained.forEach(RdmaLink::destroy);
    transport.registrations.background.finish();
    Stream.of(devices).forEach(DeviceQueues::destroy);
    transport.registrations.background.finish();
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

  DeviceQueues queuesOf(Verbs.Device device) {
    for (DeviceQueues queues : devices) {
      if (queues.device.equals(device)) {
        return queues;
      }
    }
    DeviceQueues added = new DeviceQueues(this, device);
    devices = Stream.concat(Stream.of(devices), Stream.of(added)).toArray(DeviceQueues[]::new);
    return added;
  }

  /**
   * Takes this worker's part of the receive Cluster, as a slab. Returns null if another queue group
   * has that part, or the device cannot use it. Any thread may call it.
   */
  @Nullable Slab takeClusterPart(DeviceRegistration device) {
    if (clusterPartTaken.getAndSet(true)) {
      return null;
    }
    Slab slab =
        transport.registrations.takeFromCluster(
            device, clusterPart, () -> clusterPartTaken.set(false));
    clusterPartTaken.set(slab != null);
    return slab;
  }

  void awaitRegistration(RdmaLink link) {
    if (!link.awaitingRegistration) {
      link.awaitingRegistration = true;
      awaitingRegistration.add(link);
    }
  }

  /** Returns whether some completed receive buffers are not yet posted again. */
  boolean isReceiving() {
    return receiving;
  }

  void touch(RdmaLink link) {
    if (!link.touched) {
      link.touched = true;
      if (firstTouched == null) {
        firstTouched = link;
      } else {
        requireNonNull(lastTouched).nextTouched = link;
      }
      if (lastTouched != link) {
        lastTouched = link; // It seldom changes, and storing it costs a GC barrier.
      }
    }
  }

  void onDraining(RdmaLink link) {
    draining.add(link);
  }

  private int pollEvents(long nowNanos) {
    int count = failedInControl.size();
    while (!failedInControl.isEmpty()) {
      Map.Entry<RdmaLink, IOException> failed = failedInControl.pollLastEntry();
      failed.getKey().fail(failed.getValue());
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
        queuesOf(device).onRemoved();
      }
      handler.onEvent(event);
    }
  }

  private int pollQueues(long nowNanos) {
    int work = 0;
    receiving = true;
    try {
      for (DeviceQueues device : devices) {
        work += device.poll(nowNanos);
        if (device.isFinished()) {
          devices = Stream.of(devices).filter(each -> each != device).toArray(DeviceQueues[]::new);
          device.destroy();
        }
      }
    } finally {
      receiving = false;
    }
    return work;
  }

  private int destroyDrained() {

    int count = 0;
    for (int i = drained.size() - 1; i >= 0; i--) {
      if (drained.get(i).mayBeDestroyed()) {
        drained.remove(i).destroy();
        count++;
      }
    }
    return count;
  }

  private boolean hasLinks() {
    return !draining.isEmpty() || !drained.isEmpty();
  }
}
