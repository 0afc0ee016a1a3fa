package org.cuttle;

import org.cuttle.Plan.Kind;

/**
 * The handler of one {@link ServiceCall}. It starts within its callback, and goes on in later steps
 * with its request retained. If it is a blocking one, it keeps its place until it ends.
 */
final class ServiceHandler {
  private enum Phase {
    THINKING,
    CALLING,
    ANSWERING,
    ENDED
  }

  final ServiceCall call;
  final Connection connection;
  final ServiceRoutine routine;

  /** Null once it has been let go. */
  RetainedMessage request;

  boolean isInCallback;

  private final ServiceProcess process;
  private final Plan plan;
  private final ServiceStream stream;
  private final long wakeNanos;
  private Phase phase = Phase.THINKING;
  private boolean cancelled;
  private Runnable freePlace;

  ServiceHandler(ServiceCall call, ServiceProcess process, Message message) {
    this.call = call;
    this.process = process;
    this.plan = call.plan;
    this.connection = message.connection();
    this.routine = new ServiceRoutine(plan.stages(), process, this);
    this.wakeNanos = process.world.nowNanos + plan.thinkNanos();
    if (plan.heedsCancel()) {
      message.onCancel(() -> cancelled = true);
    }
    this.stream =
        message.isStream() ? new ServiceStream(call, process, message.stream(), false) : null;
    this.request = stream == null || plan.holdsPlace() ? process.hold(message.retain()) : null;
  }

  /** Does all that needs no wait, and returns whether the handler has ended. */
  boolean advance() {
    if (phase == Phase.THINKING && hasThought()) {
      phase = Phase.CALLING;
    }
    if (phase == Phase.CALLING && !cancelled && routine.advance()) {
      phase = Phase.ANSWERING;
    }
    if (cancelled || (phase == Phase.ANSWERING && answer())) {
      end();
    }
    return hasEnded();
  }

  /** The callback has returned. A handler that blocks would still be in it. */
  void onReturned(Runnable freePlace) {
    if (plan.holdsPlace() && !hasEnded()) {
      this.freePlace = freePlace;
      process.world.tally.add(ServiceTally.Event.PLACES_HELD);
    } else {
      freePlace.run();
    }
  }

  boolean hasEnded() {
    return phase == Phase.ENDED;
  }

  void end() {
    phase = Phase.ENDED;
    routine.close();
    if (stream != null) {
      stream.close();
    }
    if (request != null) {
      process.letGo(request);
      request = null;
    }
    if (freePlace != null) {
      freePlace.run();
      freePlace = null;
    }
  }

  String whereItWaits() {
    String place = freePlace == null ? "has a handler that " : "has a blocking handler that ";
    return switch (phase) {
      case THINKING -> place + (plan.thinkNanos() == Plan.HOARD ? "hoards it" : "thinks");
      case CALLING -> place + "waits for its own calls";
      case ANSWERING ->
          place + (stream == null ? "has its reply pushed back" : stream.whereItWaits());
      case ENDED -> "has been answered, and the answer has not been delivered";
    };
  }

  private boolean hasThought() {
    return plan.thinkNanos() == Plan.HOARD
        ? process.world.hoardsAreReleased()
        : process.world.hasCome(wakeNanos);
  }

  private boolean answer() {
    if (plan.kind() == Kind.MESSAGE) {
      return true;
    }
    if (stream == null) {
      Envelope reply = new Envelope(call.id).data(Noise.slice(call.id + 1, plan.replyBytes()));
      return request.reply(reply) != SendResult.BACK_PRESSURED;
    }
    try {
      boolean moves = true;
      while (moves && !stream.hasEnded()) {
        moves = stream.takeTurn(routine);
      }
      return stream.hasEnded();
    } catch (BackPressureException e) {
      throw new AssertionError("A handler's end of a stream sends no request", e);
    }
  }
}
