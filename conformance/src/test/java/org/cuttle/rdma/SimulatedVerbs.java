package org.cuttle.rdma;

import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.stream.Stream;
import org.cuttle.rdma.verbs.DeviceKind;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.verbs.Verbs.Event.Kind;

/**
 * A simulated verbs stack. Its first device serves every loopback address that no later one has. It
 * is stricter than a real one: it records as a violation whatever hardware would let pass, or
 * punish only sometimes. One lock guards all of it.
 */
public final class SimulatedVerbs implements Verbs {
  private record Work(long dueNanos, Runnable work) {}

  final List<String> violations = new ArrayList<>();
  final Set<Object> live = new LinkedHashSet<>();
  final List<SimulatedDevice> devices = new ArrayList<>();
  final List<SimulatedId> listeners = new ArrayList<>();
  final Set<InetAddress> unanswering = new HashSet<>();

  /**
   * The queue pairs with requests outstanding. Those are carried out when they are due and anyone
   * polls.
   */
  final Set<SimulatedQueuePair> busy = new LinkedHashSet<>();

  final Timing timing;
  long lockableBytes = Long.MAX_VALUE;
  volatile int maxReads = Integer.MAX_VALUE;
  volatile long ackTimeoutNanos;
  int connectRequests;
  boolean droppingPackets;
  boolean swallowingBuffers;
  volatile boolean failingBindings;

  private final LongSupplier clock;
  private final ArrayDeque<Work> background = new ArrayDeque<>();
  private Personality personality;

  /** Null unless a peer is being made to lie. */
  private Consumer<ByteBuffer> tampering;

  private int lastPort;

  /** Makes one for messengers that have threads. Nothing takes any time. */
  public SimulatedVerbs() {
    this(Personality.CHOSEN, Timing.INSTANT, null);
  }

  /** Makes one for messengers that are stepped on one thread, by {@code clock}. */
  public SimulatedVerbs(Personality personality, Timing timing, LongSupplier clock) {
    this.timing = timing;
    this.clock = clock;
    become(personality);
  }

  /** Changes the first device. Call it before any messenger starts. */
  public synchronized void become(Personality next) {
    personality = next;
    devices.clear();
    restoreDevice();
  }

  public synchronized void addDevice(Personality kind, InetAddress address) {
    devices.add(new SimulatedDevice(this, "sim" + devices.size(), kind, address));
  }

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

  public synchronized void setPortUp(InetAddress address, boolean up) {
    deviceAt(address).portUp = up;
    if (!up) {
      failLinks(deviceAt(address), Kind.FAILED, "the RDMA device's port went down");
    }
  }

  /** Has whatever leaves a device take that many times as long on the wire. */
  public synchronized void slowDown(InetAddress address, int times) {
    deviceAt(address).slowness = times;
  }

  /** Fails every completion queue, as an overrun or a device's reset would. */
  public synchronized void failQueues() {
    devices.forEach(device -> failLinks(device, Kind.QUEUES_FAILED, "the completion queue failed"));
  }

  /** Requests for a link to this address get no answer, as from a host with no device. */
  public synchronized void leaveUnanswered(InetAddress address) {
    unanswering.add(address);
  }

  public synchronized int connectRequests() {
    return connectRequests;
  }

  public long ackTimeoutNanos() {
    return ackTimeoutNanos;
  }

  public void limitReads(int reads) {
    maxReads = reads;
  }

  public void failBindings() {
    failingBindings = true;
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
    SimulatedDevice device = devices.removeFirst();
    for (SimulatedId id : idsOn(device)) {
      if (id.queuePair != null) {
        id.queuePair.moveToError();
      }
      id.raise(Kind.DEVICE_REMOVED, "the RDMA device was removed");
    }
  }

  public synchronized void restoreDevice() {
    devices.addFirst(
        new SimulatedDevice(this, "sim0", personality, InetAddress.ofLiteral("127.0.0.1")));
  }

  public synchronized boolean hasReadInFlight() {
    return busy.stream().anyMatch(each -> each.readsInFlight() > 0);
  }

  public synchronized void requireNoReadInFlight() {
    require(!hasReadInFlight(), "memory was let go under a Read");
  }

  /** Returns when a device or a background task next has something to do. */
  public synchronized long nextEventNanos() {
    return busy.stream()
        .mapToLong(SimulatedQueuePair::nextEventNanos)
        .reduce(background.isEmpty() ? Long.MAX_VALUE : background.element().dueNanos(), Math::min);
  }

  @Override
  public synchronized Channel openChannel() {
    return born(new SimulatedChannel(this));
  }

  @Override
  public synchronized List<DeviceInfo> devices() {
    return devices.stream()
        .map(
            each ->
                new DeviceInfo(
                    each.name(),
                    each.kind(),
                    each.kind() == DeviceKind.NO_CONNECTION_MANAGER
                        ? List.of()
                        : List.of(each.address)))
        .toList();
  }

  @Override
  public synchronized long lockableBytes() {
    return lockableBytes;
  }

  @Override
  public void runInBackground(Runnable work) {
    if (clock == null) {
      Verbs.super.runInBackground(work);
    } else {
      background.add(new Work(nowNanos() + timing.backgroundNanos(), work));
    }
  }

  boolean hasClock() {
    return clock != null;
  }

  long nowNanos() {
    return clock == null ? 0 : clock.getAsLong();
  }

  /** A closing worker finishes the background's work itself. */
  boolean isOffTheWorkers() {
    return StackWalker.getInstance()
        .walk(
            frames ->
                frames.anyMatch(frame -> frame.getClassName().equals(FutureTask.class.getName())));
  }

  void runDueWork() {
    while (!background.isEmpty() && background.element().dueNanos() <= nowNanos()) {
      background.remove().work().run();
    }
  }

  void advance() {
    if (!busy.isEmpty()) {
      List.copyOf(busy).forEach(queuePair -> queuePair.advance(nowNanos()));
    }
  }

  SimulatedDevice deviceAt(InetAddress address) {
    SimulatedDevice found =
        devices.stream()
            .filter(each -> each.address.equals(address))
            .findFirst()
            .orElse(address.isLoopbackAddress() && !devices.isEmpty() ? devices.getFirst() : null);
    return found == null || found.kind() == DeviceKind.NO_CONNECTION_MANAGER ? null : found;
  }

  int nextPort() {
    return 20_000 + lastPort++ % 40_000;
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

  private void failLinks(SimulatedDevice device, Kind kind, String detail) {
    for (SimulatedId id : idsOn(device)) {
      if (live.contains(id.queuePair)) {
        id.raise(kind, detail);
        id.queuePair.moveToError();
      }
    }
  }

  private List<SimulatedId> idsOn(SimulatedDevice device) {
    return live.stream()
        .filter(SimulatedId.class::isInstance)
        .map(SimulatedId.class::cast)
        .filter(id -> id.on == device)
        .toList();
  }
}
