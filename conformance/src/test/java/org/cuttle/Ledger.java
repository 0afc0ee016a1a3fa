package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;

/** Every message of a simulation, and what each end has said of it. */
final class Ledger {
  static final class Entry {
    final int id;
    final int size;
    final Connection connection;
    final Priority priority;
    int from;
    boolean hasReceipt;
    boolean mayExpire;

    /** Whether its handler holds it until a replica has answered a copy. */
    boolean replicated;

    /** Whether it is such a copy, which is one deeper, and so has an order of its own. */
    boolean isCopy;

    /** If it opens a stream, the messages that each end sends. */
    List<Integer> callersSizes;

    List<Integer> handlersSizes;

    /** If it is the message that ends a batch, who has submitted that. */
    SimulatedRegions endsBatchOf;

    Map<String, String> context = Map.of();
    CompletableFuture<RetainedMessage> reply;
    boolean delivered;
    Fate fate;

    Entry(int id, int size, Connection connection, Priority priority) {
      this.id = id;
      this.size = size;
      this.connection = connection;
      this.priority = priority;
    }

    boolean isSettled() {
      return reply != null ? reply.isDone() : fate != null || (delivered && !hasReceipt);
    }

    @Override
    public String toString() {
      return "%s %d (%d B, %s, %s) from node%d to %s"
          .formatted(
              reply == null
                  ? "message"
                  : callersSizes != null ? "stream" : replicated ? "write" : "request",
              id,
              size,
              priority,
              delivered ? "delivered" : "not delivered",
              from,
              connection);
    }
  }

  /** How far a node's second port is from its first. */
  static final int SECOND_PORT = 100;

  private static final byte[] NOISE = new byte[1 << 19];

  static {
    new SplittableRandom(0).nextBytes(NOISE);
  }

  /** Pairs of nodes between which a connection was ended on purpose, and nodes that crashed. */
  private final Set<Set<Integer>> excusedPairs = new HashSet<>();

  private final Set<Integer> crashed = new HashSet<>();

  long digest;
  long delivered;
  long resumes;
  long engineFailures;
  long replications;
  long stepsAtTheLimit;
  long bytesOneSided;
  long aliases;
  long streamed;
  long safeFailures;
  long drains;
  long staleAnswers;
  long batches;
  long revocations;
  long reconfigurations;
  long fastFailures;

  private final List<Entry> entries = new ArrayList<>();

  /** The copies of a fanned-out message have the same id, and each goes to a different node. */
  private final Map<Integer, List<Entry>> byId = new HashMap<>();

  private final Map<List<Object>, Integer> lastDelivered = new HashMap<>();
  private final List<String> broken = new ArrayList<>();
  private Throwable unexpected;
  private int lastId;

  Entry draft(int size, int from, Connection connection, Priority priority) {
    Entry entry = new Entry(++lastId, size, connection, priority);
    entry.from = from;
    return entry;
  }

  List<Entry> draftCopies(int size, int from, List<Connection> recipients, Priority priority) {
    int id = ++lastId;
    List<Entry> copies =
        recipients.stream().map(each -> new Entry(id, size, each, priority)).toList();
    for (Entry copy : copies) {
      copy.from = from;
      copy.hasReceipt = true;
    }
    return copies;
  }

  void excuse(int port, Connection ended) {
    excusedPairs.add(ends(port, ended));
  }

  void excusePort(int port) {
    crashed.add(port);
  }

  static Set<Integer> ends(int port, Connection connection) {
    int other =
        connection
            .peer()
            .map(peer -> Integer.parseInt(peer.name().substring("node".length())))
            .orElseGet(() -> SimulatedNames.nodeAt(connection.address()));
    return ends(port, other);
  }

  static Set<Integer> ends(int port, int other) {
    return Set.copyOf(List.of(port, other));
  }

