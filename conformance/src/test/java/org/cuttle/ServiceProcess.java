package org.cuttle;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import org.cuttle.Scenario.Member;
import org.cuttle.Scenario.Role;
import org.cuttle.transport.TransportProvider;
import org.cuttle.transport.fault.Faults;

/** One node or client of a {@link ServiceSimulation}: a messenger, and the threads on top of it. */
final class ServiceProcess implements Dispatcher {
  private static final int KIB = 1024;

  /** A retained message of up to this size is a copy on the heap. */
  private static final int SMALL_BYTES = KIB;

  /** A link that has broken may still have its buffers when the next one comes. */
  private static final int SPARE_LINKS = 6;

  final ServiceSimulation world;
  final Member member;
  final Messenger messenger;
  final List<ServiceClient> clients = new ArrayList<>();

  /** By depth, the gather that has been refused halfway. No other starts until it has gone on. */
  final Map<Integer, ServiceRoutine> halfSent = new HashMap<>();

  /** The data of the messages that the model has open here, but for the small ones. */
  long heldBytes;

  /** How many connections it has ever had. */
  int connections;

  /** Counts the calls of {@code onWritable}. */
  int writables;

  private final int index;
  private final Faults faults;
  private final Map<Integer, Connection> dialled = new HashMap<>();
  private final Queue<Runnable> executor = new ArrayDeque<>();
  private final List<ServiceHandler> handlers = new ArrayList<>();

  /** The concurrent handler whose callback is about to return. */
  private ServiceHandler returning;

  /** What it may hold: its memoryLimit, or more while it drains down to a lower one. */
  long ceilingBytes;

  private boolean hasLoweredItsLimit;
  private long nextStepNanos;
  private long deathNanos = Long.MAX_VALUE;

