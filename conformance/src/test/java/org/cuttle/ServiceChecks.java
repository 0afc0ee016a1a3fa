package org.cuttle;

import java.io.IOException;
import java.net.ProtocolException;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.cuttle.Scenario.Role;
import org.cuttle.ServiceTally.Event;

/** The promises of flow control, as checks on one run of a {@link ServiceSimulation}. */
final class ServiceChecks {
  /** Calls have stalled when no message has reached any process for six silence time-outs. */
  static final long STALL_NANOS = 60_000_000_000L;

  /** It leaves time for a redial, and for the eviction of a peer that has no link. */
  private static final long PROMPT_NANOS = 2_000_000_000L;

  /** What each connection may hold that the ledger does not count. */
  private static final long ALLOWANCE_BYTES = 64 * 1024;

  /**
   * Peers fill the limit with one message each when those add up to the limit divided by this. It
   * is about the headroom that one tier may take once a lone peer has taken four fifths.
   */
  private static final int CROWD_PART = 16;

  /** Of all that has been received, and when. */
  long digest;

  long lastProgressNanos;

  private final ServiceSimulation world;
  private final long limitBytes;
  private final ServiceTally tally;
  private long mostUsedBytes;
  private int largestMessageBytes;

  /** The probe's call, until it is answered or excused. */
  private ServiceRoutine probe;

  private long probeStartNanos;

  ServiceChecks(ServiceSimulation world) {
    this.world = world;
    this.limitBytes = world.limitBytes();
    this.tally = world.tally;
  }

  void onPlanned(Plan plan) {
    largestMessageBytes = Math.max(largestMessageBytes, plan.largestMessageBytes());
  }

  /** The ledger is within the limit and one message for each worker, and covers what is held. */
  void checkMemory(ServiceProcess process) {
    long used = Internals.memoryInUse(process.messenger);
    long beyond = (long) process.member.workers() * (largestMessageBytes + Plan.OVERHEAD_BYTES);
    if (used > process.ceilingBytes + beyond) {
      world.fail(
          "Over the limit: %s uses %,d B of %,d B".formatted(process, used, process.ceilingBytes));
    }
    if (process.heldBytes > used + process.connections * ALLOWANCE_BYTES) {
      world.fail(
          "Not counted: %s holds %,d B, and its ledger has %,d B"
              .formatted(process, process.heldBytes, used));
    }
    mostUsedBytes = Math.max(mostUsedBytes, used);
    if (isAtTheLimit(used)) {
      tally.add(Event.STEPS_AT_THE_LIMIT);
    }
  }

  void onProbe(ServiceRoutine call) {
    probe = call;
    probeStartNanos = world.nowNanos;
    tally.add(Event.PROBES);
    if (isPastTwoFifths(Internals.memoryInUse(world.processes.getFirst().messenger))) {
      tally.add(Event.PROBES_UNDER_PRESSURE);
    }
  }

  /** A client that holds nothing is served promptly, unless a crowd has filled the limit. */
  void checkProbe() {
    if (probe == null || probe.calls().getFirst().isAnswered()) {
      probe = null;
    } else if (world.nowNanos - probeStartNanos > PROMPT_NANOS) {
      ServiceCall late = probe.calls().getFirst();
      probe = null;
      if (oneMessageOfEachLingerer() >= limitBytes / CROWD_PART) {
        tally.add(Event.PROBES_EXCUSED);
      } else {
        world.fail("Not served promptly: " + late + ", " + late.whereItWaits());
      }
    }
  }

  /**
   * Adds up the largest message of each hoarding, slow or dead client that holds or is owed one.
   * Other clients give their memory back within milliseconds, so they are no excuse.
   */
  private long oneMessageOfEachLingerer() {
    Map<ServiceProcess, Integer> largest = new HashMap<>();
    for (ServiceCall call : world.calls) {
      if (call.caller.role().lingers() && call.isOutstanding()) {
        largest.merge(call.caller, call.plan.largestMessageBytes(), Math::max);
      }
    }
    return largest.values().stream().mapToLong(each -> each).sum();
  }