  /** Returns whether nothing excuses the loss of what a node has sent on a connection. */
  boolean isOwed(int port, Connection connection) {
    Set<Integer> ends = ends(port, connection);
    return Internals.lifecycleOf(connection).isLossless()
        && !excusedPairs.contains(ends)
        && Collections.disjoint(ends, crashed);
  }

  void accept(Entry entry) {
    entries.add(entry);
    byId.computeIfAbsent(entry.id, _ -> new ArrayList<>()).add(entry);
  }

  static ByteBuffer data(Entry entry) {
    return data(entry.id, entry.size);
  }

  static ByteBuffer data(int id, int size) {
    return ByteBuffer.wrap(NOISE, id % 4099, size);
  }

  void note(long... facts) {
    digest = digest * 31 + Arrays.hashCode(facts);
  }

  void require(boolean promise, String what, Object subject) {
    if (!promise) {
      broken.add(what + ": " + subject);
    }
  }

  Entry checkBytes(Message message) {
    require(byId.containsKey(message.type()), "a message that nobody sent", message.type());
    Entry entry = requireNonNull(byId.get(message.type())).getFirst();
    require(message.data().asByteBuffer().equals(data(entry)), "corrupt", entry);
    require(message.front().length() == entry.id % 3 * 20, "the wrong front", entry);
    return entry;
  }

  Entry onDelivered(Message message, int at, long nowNanos, boolean inOrder) {
    Set<Integer> ends = Set.copyOf(List.of(checkBytes(message).from, at));
    Entry entry =
        byId.get(message.type()).stream()
            .filter(each -> ends(each.from, each.connection).equals(ends))
            .findFirst()
            .orElseThrow();
    require(!entry.delivered, "delivered twice", entry);
    require(message.context().equals(entry.context), "the wrong context", entry);
    Integer previous =
        !inOrder
            ? null
            : lastDelivered.put(
                List.of(message.connection(), entry.connection, entry.priority, entry.isCopy),
                entry.id);
    require(previous == null || previous < entry.id, "out of order", entry);
    if (entry.endsBatchOf != null) {
      entry.endsBatchOf.checkLanded(entry);
    }
    entry.delivered = true;
    delivered++;
    note(entry.id, nowNanos);
    return entry;
  }

  void onFate(Entry entry, Fate fate, long nowNanos) {
    require(entry.fate == null, "given two fates", entry);
    entry.fate = fate;
    note(entry.id, fate.name().hashCode(), nowNanos);
  }

  boolean isSettled() {
    return entries.stream().allMatch(Entry::isSettled);
  }

  List<Entry> unsettled() {
    return entries.stream().filter(entry -> !entry.isSettled()).limit(5).toList();
  }

  void unexpected(Throwable thrown) {
    unexpected = unexpected == null ? thrown : unexpected;
  }

  void checkSoFar() {
    if (unexpected != null) {
      throw new AssertionError("the engine failed", unexpected);
    }
    if (!broken.isEmpty()) {
      throw new AssertionError(broken.getFirst());
    }
  }

  void check() {
    for (Entry entry : entries) {
      boolean owed = !entry.mayExpire && isOwed(entry.from, entry.connection);
      require(entry.fate != Fate.ACKNOWLEDGED || entry.delivered, "acknowledged but lost", entry);
      require(entry.fate != Fate.NEVER_SENT || !entry.delivered, "never sent but delivered", entry);
      require(entry.delivered || !owed, "lost by a lossless session", entry);
      Throwable failure =
          entry.reply == null ? null : entry.reply.handle((_, cause) -> cause).join();
      if (failure != null) {
        require(!owed, "unanswered, for " + failure, entry);
        require(
            Fate.of(failure) != Fate.NEVER_SENT || !entry.delivered,
            "reported as never sent, but dispatched",
            entry);
        safeFailures += Fate.of(failure) == Fate.NEVER_SENT ? 1 : 0;
      }
    }
    checkSoFar();
  }
}
