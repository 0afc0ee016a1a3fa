package org.cuttle.internal.connection;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Consumer;
import org.cuttle.SendResult;
import org.cuttle.internal.call.StreamRoute;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * Sends one connection's stream messages and signals. Any thread may call it, except where a method
 * says otherwise.
 *
 * <p>Both directions of a stream travel with the replies of its priority. The application holds no
 * part of that window, so neither an unread stream nor a request that waits for a handler can hold
 * them up.
 */
final class CallOutput {
  private static final int SIGNAL_STREAM = Session.streamOf(Session.URGENT, true);

  private final Worker worker;
  private final ConnectionStatus status;
  private final Supervisor supervisor;
  private final BlockedSenders blocked;
  private final BackPressure backPressure;
  private final Outbox outbox;

  /** By priority. Each is made when a stream is first pushed back. */
  private final AtomicReferenceArray<@Nullable StreamWaiters> waiters =
      new AtomicReferenceArray<>(Session.URGENT + 1);

  CallOutput(
      Worker worker,
      ConnectionStatus status,
      Supervisor supervisor,
      BlockedSenders blocked,
      BackPressure backPressure,
      Outbox outbox) {
    this.backPressure = backPressure;
    this.worker = worker;
    this.status = status;
    this.supervisor = supervisor;
    this.blocked = blocked;
    this.outbox = outbox;
  }

  /**
   * Returns the route of a stream in one session. {@code id} is its call's number, and says which
   * end this is.
   *
   * @param finishing sends FINISH by running what it is given, unless the call has ended
   */
  StreamRoute routeOf(int epoch, int requestStream, long id, Executor finishing) {
    return new Route(epoch, Session.replyStreamOf(requestStream), id, finishing);
  }

  /** Only the worker may call it. */
  Session session() {
    return outbox.session();
  }

  /** Sends a signal in the current session. Only the worker may call it. */
  void signal(int type, long id, long value) {
    signal(status.epoch(), SIGNAL_STREAM, type, id, value);
  }

  /** Only the worker may call it. */
  void onRoom() {
    forEachWaiters(StreamWaiters::onRoom);
  }

  /** Only the worker may call it. */
  void onSessionEnded() {
    forEachWaiters(StreamWaiters::clear);
  }

  private void forEachWaiters(Consumer<StreamWaiters> action) {
    for (int priority = 0; priority < waiters.length(); priority++) {
      StreamWaiters each = waiters.get(priority);
      if (each != null) {
        action.accept(each);
      }
    }
  }

  /**
   * A signal is never pushed back. The other end could wait for ever if one were lost, so a failure
   * ends the session.
   */
  private void signal(int epoch, int stream, int type, long id, long value) {
    try {
      MessageDescriptor signal = new MessageDescriptor();
      signal.kind = Header.SIGNAL;
      signal.stream = stream;
      signal.type = type;
      signal.requestId = id;
      signal.front.set(
          ByteBuffer.allocate(Long.BYTES).order(LITTLE_ENDIAN).putLong(0, value), 0, Long.BYTES);
      var _ = outbox.offerReply(signal, epoch, true);
    } catch (Throwable e) {
      supervisor.onFailureElsewhere(e);
    }
  }

  private StreamWaiters waitersOf(int stream) {
    int priority = Session.priorityOf(stream);
    if (waiters.get(priority) == null) {
      waiters.compareAndSet(
          priority,
          null,
          new StreamWaiters(
              worker,
              supervisor,
              status.policy().queueBytes() / 2,
              () -> backPressure.isStopped(stream)));
    }
    return requireNonNull(waiters.get(priority));
  }

  private final class Route implements StreamRoute {
    private final int epoch;
    private final int stream;
    private final long id;
    private final Executor finishing;

    Route(int epoch, int stream, long id, Executor finishing) {
      this.finishing = finishing;
      this.epoch = epoch;
      this.stream = stream;
      this.id = id;
    }

    @Override
    public SendResult send(MessageDescriptor message, Runnable onRoom) {
      message.stream = stream;
      message.requestId = id;
      while (true) {
        long roomCount = blocked.roomCount();
        SendResult result = outbox.offerReply(message, epoch, false);
        if (result != SendResult.BACK_PRESSURED) {
          return result;
        }
        waitersOf(stream).add(onRoom, message.streamBytes());
        if (blocked.roomCount() == roomCount) {
          return result;
        }
      }
    }

    @Override
    public void finish() {
      finishing.execute(() -> signal(epoch, stream, CallSignal.FINISH, id, 0));
    }

    @Override
    public void grant(long limit) {
      signal(epoch, SIGNAL_STREAM, CallSignal.CREDIT, id, limit);
    }
  }
}
