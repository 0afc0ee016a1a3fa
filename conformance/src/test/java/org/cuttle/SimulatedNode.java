package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.diagnostics.Dump;
import org.cuttle.internal.frame.CorruptFrameException;
import org.cuttle.internal.message.MessageView;
import org.cuttle.memory.Chunk;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;

/** One run of one messenger in a {@link Simulation}, and the application on top of it. */
final class SimulatedNode implements Dispatcher {
  private static final Duration NEVER = Duration.ofDays(1);
  private static final List<Priority> PRIORITIES =
      List.of(Priority.LOW, Priority.NORMAL, Priority.NORMAL, Priority.URGENT);

  /**
   * What the windows of one connection hold with no grant: those of depth 0, replies and signals.
   */
  private static final long ALLOWANCE = 7 * 5440L;

  final int port;
  private final Simulation world;
  private final Ledger ledger;
  private final SplittableRandom random;
  private final Messenger messenger;
  private final List<Faults> faults;
  private final Map<String, Policy> policies = new TreeMap<>();
  private final Map<String, Connection> dialled = new HashMap<>();
  private final List<Connection> connections = new ArrayList<>();
  private final SimulatedNames names;
  final SimulatedRegions regions;

  /** For each open connection, the name of the node that the application means by it. */
  private final Map<Connection, String> meant = new LinkedHashMap<>();

  private final Queue<Runnable> executor = new ArrayDeque<>();
  private final List<RetainedMessage> kept = new ArrayList<>();
  private final List<Chunk> hoard = new ArrayList<>();
  private final List<SimulatedStream> streams = new ArrayList<>();

  /** Requests that may yet be cancelled. */
  private final List<Ledger.Entry> doomed = new ArrayList<>();

  private final boolean concurrent;
  private final ProcessFaults processFaults;

  /** Requests that wait for a replica, and those of them whose copy has yet to be accepted. */
  private final List<RetainedMessage> writes = new ArrayList<>();

  private final List<RetainedMessage> uncopied = new ArrayList<>();
  private final Set<Connection> everSeen = new HashSet<>();
  private boolean slowReader;
  boolean draining;
  private int unreleased;

  /** What it may hold: its memoryLimit, or more while it drains down to a lower one. */
  private long ceilingBytes;

