package org.cuttle.internal.answer;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.cuttle.internal.send.BackPressure;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.worker.Signal;
import org.cuttle.internal.worker.Timer;

/**
 * Tracks one connection's requests whose replies were pushed back (refused with {@code
 * BACK_PRESSURED}), and fails those that the application does not answer again, so that their
 * callers do not wait out their time-outs. Any thread may call it.
 *
 * <p>The application may still give such a reply again. So a request is failed only when {@code
 * onWritable} has announced room since its reply was pushed back, and a whole interval has then
 * passed in which no reply was retried.
 */
final class PushedBackReplies extends ConnectionPart {
  /**
   * Stands in place of a count of announcements, for a reply that nobody is waiting to give again.
   */
  static final long NO_RETRY = -1;

  private static final long INTERVAL_NANOS = 1_000_000_000;

  private final BackPressure backPressure;
  private final Consumer<ServedCall> giveUp;
  private final Signal arm;

  /** For each request, how often room had been announced when its reply was pushed back. */
  private final Map<ServedCall, Long> roomCounts = new LinkedHashMap<>();

  private volatile boolean empty = true;
  private boolean retried;
  private long roomCountAtLastTick;

  PushedBackReplies(
      ConnectionStatus status, BackPressure backPressure, Consumer<ServedCall> giveUp) {
    super(status);
    this.backPressure = backPressure;
    this.giveUp = giveUp;
    Timer timer = supervisor.newTimer(this::tick);
    this.arm = worker.newSignal(() -> timer.fireBy(worker.nowNanos() + INTERVAL_NANOS));
  }

  void add(ServedCall request, long roomCount) {
    synchronized (this) {
      if (roomCounts.size() < messenger.settings().maxPendingRequests
          || roomCounts.containsKey(request)) {
        retried |= roomCounts.put(request, roomCount) != null;
        empty = false;
        arm.raise();
        return;
      }
    }
    giveUp.accept(request);
  }

  void remove(ServedCall request) {
    if (!empty) {
      synchronized (this) {
        retried |= roomCounts.remove(request) != null;
      }
    }
  }

  private void tick() {
    List<ServedCall> due = new ArrayList<>();
    synchronized (this) {
      if (!status.takesReplies()) {
        roomCounts.clear();
      } else if (!retried) {
        roomCounts.forEach(
            (request, roomCount) -> {
              if (roomCount < roomCountAtLastTick) {
                due.add(request);
              }
            });
        due.forEach(roomCounts::remove);
      }
      retried = false;
      roomCountAtLastTick = backPressure.roomCount();
      empty = roomCounts.isEmpty();
      if (!empty) {
        arm.raise();
      }
    }
    due.forEach(giveUp);
  }
}
