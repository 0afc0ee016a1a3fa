package org.cuttle;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.cuttle.Plan.Kind;
import org.cuttle.Plan.Reading;
import org.cuttle.Plan.Route;

/** The caller's end of one {@link Plan}. Its id is the type of its request and of its reply. */
final class ServiceCall {
  /** It is so long that a stall shows as a stall. */
  private static final Duration NEVER = Duration.ofDays(1);

  /** A call that was pushed back is tried again at {@code onWritable}, or else after this. */
  private static final long RETRY_NANOS = 200_000_000;

  final int id;
  final Plan plan;
  final ServiceProcess caller;
  final int depth;

  /** The key of the request's {@link Noise}. */
  final int dataKey;

  /** The handler that makes this call, or null if a client makes it for itself. */
  final ServiceHandler parent;

  /** Null until the request has been dispatched. */
  ServiceHandler handler;

  private final ServiceSimulation world;
  private final Reading reading;
  private final Connection connection;
  private CompletableFuture<RetainedMessage> future;
  private CompletableFuture<RetainedMessage> outcome;
  private RetainedMessage reply;
  private ServiceStream stream;
  private boolean sent;
  private boolean awaited;
  private boolean answered;
  private boolean cancelled;
  private boolean closesOnArrival;
  private int writablesSeen = -1;
  private long retryNanos;
  private long sentNanos;

  ServiceCall(Plan plan, Reading reading, ServiceProcess caller, ServiceHandler parent) {
    this.world = caller.world;
    this.plan = plan;
    this.reading = reading;
    this.caller = caller;
    this.parent = parent;
    this.id = world.register(this);
    this.depth = parent == null ? 0 : parent.call.depth + 1;
    this.dataKey = plan.route() == Route.FORWARD ? parent.call.dataKey : id;
    this.connection =
        plan.route() == Route.BACK ? parent.connection : caller.connectionTo(plan.target());
  }

  /** Returns whether the request has been accepted, now or before. */
  boolean trySend() {
    if (sent || (writablesSeen == caller.writables && world.nowNanos < retryNanos)) {
      return sent;
    }
    sentNanos = ++world.nowNanos; // A request's age is its start time, so no two have the same.
    sent = true;
    switch (plan.kind()) {
      case MESSAGE -> {
        if (connection.send(envelope()) != SendResult.ACCEPTED) {
          onPushedBack();
        }
      }
      case REQUEST -> request();
      case STREAM ->
          stream = new ServiceStream(this, caller, connection.openStream(envelope(), NEVER), true);
    }
    return sent;
  }

  boolean isSent() {
    return sent;
  }

  /** A plain message counts as answered once it has been dispatched. */
  boolean isAnswered() {
    return plan.kind() == Kind.MESSAGE ? handler != null : answered;
  }

  /** Returns whether its request, or the answer to that, may take memory at its target. */
  boolean isOutstanding() {
    return sent && ((!isAnswered() && !cancelled) || (handler != null && !handler.hasEnded()));
  }

  /** Returns whether it may fail through no fault of the engine's. */
  boolean mayFail() {
    return cancelled || caller.role().isDead() || world.isEnding();
  }

  /** Blocks the modelled thread {@code reader} on this call, and returns whether that is over. */
  boolean await(Object reader) {
    if (!awaited && future != null && !answered) {
      awaited = true;
      Internals.await(future, reader);
    }
    return isAnswered();
  }

  /** Takes one turn on its stream, and returns whether the turn is over. */
  boolean takeTurn(Object reader) {
    if (answered) {
      return true;
    }
    try {
      boolean over = trySend() && stream.takeTurn(reader);
      answered = over && stream.hasEnded();
      return over;
    } catch (BackPressureException e) {
      stream.close();
      stream = null;
      onPushedBack();
      return false;
    }
  }

  /** Closes the reply, now or as soon as it comes. */
  void closeReply() {
    closesOnArrival = true;
    if (reply != null) {
      caller.letGo(reply);
      reply = null;
    }
  }

  /** Does nothing if the call has been answered. */
  void cancel() {
    if (isAnswered() || cancelled) {
      return;
    }
    cancelled = true;
    world.tally.add(ServiceTally.Event.CANCELS);
    if (stream != null) {
      stream.close();
    } else if (future != null) {
      outcome.cancel(false);
    }
  }

  private void request() {
    future = connection.request(envelope(), NEVER);
    if (future.isCompletedExceptionally()
        && future.exceptionNow() instanceof BackPressureException) {
      future = null;
      onPushedBack();
      return;
    }
    outcome = reading == Reading.DERIVED_STAGES ? future.thenApply(Function.identity()) : future;
    var _ = outcome.whenComplete((got, failure) -> world.guard(() -> onOutcome(got, failure)));
  }

  private void onOutcome(RetainedMessage got, Throwable failure) {
    if (failure != null) {
      world.checks.onCallFailed(this, failure);
      return;
    }
    answered = true;
    reply = caller.hold(got);
    world.checks.onReceived(this, got, id, id + 1, plan.replyBytes());
    if (closesOnArrival) {
      closeReply();
    }
  }

  private void onPushedBack() {
    sent = false;
    writablesSeen = caller.writables;
    retryNanos = world.nowNanos + RETRY_NANOS;
    world.tally.add(ServiceTally.Event.PUSH_BACKS);
  }

  /** Within the handler's own callback, the engine must find the depth by itself. */
  private Envelope envelope() {
    if (plan.route() == Route.FORWARD) {
      return Envelope.of(parent.request).type(id).priority(plan.priority());
    }
    Envelope envelope =
        new Envelope(id).priority(plan.priority()).data(Noise.slice(dataKey, plan.requestBytes()));
    return parent == null || parent.isInCallback ? envelope : envelope.onBehalfOf(parent.request);
  }

  boolean isAwaited() {
    return awaited;
  }

  boolean isPending() {
    return !isAnswered() && !cancelled;
  }

  /** Returns its two ends and its depth. */
  String path() {
    return "%s -> %s at depth %d".formatted(caller, world.scenario.nameOf(plan.target()), depth);
  }

  /** Says where a pending call waits, in words that are the same for all that wait there. */
  String whereItWaits() {
    if (!sent) {
      return writablesSeen < 0 ? "is not sent yet" : "is pushed back at the caller";
    }
    String where = handler == null ? "is sent, and not dispatched" : handler.whereItWaits();
    return where
        + (awaited ? "; a thread blocks for it" : "")
        + (stream == null ? "" : "; the caller's end " + stream.whereItWaits());
  }

  @Override
  public String toString() {
    return "call %d, %s, %s, %s"
        .formatted(id, path(), plan, sent ? "sent at " + sentNanos / 1000 + " us" : "unsent");
  }
}
