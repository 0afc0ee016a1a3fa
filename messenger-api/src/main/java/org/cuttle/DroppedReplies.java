package org.cuttle;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.cuttle.session.Parcel;
import org.cuttle.worker.Signal;
import org.cuttle.worker.Timer;
import org.cuttle.worker.Worker;

/**
 * One connection's requests whose replies were not sent, so that their callers are told and do not
 * wait out their time-outs. Any thread may call it.
 *
 * <p>A reply that was pushed back may still be given again. Its request is failed only when room
 * has been announced since, and a whole interval has then passed in which no such reply was
 * retried.
 */
final class DroppedReplies {
  /** In place of a count of announcements, for a reply that nobody is waiting to give again. */
  static final long NO_RETRY = -1;

  private static final long INTERVAL_NANOS = 1_000_000_000;
  private static final String PUSHED_BACK = "its reply was pushed back, and was not given again";
  private static final String DROPPED =
      "its reply was dropped before it started, for its deadline or its size";

  private record Request(int epoch, int stream, long id) {}

  private final Connection connection;
  private final Timer timer;
  private final Signal arm;

  /** For each, how often room had been announced when it was pushed back. */
  private final Map<Request, Long> pushedBack = new LinkedHashMap<>();

  private volatile boolean empty = true;
  private boolean retried;
  private long roomCountAtLastTick;

  DroppedReplies(Connection connection) {
    Worker worker = connection.station.worker;
    this.connection = connection;
    this.timer = worker.newTimer(connection.guard(this::tick));
    this.arm = worker.newSignal(() -> timer.fireBy(worker.nowNanos() + INTERVAL_NANOS));
  }

  void onPushedBack(long roomCount, int epoch, int stream, long id) {
    Request request = new Request(epoch, stream, id);
    synchronized (this) {
      if (pushedBack.size() < connection.station.engine.settings.maxPendingRequests
          || pushedBack.containsKey(request)) {
        retried |= pushedBack.put(request, roomCount) != null;
        empty = false;
        arm.raise();
        return;
      }
    }
    fail(request, PUSHED_BACK);
  }

  void onAnswered(int epoch, int stream, long id) {
    if (!empty) {
      synchronized (this) {
        retried |= pushedBack.remove(new Request(epoch, stream, id)) != null;
      }
    }
  }

  /**
   * The session is dropping a reply. It is in the middle of its queue, so the failure comes later.
   */
  void failSoon(Parcel reply, int epoch) {
    Request request = new Request(epoch, reply.stream, reply.requestId);
    connection.station.worker.post(connection.guard(() -> fail(request, DROPPED)));
  }

  private void tick() {
    List<Request> due = new ArrayList<>();
    synchronized (this) {
      if (!connection.outbox.isAnswering()) {
        pushedBack.clear();
      } else if (!retried) {
        pushedBack.forEach(
            (request, roomCount) -> {
              if (roomCount < roomCountAtLastTick) {
                due.add(request);
              }
            });
        due.forEach(pushedBack::remove);
      }
      retried = false;
      roomCountAtLastTick = connection.outbox.roomCount();
      empty = pushedBack.isEmpty();
      if (!empty) {
        arm.raise();
      }
    }
    due.forEach(request -> fail(request, PUSHED_BACK));
  }

  private void fail(Request request, String reason) {
    connection.station.engine.warnings.warn(
        Warnings.Kind.REPLY_DROPPED, "Failed a request of " + connection + ": " + reason + ".");
    new Replier(connection, request.epoch(), request.stream(), 0, request.id()).fail(reason);
  }
}