  SimulatedNode(Simulation world, int port) {
    this.world = world;
    this.port = port;
    this.ledger = world.ledger;
    this.random = world.random;
    this.names = new SimulatedNames(world);
    this.faults = List.of(new Faults(random.nextLong()), new Faults(random.nextLong()));
    Policy peer =
        small(
            world.pick(
                List.of(
                    Policy.losslessPeer(),
                    Policy.losslessPeerWithReuse(),
                    Policy.persistentPeer())));
    policies.putAll(
        Map.of(
            "peer",
            peer,
            "client",
            small(random.nextBoolean() ? Policy.losslessClient() : Policy.persistentClient()),
            "lossy",
            Policy.lossyClient(),
            "lanes",
            small(Policy.losslessClient().withLanes(2))));
    this.processFaults = new ProcessFaults(random);
    int workers = random.nextInt(1, 3);
    MessengerBuilder builder =
        Messenger.builder("node" + port)
            .bind("127.0.0.1:" + port)
            .bind("127.0.0.1:" + (port + Ledger.SECOND_PORT))
            .bind(SimulatedNames.hostOf(port))
            .transport(faults.get(0).wrap(world.fast))
            .transport(faults.get(1).wrap(world.slow))
            .bareSchemes("rdma", "tcp")
            .dispatcher(this)
            .policy(peer)
            .workers(workers)
            .chunkSize(4096)
            .oneSidedSize(16_384L << random.nextInt(3))
            .sendMemory(4096L << random.nextInt(2, 6))
            .receiveMemory(workers * 288L * 1024)
            .maxMessageSize(Simulation.MAX_MESSAGE_BYTES)
            .errorHandler(this::onEngineFailure)
            .handshakeTimeout(Duration.ofSeconds(2))
            .silenceTimeout(Duration.ofSeconds(3))
            .sessionTimeout(Duration.ofMinutes(1));
    Internals.resolveInPlace(builder, SimulatedNames.CACHE, names::resolve);
    if (world.advertisesOneAddress) {
      builder.advertise(SimulatedNames.PROXY);
      if (port == 1) {
        builder.bind(SimulatedNames.PROXY);
      }
    }
    // Less than the builder allows, so that these small messages reach it.
    builder.settings.memoryBytes = (Simulation.MAX_MESSAGE_BYTES * 4L) << random.nextInt(3);
    builder.settings.repliesMayWait = false;
    builder.settings.allocators = processFaults::wrap;
    builder.settings.spareExecutor = processFaults.wrap((Executor) executor::add);
    builder.settings.collector = () -> {};
    Internals.forceGeneralPath(builder, random.split());
    if (random.nextInt(3) == 0) {
      builder.dispatchOn(processFaults.wrap((Executor) executor::add));
    }
    concurrent = builder.settings.executor != null && random.nextBoolean();
    if (concurrent) {
      builder.dispatchConcurrently(random.nextInt(1, 4));
    }
    if (world.hasThrottles && random.nextBoolean()) {
      builder.throttle(random.nextInt(1, 50_000), random.nextInt(1, 20));
    }
    ceilingBytes = builder.settings.memoryBytes;
    try {
      if (world.hasSecret) {
        builder.secret(
            random.nextBoolean()
                ? SecretTest.secrets(SecretTest.NEW)
                : SecretTest.secrets(SecretTest.OLD, SecretTest.NEW));
      }
      messenger = new Messenger(builder.settings.freeze(), () -> world.nowNanos, random.split());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    regions = new SimulatedRegions(world, messenger, port);
  }

  private static Policy small(Policy policy) {
    return policy.withWindow(256 * 1024).withQueueLimit(128 * 1024);
  }

  void step() {
    messenger.engine.step(world.pick(messenger.engine.workers()));
    if (!executor.isEmpty() && random.nextBoolean()) {
      executor.remove().run();
    }
    if (!kept.isEmpty() && (!slowReader || random.nextInt(50) == 0)) {
      letGo(kept.remove(random.nextInt(kept.size())));
    }
    streams.removeIf(each -> each.isReady() && each.step(!slowReader));
    if (!doomed.isEmpty() && random.nextInt(20) == 0) {
      doomed.removeFirst().reply.cancel(false);
    }
    replicate();
  }

  void useRegions(SimulatedNode other) {
    regions.act(connections, other.regions);
  }

  /**
   * The accounts must be within the limit, and must cover what is really held. Beyond the limit
   * there is only each connection's own allowance.
   */
  void checkMemory() {
    MemoryLimit limit = messenger.engine.memory().limit();
    List<Connection> live = messenger.connections();
    everSeen.addAll(live);
    long received =
        live.stream().mapToLong(each -> Internals.lifecycleOf(each).session().partialMemory()).sum()
            + Stream.concat(kept.stream(), writes.stream())
                .mapToLong(each -> ((MessageView) each).descriptor().payloadBytes())
                .sum();
    long overshoot = messenger.engine.workers().size() * (Simulation.MAX_MESSAGE_BYTES * 5L / 4);
    ceilingBytes =
        limit.usedBytes() <= limit.limitBytes() / 5 * 2 ? limit.limitBytes() : ceilingBytes;
    ledger.require(limit.usedBytes() <= ceilingBytes + overshoot, "over the memory limit", limit);
    ledger.require(
        received <= limit.usedBytes() + everSeen.size() * ALLOWANCE,
        "holds more than it accounts for",
        received);
    ledger.stepsAtTheLimit += limit.hasWaiters() ? 1 : 0;
  }

  void checkPeers() {
    meant.forEach(
        (connection, name) ->
            ledger.require(
                connection.peer().map(Peer::name).orElse(name).equals(name),
                "the connection for " + name + " has another peer",
                connection));
  }

  int stepAll() {
    int work = executor.size();
    while (!executor.isEmpty()) {
      executor.remove().run();
    }
    work += (int) streams.stream().filter(SimulatedStream::isReady).count();
    streams.removeIf(each -> each.isReady() && each.step(true));
    work += kept.size();
    for (int i = kept.size() - 1; i >= 0; i--) {
      letGo(kept.remove(i));
    }
    replicate();
    return work
        - kept.size()
        + messenger.engine.workers().stream().mapToInt(messenger.engine::step).sum();
  }

  /** Sends one message: on a connection that it has, or on one that it makes to {@code to}. */
  void send(SimulatedNode to) {
    Connection connection;
    if (connections.isEmpty() || random.nextInt(4) == 0) {
      connection = dial(world.pick(List.copyOf(policies.keySet())), to);
    } else {
      connection = world.pick(connections);
    }
    if (!connections.isEmpty() && random.nextInt(8) == 0) {
      fanOut();
    } else if (random.nextInt(16) == 0) {
      for (int i = random.nextInt(40); i >= 0; i--) {
        sendOn(connection);
      }
    } else if (random.nextBoolean()) {
      sendOn(connection);
    } else {
      Connection chosen = connection;
      connection.execute(() -> sendOn(chosen));
    }
  }

  void misbehave() {
    Faults some = world.pick(faults);
    switch (random.nextInt(14)) {
      case 0, 1, 2 -> some.breakAll();
      case 3 -> some.breakAfter(random.nextInt(400));
      case 4 -> some.breakOneIn(random.nextBoolean() ? 0 : 5 << random.nextInt(6));
      case 5 -> some.delay(Duration.ofNanos(random.nextBoolean() ? 0 : random.nextInt(20_000_000)));
      case 6 -> some.refuse(random.nextInt(3) == 0);
      case 7 -> some.silence(random.nextInt(4) == 0);
      case 8 -> slowReader = random.nextBoolean();
      case 9 -> {
        for (Chunk chunk; (chunk = messenger.memory().send().takeChunk()) != null; ) {
          hoard.add(chunk);
        }
      }
      case 10 -> {
        releaseHoard();
        if (!streams.isEmpty()) {
          streams.remove(random.nextInt(streams.size())).abort();
        }
      }
      case 11 -> processFaults.change();
      case 12 -> moveAName();
      default -> {
        if (!connections.isEmpty() && random.nextInt(4) == 0) {
          Connection victim = world.pick(connections);
          ledger.excuse(port, victim);
          (random.nextBoolean() ? (Runnable) victim::close : (Runnable) victim::markDown).run();
        }
      }
    }
  }

  /** Gives one of the limits another value, which may be higher or lower. */
  void reconfigure() {
    ledger.reconfigurations++;
    String type = random.nextBoolean() ? "" : ".client";
    switch (random.nextInt(7)) {
      case 0 -> messenger.reconfigure(Map.of("window" + type, (256 * 1024) << random.nextInt(4)));
      case 1 ->
          messenger.reconfigure(Map.of("queueLimit" + type, (128 * 1024) << random.nextInt(4)));
      case 2 ->
          messenger.reconfigure(
              Map.of(
                  "throttleBytes" + type,
                      world.hasThrottles && random.nextBoolean()
                          ? random.nextInt(1, 50_000)
                          : "none",
                  "throttleMessages" + type,
                      world.hasThrottles && random.nextBoolean() ? random.nextInt(1, 20) : "none"));
      case 3 ->
          messenger.reconfigure(
              Map.of(
                  "silenceTimeout",
                  random.nextInt(2000, 20_000) + " ms",
                  "maxHandshakes",
                  random.nextInt(16, 100)));
      case 4 ->
          messenger.reconfigure(
              Map.of("concurrentHandlers", concurrent ? random.nextInt(1, 6) : "none"));
      default -> {
        long bytes = (Simulation.MAX_MESSAGE_BYTES * 4L) << random.nextInt(3);
        ceilingBytes = Math.max(ceilingBytes, bytes);
        Internals.setMemoryLimit(messenger, bytes);
      }
    }
  }

  void heal() {
    faults.forEach(
        each ->
            each.breakOneIn(0).breakAfter(-1).delay(Duration.ZERO).refuse(false).silence(false));
    slowReader = false;
    processFaults.heal();
    releaseHoard();
  }

  /** Its links are cut first, so that no peer hears a farewell. */
  void crash() {

    ledger.excusePort(port);
    processFaults.heal();
    faults.forEach(each -> each.refuse(true).breakAll());
    stepAll();
    messenger.markDownAll();
    close();
    for (int i = 0; !hasStopped(); i++) {
      assertThat(i).as(() -> "passes to stop a crashed messenger" + describe()).isLessThan(10_000);
      faults.forEach(Faults::breakAll);
      stepAll();
    }
  }

  void close() {
    messenger.engine.beginClose();
  }

  void drain() {
    draining = true;
    ledger.drains++;
    ledger.excusePort(port);
    messenger.engine.beginDrain(random.nextLong(2_000_000_000L));
  }

  boolean isClosing() {
    return messenger.engine.context().workers().isClosing();
  }

  String describe() {
    StringBuilder out =
        new StringBuilder(
            "\nnode" + port + ": " + messenger.engine.memory().limit() + streams + regions + "\n");
    messenger
        .engine
        .workers()
        .forEach(each -> out.append(Dump.describe(messenger.engine, each.context().index())));
    return out.toString();
  }

  boolean hasStopped() {
    return executor.isEmpty()
        && streams.isEmpty()
        && messenger.engine.workers().stream().allMatch(each -> each.worker().hasEnded());
  }

  void checkNothingLeaked() {
    stepAll();
    releaseHoard();
    ledger.bytesOneSided += messenger.counters().get(Counter.BYTES_ONE_SIDED);
    messenger.engine.free();
    assertThat(messenger.memory().chunksInUse()).as("chunks in use").isZero();
    assertThat(messenger.engine.memory().pool().inUse()).as("blocks in use").isZero();

    assertThat(messenger.engine.memory().limit().usedBytes()).as("memory in use").isZero();
    assertThat(messenger.engine.memory().pool().mappedBytes())
        .as("memory that was not freed")
        .isZero();

    assertThat(unreleased).as("buffers not released exactly once").isZero();
    assertThat(connections).as("connections that never closed").isEmpty();
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    Ledger.Entry entry =
        ledger.onDelivered(message, port, world.nowNanos, !(concurrent && message.isRequest()));
    if (processFaults.strikesCallback()) {
      entry.mayExpire |= message.isRequest();
      throw new ProcessFaults.Injected();
    }
    if (message.isStream()) {
      streams.add(new SimulatedStream(world, entry, message.stream(), false));
      return;
    }
    if (entry.replicated && Internals.statusOf(connection).target() == null) {
      writes.add(message.retain());
      uncopied.add(writes.getLast());
      return;
    }
    // Large replies fill their queue, so that later requests have to wait.
    boolean answered =
        message.isRequest() && random.nextBoolean() && tryToReply(message, world.replySize());
    if (!answered && (slowReader || message.isRequest() || random.nextInt(10) == 0)) {
      kept.add(message.retain());
    }
  }

  @Override
  public void onAccepted(Connection connection) {
    meant.putIfAbsent(connection, connection.peer().orElseThrow().name());
    connections.add(connection);
    processFaults.mayFailCallback();
  }

  /** No fault damages a byte, so damage means that memory was reused while a link still read it. */
  @Override
  public void onInterrupted(Connection connection, IOException cause) {
    ledger.require(
        !(cause.getCause() instanceof CorruptFrameException), "a frame was damaged", cause);
  }

  @Override
  public void onResumed(Connection connection) {
    ledger.resumes++;
    processFaults.mayFailCallback();
  }

  @Override
  public void onReset(Connection connection, IOException cause) {
    if (cause.getCause() instanceof ProcessFaults.Injected
        || cause.getMessage().contains("others wait for its part of memoryLimit")) {
      ledger.excuse(port, connection);
      return;
    }
    boolean peerIsGone = cause.getMessage().startsWith("Gave up"); // The ledger knows if it may be.
    ledger.require(
        peerIsGone || !Internals.lifecycleOf(connection).isLossless(),
        "a lossless session was reset",
        cause);
    ledger.require(
        !(cause.getCause() instanceof ProtocolException), "the protocol was broken", cause);
  }

  @Override
  public void onUndelivered(Connection connection, Message message, Fate fate) {
    ledger.onFate(ledger.checkBytes(message), fate, world.nowNanos);
    processFaults.mayFailCallback();
  }

  @Override
  public void onClosed(Connection connection) {
    connections.removeIf(each -> each == connection);
    meant.remove(connection);
    ledger.aliases += Internals.statusOf(connection).original() == null ? 0 : 1;
    processFaults.mayFailCallback();
  }

  private void onEngineFailure(Throwable thrown) {
    ledger.engineFailures++;
    if (!(thrown instanceof ProcessFaults.Injected)) {
      ledger.unexpected(thrown);
    }
  }

  /**
   * Nobody could tell a stale answer from a true one before the first link, so a name moves only
   * when all that dial it have had their peer.
   */
  private void moveAName() {
    int node = random.nextInt(world.nodeCount()) + 1;
    if (connections.stream()
        .allMatch(
            each ->
                each.peer().isPresent() || !each.address().equals(SimulatedNames.nameOf(node)))) {
      names.mislead(node, random.nextInt(world.nodeCount()) + 1);
    }
  }

  /** A node has two ports and a name, so that peers spell each other in more than one way. */
  private Connection dial(String kind, SimulatedNode to) {
    Address address =
        random.nextBoolean() && !names.isStale(to.port)
            ? SimulatedNames.nameOf(to.port)
            : to.messenger.addresses().get(random.nextInt(2));
    Connection connection = dialled.get(kind + address);
    if (connection == null || !connection.isOpen()) {
      connection = messenger.connect(address, policies.get(kind));
      dialled.put(kind + address, connection);
      String earlier = meant.put(connection, "node" + to.port);
      ledger.require(
          earlier == null || earlier.equals("node" + to.port),
          "two peers have the same connection",
          connection);
      connections.add(connection);
    }
    return connection;
  }

  /** Sends a copy of each write that it holds to the next node, which holds writes of its own. */
  private void replicate() {
    for (RetainedMessage write : List.copyOf(uncopied)) {
      Ledger.Entry copy =
          isClosing()
              ? null
              : ledger.draft(
                  write.data().length(), port, dial("peer", world.after(this)), write.priority());
      if (copy == null) {
        finish(write);
      } else if (request(copy.connection, envelopeOf(copy).onBehalfOf(write), copy)
          == SendResult.ACCEPTED) {
        copy.isCopy = true;
        ledger.accept(copy);
        ledger.replications++;
        var _ = copy.reply.whenComplete((_, _) -> finish(write));
      } else {
        return;
      }
      uncopied.remove(write);
    }
  }

  private void finish(RetainedMessage write) {
    writes.remove(write);
    kept.add(write);
  }

  private boolean tryToReply(Message request, int size) {
    try {
      return request.reply(new Envelope(request.type()).data(new byte[size]))
          != SendResult.BACK_PRESSURED;
    } catch (ProcessFaults.Injected e) {
      return false;
    }
  }

  static Envelope envelopeOf(Ledger.Entry entry) {
    return new Envelope(entry.id)
        .priority(entry.priority)
        .front(new byte[entry.id % 3 * 20])
        .data(Ledger.data(entry));
  }

  /** One buffer goes to several connections, and is scribbled on as soon as the last lets it go. */
  private void fanOut() {
    List<Connection> recipients =
        Stream.generate(() -> world.pick(connections))
            .limit(random.nextInt(1, 6))
            .collect(
                Collectors.toMap(
                    each -> Ledger.ends(port, each),
                    each -> each,
                    (one, _) -> one,
                    LinkedHashMap::new))
            .values()
            .stream()
            .toList();
    List<Ledger.Entry> entries =
        ledger.draftCopies(world.messageSize(), port, recipients, world.pick(PRIORITIES));
    Ledger.Entry first = entries.getFirst();
    Envelope envelope = envelopeOf(first);
    MemorySegment memory =
        MemorySegment.ofBuffer(
            ByteBuffer.allocateDirect(first.size + 1)
                .put(0, Ledger.data(first), first.id % 4099, first.size));
    unreleased++;
    try (RegisteredMemory registered = messenger.register(memory);
        DataBuffer buffer =
            registered.slice(
                0,
                first.size,
                () -> {
                  memory.fill((byte) 0);
                  unreleased--;
                })) {
      List<SendResult> results =
          messenger.fanOut(
              recipients,
              random.nextBoolean() ? envelope : inRanges(envelope, buffer),
              (recipient, fate) ->
                  ledger.onFate(entries.get(recipients.indexOf(recipient)), fate, world.nowNanos));
      for (int i = 0; i < results.size(); i++) {
        if (results.get(i) == SendResult.ACCEPTED) {
          ledger.accept(entries.get(i));
        }
      }
    } catch (ProcessFaults.Injected e) {
      // The send threw, so no recipient has it.
    }
  }

  /** Shares a buffer as one range or as many, of which some may be copied. */
  private Envelope inRanges(Envelope envelope, DataBuffer buffer) {
    int most = 1 + (buffer.length() >> random.nextInt(8));
    envelope.share(buffer, 0, Math.min(most, buffer.length()));
    for (int at = most, length; at < buffer.length(); at += length) {
      length = Math.min(buffer.length() - at, 1 + random.nextInt(most));
      if (random.nextInt(4) == 0) {
        envelope.append(buffer.asByteBuffer().slice(at, length));
      } else {
        envelope.append(buffer, at, length);
      }
    }
    return envelope;
  }

  private void sendOn(Connection connection) {
    Ledger.Entry entry =
        ledger.draft(world.messageSize(), port, connection, world.pick(PRIORITIES));
    Envelope envelope = envelopeOf(entry);
    if (random.nextInt(8) == 0) {
      entry.mayExpire = true;
      envelope.deadline(Duration.ofNanos(random.nextInt(30_000_000)));
    }
    Receipt receipt =
        fate -> {
          ledger.onFate(entry, fate, world.nowNanos);
          processFaults.mayFailCallback();
        };
    int how = random.nextInt(7);
    entry.hasReceipt = how < 2;
    if ((how == 2 || how == 3) && random.nextInt(4) == 0) {
      entry.context = Map.of("id", "" + entry.id);
      entry.context.forEach(envelope::context);
    }
    if (how == 2 && random.nextInt(8) == 0) {
      entry.mayExpire = true;
      envelope.failFast();
    }
    entry.replicated =
        how == 2 && entry.size <= Simulation.MAX_MESSAGE_BYTES / 4 && random.nextBoolean();
    try {
      SendResult result =
          switch (how) {
            case 0 -> connection.send(envelope, receipt);
            case 1 -> lend(connection, envelope, entry, receipt);
            case 2 ->
                random.nextBoolean()
                    ? request(connection, envelope, entry)
                    : call(connection, envelope, entry);
            case 3 ->
                random.nextInt(3) == 0
                    ? openStream(connection, envelope, entry)
                    : call(connection, envelope, entry);
            default -> connection.send(envelope);
          };
      if (result == SendResult.ACCEPTED) {
        ledger.accept(entry);
      }
    } catch (ProcessFaults.Injected e) {
      // The send threw, so it must never arrive.
    }
  }

  /** Scribbles on the memory as soon as it is given back, to catch any later read of it. */
  private static SendResult lend(
      Connection connection, Envelope envelope, Ledger.Entry entry, Receipt receipt) {
    ByteBuffer memory = ByteBuffer.allocateDirect(entry.size).put(Ledger.data(entry)).flip();
    return connection.lend(
        envelope.data(memory),
        fate -> {
          MemorySegment.ofBuffer(memory).fill((byte) 0);
          receipt.settled(fate);
        });
  }

  private SendResult request(Connection connection, Envelope envelope, Ledger.Entry entry) {
    try {
      entry.reply =
          random.nextInt(4) == 0
              ? requestIntoBuffer(connection, envelope, entry)
              : connection.request(envelope, timeoutOf(entry));
    } catch (ProcessFaults.Injected e) {
      return SendResult.BACK_PRESSURED;
    }
    var _ =
        entry.reply.exceptionally(
            failure -> {
              FailureKind kind = FailureKind.of(failure);
              ledger.require(kind != FailureKind.OTHER, "a failure has no kind", failure);
              ledger.fastFailures +=
                  String.valueOf(failure.getMessage()).contains("which is away") ? 1 : 0;
              return null;
            });
    if (entry.reply.isDone()) {
      return SendResult.BACK_PRESSURED;
    }
    var _ =
        entry.reply.thenAccept(
            reply -> {
              try (reply) {
                ledger.require(
                    reply.type() == entry.id && entry.delivered, "the wrong reply", entry);
              }
            });
    if (random.nextInt(5) == 0) {
      entry.mayExpire = true;
      if (random.nextBoolean()) {
        entry.reply.cancel(false);
      } else {
        doomed.add(entry);
      }
    }
    return SendResult.ACCEPTED;
  }

  /** Scribbles on the reply's buffer as soon as the request ends, to catch any later write. */
  private CompletableFuture<RetainedMessage> requestIntoBuffer(
      Connection connection, Envelope envelope, Ledger.Entry entry) {
    byte[] scribble = new byte[Simulation.MAX_MESSAGE_BYTES];
    Arrays.fill(scribble, (byte) 0x5A);
    ByteBuffer memory = ByteBuffer.allocateDirect(scribble.length);
    AtomicBoolean hasEnded = new AtomicBoolean();
    Runnable check =
        () -> {
          unreleased--;
          ledger.require(
              !hasEnded.get() || memory.equals(ByteBuffer.wrap(scribble)),
              "a reply landed after its request had ended",
              entry);
        };
    unreleased++;
    try (RegisteredMemory registered = messenger.register(MemorySegment.ofBuffer(memory));
        DataBuffer buffer = registered.slice(0, scribble.length, check)) {
      CompletableFuture<RetainedMessage> reply =
          connection.request(envelope, timeoutOf(entry), buffer);
      var _ =
          reply.whenComplete(
              (_, _) -> {
                memory.put(0, scribble);
                hasEnded.set(true);
              });
      return reply;
    }
  }

  private SendResult openStream(Connection connection, Envelope envelope, Ledger.Entry entry) {
    entry.callersSizes = Stream.generate(world::messageSize).limit(random.nextInt(8)).toList();
    entry.handlersSizes = Stream.generate(world::messageSize).limit(random.nextInt(8)).toList();
    entry.reply = new CompletableFuture<>();
    MessageStream stream = connection.openStream(envelope, timeoutOf(entry));
    try {
      var _ = stream.poll();
    } catch (IOException | TimeoutException refused) {
      return SendResult.BACK_PRESSURED;
    }
    streams.add(new SimulatedStream(world, entry, stream, true));
    return SendResult.ACCEPTED;
  }

  private Duration timeoutOf(Ledger.Entry request) {
    boolean brief = random.nextInt(6) == 0;
    request.mayExpire |= brief;
    return brief ? Duration.ofNanos(random.nextLong(1L << random.nextInt(16, 32))) : NEVER;
  }

  private SendResult call(Connection connection, Envelope envelope, Ledger.Entry entry) {
    CompletableFuture<RetainedMessage> outcome = new CompletableFuture<>();
    entry.reply = outcome;
    return connection.call(
        envelope,
        timeoutOf(entry),
        new ReplyHandler() {
          @Override
          public void onReply(Connection from, Message reply) {
            ledger.require(
                outcome.complete(null) && reply.type() == entry.id && entry.delivered,
                "the wrong reply, or a second outcome",
                entry);
            processFaults.mayFailCallback();
          }

          @Override
          public void onFailure(Connection from, Exception cause) {
            ledger.require(outcome.completeExceptionally(cause), "a second outcome", entry);
            processFaults.mayFailCallback();
          }
        });
  }

  private void letGo(RetainedMessage message) {
    try (message) {
      ledger.checkBytes(message);
      if (message.isRequest() && !tryToReply(message, 0)) {
        kept.add(message.retain());
      }
    }
  }

  private void releaseHoard() {
    hoard.forEach(Chunk::close);
    hoard.clear();
  }
}
