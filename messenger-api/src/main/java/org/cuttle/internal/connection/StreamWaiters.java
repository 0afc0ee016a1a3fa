package org.cuttle.internal.connection;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;

/**
 * The streams of one priority that wait for room in their connection's send queue. They are woken
 * in turn, and no more at a time than that room would take. Any thread may add one, and the rest is
 * for the worker.
 */
final class StreamWaiters {
  /**
   * Those that were woken need not send, so if none has been pushed back after this long, the next
   * get their turn.
   */
  private static final long TURN_NANOS = 1_000_000;

  private final Worker worker;
  private final Timer timer;
  private final long roomBytes;
  private final BooleanSupplier willAnnounceRoom;

  /** For each, the size of the message that was pushed back. */
  private final LinkedHashMap<Runnable, Integer> waiting = new LinkedHashMap<>();

  StreamWaiters(
      Worker worker, Supervisor supervisor, long roomBytes, BooleanSupplier willAnnounceRoom) {
    this.willAnnounceRoom = willAnnounceRoom;
    this.worker = worker;
    this.timer = supervisor.newTimer(this::onTurnOver);
    this.roomBytes = roomBytes;
  }

  synchronized void add(Runnable wake, int bytes) {
    waiting.put(wake, bytes);
  }

  void onRoom() {
    List<Runnable> woken = new ArrayList<>();
    synchronized (this) {
      for (long bytes = 0; bytes < roomBytes && !waiting.isEmpty(); ) {
        Map.Entry<Runnable, Integer> first = waiting.pollFirstEntry();
        woken.add(first.getKey());
        bytes += first.getValue();
      }
      timer.fireAt(waiting.isEmpty() ? Timer.NEVER : worker.nowNanos() + TURN_NANOS);
    }
    woken.forEach(Runnable::run);
  }

  synchronized void clear() {
    waiting.clear();
    timer.cancel();
  }

  private void onTurnOver() {
    if (!willAnnounceRoom.getAsBoolean()) {
      onRoom();
    }
  }
}
