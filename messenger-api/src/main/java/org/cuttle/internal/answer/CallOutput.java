package org.cuttle.internal.answer;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import java.util.concurrent.Executor;
import org.cuttle.SendResult;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.send.Asks;
import org.cuttle.internal.send.BackPressure;
import org.cuttle.internal.send.KeptMessage;
import org.cuttle.internal.send.Outbox;
import org.cuttle.internal.send.SendLimit;
import org.cuttle.internal.send.SenderLine;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.stream.StreamRoute;
import org.jspecify.annotations.Nullable;

/**
 * Sends everything about one connection's calls other than the requests themselves: answers, the
 * messages of streams, and signals. When there is no memory to queue an answer or a stream's
 * message, it sends the peer an ASK (see {@link Asks}). Any thread may call it, except where a
 * method says otherwise.
 */
public final class CallOutput extends ConnectionPart {
  /**
   * How long a stream that has been woken may take to use its turn, before the next waiting streams
   * are woken too. It is short, because the woken stream may have nothing to send.
   */
  private static final long STREAM_TURN_NANOS = 1_000_000;

  /**
   * An answer is dropped when its caller's deadline has passed by this much, plus a thousandth of
   * the call's time-out. The caller has then stopped listening, even if its clock is slow, and so
   * never sees a gap in a stream.
   */
  private static final long GRACE_NANOS = 1_000_000_000;

  public final Asks asks = new Asks();

  private final BackPressure backPressure;
  private final Outbox outbox;

  CallOutput(ConnectionStatus status, Outbox outbox) {
    super(status);
    this.outbox = outbox;
    this.backPressure = outbox.backPressure;
  }

  /**
   * Returns the route of a handler's stream. {@code finishing} is given the task that sends the
   * stream's FINISH, and decides whether to run it.
   */
  StreamRoute routeOf(ServedCall call, Runnable wake, Executor finishing) {
    Route route = new Route(call.requestCircuit, expiryOf(call), wake, finishing);
    route.bind(this, call.epoch, CallId.numberOf(call.requestId));
    withdrawAsk(call.epoch, CallId.numberOf(call.requestId));
    return route;
  }

  /**
   * Returns the route of a caller's stream. The route is bound to its call later, when the handler
   * is known to have accepted the stream.
   */
  public Route routeOf(int requestCircuit, Runnable wake) {
    return new Route(requestCircuit, MessageDescriptor.NO_DEADLINE, wake, Runnable::run);
  }

  /** Only the worker may call it. */
  public Session session() {
    return outbox.session();
  }

  /** Sends a signal in the current session. Only the worker may call it. */
  public void signal(int type, long id, long value) {
    signal(status.epoch(), Circuits.SIGNALS, type, id, value);
  }

  public long queuedSignalBytes() {
    return backPressure.of(Circuits.SIGNALS).queuedBytes();
  }

  /** Offers an answer. A {@code forced} one is never pushed back. */
  SendResult answer(ServedCall call, MessageDescriptor answer, boolean forced) {
    answer.circuit = call.circuit;
    answer.requestId = call.requestId;
    answer.replyDeadlineNanos = expiryOf(call);
    return offer(answer, call.epoch, CallId.numberOf(call.requestId), 0, forced);
  }

  /**
   * Returns whether a request may be dispatched, because its answer will have room. If not, the
   * connection is reviewed when it is worth asking again.
   */
  public boolean hasRoomToAnswer(MessageDescriptor request, int epoch) {
    int circuit = Circuits.repliesTo(request.circuit);
    if (epoch != status.epoch() || !status.takes(circuit)) {
      return true;
    }
    SendLimit answers = backPressure.of(circuit);
    if (!backPressure.hasQueueToAnswer(answers)
        || (request.opensStream() && !mayOpenStream(request.circuit))) {
      return false;
    }

    if (answers.memory.admitsAny()) {
      return true;
    }
    long key = CallId.numberOf(request.requestId);
    if (!asks.contains(key)) {
      ask(epoch, key, answers.memory.usualBytes(), 0);
    }
    return asks.isWanted(key) && backPressure.accountOf(circuit, true).admitsAny();
  }

  /** Returns whether answering a call takes nothing but queueing the answer. For assertions. */
  public boolean isSimple(ServedCall call) {
    return call.epoch == status.epoch() && !asks.contains(CallId.numberOf(call.requestId));
  }

  /** Takes a WANT. Only the worker may call it. */
  public void onWant(long key, long number) {
    if (number != 0) {
      asks.onWanted(key, number);
    } else {
      asks.remove(key);
    }
    backPressure.requestReview();
  }

  /** Only the worker may call it. */
  public void onSessionEnded() {
    asks.clear();
    backPressure.wakeAll();
  }

  /**
   * Returns whether the peer may open another stream. There must be memory for the stream's
   * objects. The queue of signals must have room too, because the signal that accepts a stream is
   * never pushed back.
   */
  private boolean mayOpenStream(int requestCircuit) {
    return backPressure.hasQueueToAnswer(backPressure.of(Circuits.SIGNALS))
        && backPressure.streamsOf(requestCircuit).admits(BackPressure.STREAM_BYTES);
  }

  private static long expiryOf(ServedCall call) {
    return call.deadlineNanos + GRACE_NANOS + (CallId.nanosOf(call.requestId) >> 10);
  }