  void onDispatched(ServiceCall call, Message request) {
    if (call.handler != null) {
      world.fail("Dispatched twice: " + call);
    }
    onReceived(call, request, call.id, call.dataKey, call.plan.requestBytes());
    tally.add(Event.CALLS_DISPATCHED);
    if (call.depth == Planner.MAX_DEPTH) {
      tally.add(Event.CALLS_AT_THE_GREATEST_DEPTH);
    }
    if (call.plan.route() == Plan.Route.BACK) {
      tally.add(Event.CALL_BACKS);
    }
  }

  void onReceived(ServiceCall call, Message message, int type, int dataKey, int length) {
    if (message.type() != type || !Noise.matches(message.data(), dataKey, length)) {
      world.fail("Wrong bytes: a message of " + call);
    }
    if (length > 8 << 20) {
      tally.add(Event.MESSAGES_OVER_8_MIB);
    }
    lastProgressNanos = world.nowNanos;
    digest = (digest * 31 + call.id) * 31 + world.nowNanos;
  }

  void onCallFailed(ServiceCall call, Throwable cause) {
    if (!call.mayFail()) {
      world.fail("A call failed: " + call, cause);
    }
  }

  /** A peer that makes progress loses its link only where the scenario breaks links. */
  void onInterrupted(ServiceProcess process, Connection connection, IOException cause) {
    checkProtocol(process, cause);
    if (!mayBeEvicted(process, connection) && world.scenario.breakNanos.isEmpty()) {
      world.fail("A live peer lost its link: " + process + ", " + connection, cause);
    }
  }

  void onReset(ServiceProcess process, Connection connection, IOException cause) {
    checkProtocol(process, cause);
    if (!mayBeEvicted(process, connection)) {
      world.fail("A live peer was evicted: " + process + ", " + connection, cause);
    } else if (process.role() == Role.NODE && !world.isEnding()) {
      tally.add(Event.EVICTIONS);
      lastProgressNanos = world.nowNanos;
    }
  }

  /** Frees the messenger, which must have stopped. */
  void checkEveryByteIsBack(ServiceProcess process) {
    Internals.free(process.messenger);
    long used = Internals.memoryInUse(process.messenger);
    int blocks = Internals.blocksInUse(process.messenger);
    long chunks = process.messenger.memory().chunksInUse();
    if (used != 0 || blocks != 0 || chunks != 0 || process.heldBytes != 0) {
      world.fail(
          "A leak: %s has %,d B in its ledger, %d blocks and %d chunks, and the model holds %,d B"
              .formatted(process, used, blocks, chunks, process.heldBytes));
    }
  }

  void tallySeed() {
    if (isPastTwoFifths(mostUsedBytes)) {
      tally.add(Event.SEEDS_PAST_TWO_FIFTHS);
    }
    if (isAtTheLimit(mostUsedBytes)) {
      tally.add(Event.SEEDS_AT_THE_LIMIT);
    }
  }

  private void checkProtocol(ServiceProcess process, IOException cause) {
    if (Stream.<Throwable>iterate(cause, each -> each != null, Throwable::getCause)
        .anyMatch(ProtocolException.class::isInstance)) {
      world.fail("The protocol was broken at " + process, cause);
    }
  }

  private boolean mayBeEvicted(ServiceProcess process, Connection connection) {
    String peer = connection.peer().map(Peer::name).orElse("");
    return world.isEnding()
        || process.role().isDead()
        || world.processes.stream()
            .anyMatch(each -> each.role().isDead() && each.toString().equals(peer));
  }

  private boolean isPastTwoFifths(long usedBytes) {
    return usedBytes >= limitBytes / 5 * 2;
  }

  private boolean isAtTheLimit(long usedBytes) {
    return usedBytes >= limitBytes / 4 * 3;
  }
}