  ServiceProcess(ServiceSimulation world, int index, TransportProvider network) {
    this.world = world;
    this.index = index;
    this.member = world.scenario.members.get(index);
    this.faults = new Faults(index);
    this.ceilingBytes = world.firstLimitBytes();
    member.threads().forEach(calls -> clients.add(new ServiceClient(this, calls)));
    try {
      messenger = Internals.stepped(builder(network), () -> world.nowNanos, world.random.split());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private MessengerBuilder builder(TransportProvider network) {
    Scenario scenario = world.scenario;
    boolean ample = world.options.ample();
    boolean isNode = role() == Role.NODE;
    boolean breaks = role() == Role.VANISHING || (isNode && !scenario.breakNanos.isEmpty());
    MessengerBuilder builder =
        Messenger.builder(toString())
            .transport(breaks ? faults.wrap(network) : network)
            .bareSchemes(network.scheme())
            .dispatcher(this)
            .policy(withLimits(Policy.losslessClient()))
            .workers(member.workers())
            .chunkSize(4 * KIB)
            .oneSidedSize((16L * KIB) << world.random.nextInt(3))
            .sendMemory(128 * KIB)
            .receiveMemory(member.workers() * receiveBytesPerWorker())
            .maxMessageSize(scenario.maxMessageBytes)
            .errorHandler(thrown -> world.fail("The engine of " + this + " failed", thrown));
    if (isNode) {
      builder.bind(addressOf(index));
    }
    if (isNode && scenario.nodesArePeers) {
      builder.type("node").policy("node", withLimits(Policy.losslessPeer()));
    }
    if (member.places() > 0) {
      builder.dispatchOn(executor::add).dispatchConcurrently(ample ? 100_000 : member.places());
    }
    if (member.throttle() > 0 && !ample) {
      builder.throttle(scenario.limitBytes / 8, member.throttle());
    }
    Internals.forceGeneralPath(builder, world.random.split());
    Internals.modelHandlers(
        builder, world.firstLimitBytes(), world.options.rulesOff(), this::onReturned);
    return builder;
  }

  /** RDMA gets buffers for all its links, because a small limit leaves no room to add any. */
  private long receiveBytesPerWorker() {
    if (!world.options.rdma()) {
      return 320 * KIB;
    }
    // A link takes up to 32 KiB. Round sizes let later messengers use the same buffers again.
    int links = world.scenario.linksOf(index) + SPARE_LINKS;
    return 256L * KIB * (1 + Math.ceilDiv(links, 8));
  }

  private Policy withLimits(Policy policy) {
    if (world.options.ample()) {
      return policy.withWindow(256 * KIB * KIB).withQueueLimit(256 * KIB * KIB);
    }
    int queueBytes = (int) Math.max(128 * KIB, world.scenario.limitBytes / 16);
    return member.smallWindows() ? policy.withWindow(256 * KIB).withQueueLimit(queueBytes) : policy;
  }

  private static Address addressOf(int node) {
    return Address.parse("127.0.0.1:" + (node + 1));
  }

  Role role() {
    return member.role();
  }

  /** Dials every node that it may call, and returns whether all those links are up. */
  boolean connect() {
    world.scenario.targetsOf(index).forEach(this::connectionTo);
    return dialled.values().stream()
        .flatMap(each -> each.lanes().stream())
        .allMatch(each -> each.peer().isPresent());
  }

  /** Returns one of its connections to a node. */
  Connection connectionTo(int node) {
    Connection connection = dialled.get(node);
    if (connection == null) {
      boolean isPeer = role() == Role.NODE && world.scenario.nodesArePeers;
      Policy policy = withLimits(isPeer ? Policy.losslessPeer() : Policy.losslessClient());
      connection = messenger.connect(addressOf(node), policy.withLanes(member.lanes()));
      dialled.put(node, connection);
      connections += member.lanes();
    }
    return connection.lanes().get(world.random.nextInt(member.lanes()));
  }

  /** Runs each worker, callback and modelled thread once, and returns how much the engine did. */
  int step() {
    if (!world.isEnding()) {
      boolean isDead = world.nowNanos >= deathNanos;
      if (isDead && role() == Role.VANISHING) {
        faults.refuse(true).breakAll();
      }
      if ((isDead && role() == Role.FREEZING) || !world.hasCome(nextStepNanos)) {
        return 0;
      }
      nextStepNanos = world.nowNanos + member.paceNanos();
    }
    lowerLimit();
    int work = 0;
    for (int worker = 0; worker < member.workers(); worker++) {
      work += Internals.step(messenger, worker);
      world.checks.checkMemory(this);
    }
    for (int i = executor.size(); i > 0; i--, work++) {
      executor.remove().run();
    }
    handlers.removeIf(ServiceHandler::advance);
    clients.removeIf(ServiceClient::advance);
    world.checks.checkMemory(this);
    return work;
  }

  /** Lowers a limit that began higher, once it is needed or the calls have run for a while. */
  private void lowerLimit() {
    long used = Internals.memoryInUse(messenger);
    if (hasLoweredItsLimit) {
      ceilingBytes = used <= world.limitBytes() / 5 * 2 ? world.limitBytes() : ceilingBytes;
    } else if (ceilingBytes > world.limitBytes()
        && (used > 3 * world.limitBytes() / 2 || world.hasRunFor(10_000_000))) {
      hasLoweredItsLimit = true;
      Internals.setMemoryLimit(messenger, world.limitBytes());
      if (used > world.limitBytes()) {
        world.tally.add(ServiceTally.Event.LIMITS_LOWERED_BELOW_USE);
      }
    }
  }

  /** A client that is going to die does so soon after a node has first heard from it. */
  void onHeard() {
    if (role().isDead() && deathNanos == Long.MAX_VALUE) {
      deathNanos = world.nowNanos + world.random.nextInt(100_000);
    }
  }

  void breakLinks() {
    faults.breakAll();
  }

  /** Returns whether it has done all that it must. */
  boolean isDone() {
    return (clients.isEmpty() || role().isDead() || role() == Role.HOARDER)
        && (handlers.isEmpty() || handlers.stream().allMatch(ServiceProcess::isExcused));
  }

  private static boolean isExcused(ServiceHandler handler) {
    return handler.call.caller.role().isDead() || handler.call.plan.thinkNanos() == Plan.HOARD;
  }

  /** Lets go of all that the model holds, and begins to close the messenger. */
  void close() {
    clients.forEach(ServiceClient::close);
    clients.clear();
    handlers.forEach(ServiceHandler::end);
    handlers.clear();
    if (role().isDead()) {
      messenger.markDownAll();
    }
    Internals.beginClose(messenger);
  }

  boolean hasStopped() {
    return executor.isEmpty() && handlers.isEmpty() && Internals.haveAllWorkersStopped(messenger);
  }

  RetainedMessage hold(RetainedMessage message) {
    heldBytes += countedBytes(message);
    return message;
  }

  void letGo(RetainedMessage message) {
    heldBytes -= countedBytes(message);
    message.close();
  }

  private static int countedBytes(Message message) {
    int length = message.data().length();
    return length > SMALL_BYTES ? length : 0;
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    world.guard(() -> handle(message));
  }

  private void handle(Message message) {
    ServiceCall call = world.calls.get(message.type());
    world.checks.onDispatched(call, message);
    call.caller.onHeard();
    if (world.isEnding()) {
      return;
    }
    ServiceHandler handler = new ServiceHandler(call, this, message);
    call.handler = handler;
    returning = member.places() > 0 && message.isRequest() ? handler : null;
    handler.isInCallback = true;
    if (!handler.advance()) {
      handlers.add(handler);
    }
    handler.isInCallback = false;
  }

  private void onReturned(Runnable freePlace) {
    ServiceHandler handler = returning;
    returning = null;
    if (handler == null) {
      freePlace.run();
    } else {
      handler.onReturned(freePlace);
    }
  }

  @Override
  public void onAccepted(Connection connection) {
    connections++;
  }

  @Override
  public void onWritable(Connection connection) {
    writables++;
  }

  @Override
  public void onInterrupted(Connection connection, IOException cause) {
    world.checks.onInterrupted(this, connection, cause);
  }

  @Override
  public void onResumed(Connection connection) {
    world.tally.add(ServiceTally.Event.RESUMES);
  }

  @Override
  public void onRefused(Connection connection, IOException cause) {
    world.checks.onInterrupted(this, connection, cause);
  }

  @Override
  public void onReset(Connection connection, IOException cause) {
    world.checks.onReset(this, connection, cause);
  }

  @Override
  public void onRemoteReset(Connection connection) {
    world.checks.onReset(this, connection, new IOException("the peer gave the session up"));
  }

  /** Only the end of a session loses a message, and that is checked. */
  @Override
  public void onUndelivered(Connection connection, Message message, Fate fate) {}

  @Override
  public String toString() {
    return world.scenario.nameOf(index);
  }
}