  private SendResult offer(
      MessageDescriptor message, int epoch, long key, int earlierMessages, boolean forced) {
    // The message counts as wanted only if it fits the place that the peer has found for it. A
    // larger one would wait for the peer, and hold up the wanted messages that do fit.
    int bytes = Header.BYTES + Long.BYTES + message.payloadBytes();
    boolean wanted = asks.isWanted(key, forced ? 0 : bytes);
    message.wanted = wanted;
    SendResult result = outbox.offerReply(message, epoch, forced);
    message.wanted = false;
    if (result == SendResult.ACCEPTED && message.kind == Header.STREAM && !wanted) {
      withdrawAsk(epoch, key);
    } else if (result != SendResult.BACK_PRESSURED) {
      asks.remove(key);
    } else if (backPressure.of(message.circuit).memory.isWaiting()) {
      ask(epoch, key, bytes, earlierMessages);
    }
    return result;
  }

  private void ask(int epoch, long key, int bytes, int earlierMessages) {
    long number = CallSignal.askFor(Math.max(1, bytes), earlierMessages);
    if (asks.add(key, number)) {
      signal(epoch, Circuits.SIGNALS, CallSignal.ASK, key, number);
    }
  }

  /**
   * Withdraws a call's ASK, if it has one. A stream may fall silent for a long time, and the peer
   * must not keep a place for it meanwhile.
   */
  private void withdrawAsk(int epoch, long key) {
    if (asks.remove(key)) {
      signal(epoch, Circuits.SIGNALS, CallSignal.ASK, key, 0);
    }
  }

  /**
   * A signal is never pushed back. The other end could wait for ever if one were lost, so a failure
   * ends the session.
   */
  private void signal(int epoch, int circuit, int type, long id, long value) {
    try {
      MessageDescriptor signal = new MessageDescriptor();
      signal.kind = Header.SIGNAL;
      signal.circuit = circuit;
      signal.type = type;
      signal.requestId = id;
      signal.front.set(
          ByteBuffer.allocate(Long.BYTES).order(LITTLE_ENDIAN).putLong(0, value), 0, Long.BYTES);
      var _ = outbox.offerReply(signal, epoch, true);
    } catch (Throwable e) {
      supervisor.onFailureElsewhere(e);
    }
  }

  /**
   * Carries what one end of a call's stream sends. A caller may send its first message before the
   * handler has accepted the stream, when the other end would have nowhere to put it. The route
   * keeps that message until the stream is accepted.
   */
  public final class Route implements StreamRoute {

    private final int circuit;
    private final long expiryNanos;
    private final Runnable wake;
    private final Executor finishing;

    /** The output to send on. It is the original connection's if this one has become an alias. */
    private CallOutput output = CallOutput.this;

    private int epoch;
    private long key = Outbox.NO_CALL;
    private SenderLine.@Nullable Sender waiting;
    private int accepted;
    private boolean open;
    private boolean closed;
    private @Nullable KeptMessage first;

    private Route(int requestCircuit, long expiryNanos, Runnable wake, Executor finishing) {

      this.circuit = Circuits.repliesTo(requestCircuit);
      this.expiryNanos = expiryNanos;
      this.wake = wake;
      this.finishing = finishing;
    }

    /**
     * Returns why the message that it keeps cannot be sent, now that the peer's limits are known.
     */
    public synchronized @Nullable String objection() {
      return first == null ? null : output.outbox.objectionToSize(first.message);
    }

    public synchronized void bind(CallOutput output, int epoch, long key) {
      this.output = output;
      this.epoch = epoch;
      this.key = key;
    }

    @Override
    public SendResult send(MessageDescriptor message) {
      message.circuit = circuit;
      message.requestId = key;
      message.replyDeadlineNanos = expiryNanos;
      SendResult result = open ? output.offer(message, epoch, key, accepted, false) : keep(message);
      accepted += result == SendResult.ACCEPTED ? 1 : 0;
      if (result == SendResult.BACK_PRESSURED) {
        await();
      } else if (waiting != null) {
        stopWaiting();
      }
      return result;
    }

    @Override
    public void finish() {
      finishing.execute(() -> output.signal(epoch, circuit, CallSignal.FINISH, key, 0));
    }

    @Override
    public void grant(long limit) {
      output.signal(epoch, Circuits.SIGNALS, CallSignal.CREDIT, key, limit);
    }

    @Override
    public void open() {
      open = true;
      stopWaiting();
      KeptMessage kept = takeFirst();
      if (kept != null) {
        kept.message.requestId = key;
        kept.sendBy(message -> output.offer(message, epoch, key, 0, true));
      }
    }

    @Override
    public void close() {
      synchronized (this) {
        closed = true;
        output.asks.remove(key);
      }
      stopWaiting();
      KeptMessage kept = takeFirst();
      if (kept != null) {
        kept.drop();
      }
    }

    private SendResult keep(MessageDescriptor message) {
      outbox.checkSize(message);
      QueueAccount account = outbox.target().accountOf(circuit, false);
      KeptMessage kept = KeptMessage.tryToKeep(message, account, messenger.allocator());
      if (kept == null) {

        return SendResult.BACK_PRESSURED;
      }
      synchronized (this) {
        if (!closed) {
          first = kept;
          return SendResult.ACCEPTED;
        }
      }
      kept.drop();
      return SendResult.CLOSED;
    }

    private void await() {
      SenderLine.Sender sender;
      synchronized (this) {
        waiting = waiting == null ? new SenderLine.Sender(wake, STREAM_TURN_NANOS, key) : waiting;
        sender = waiting;
      }
      output.outbox.target().await(circuit, sender);
    }

    private synchronized void stopWaiting() {
      if (waiting != null) {
        waiting.leave();
        waiting = null;
      }
    }

    private synchronized @Nullable KeptMessage takeFirst() {
      KeptMessage kept = first;
      first = null;
      return kept;
    }
  }
}
