package org.cuttle.internal.send;

import java.util.List;
import java.util.function.Predicate;
import org.cuttle.internal.budget.Claimant;
import org.cuttle.internal.budget.WaitQueue;
import org.cuttle.internal.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * The senders that wait for one kind of room in one circuit's send queue: either room under the
 * queue limit, or memory. A sender is a blocked thread or a call's stream. Any thread may call it.
 *
 * <p>Senders are woken in order, and only as many at a time as the available room would take. A
 * woken sender may be unable to run, or may have nothing more to send. So it has only a short
 * <i>turn</i> in which to use the room, and after that the next senders are woken too.
 */
public final class SenderLine {
  /**
   * One waiting sender: a blocked thread, or a call's stream. A sender that is woken and must wait
   * again keeps its place in the order.
   */
  public static class Sender extends Claimant {
    private final Runnable wake;

    /** How long it has to use its turn, before the next are woken too. */
    private final long turnNanos;

    /** The key of the call that it has an answer or a stream's message for, if any. */
    final long key;

    private int bytes;
    private volatile @Nullable SenderLine line;

    /** The round in which it was woken, until it has used its turn. */
    private int round = -1;

    public Sender(Runnable wake, long turnNanos, long key) {
      this.wake = wake;
      this.turnNanos = turnNanos;
      this.key = key;
    }

    /** Leaves its line, or ends its turn. */
    public final void leave() {
      SenderLine joined = line;
      if (joined != null) {
        joined.remove(this);
      }
    }
  }

  private final Runnable requestReview;
  private final WaitQueue<Sender> waiting = new WaitQueue<>();
  private volatile boolean empty = true;

  /**
   * Counts the times that senders were woken. {@link #turns} is how many of the senders of the
   * latest round have yet to use their turns.
   */
  private int round;

  private int turns;
  private long turnsEndNanos;

  SenderLine(Runnable requestReview) {
    this.requestReview = requestReview;
  }

  boolean isEmpty() {
    return empty;
  }

  synchronized int size() {
    return waiting.size();
  }

  void add(Sender sender, int bytes) {
    if (sender.line != this) {
      sender.leave();
    }
    synchronized (this) {
      if (!waiting.contains(sender)) {
        endTurn(sender);
        sender.bytes = bytes;
        sender.line = this;
        waiting.add(sender);
        empty = false;
      }
    }
    requestReview.run();
  }

  /**
   * Wakes the first senders, unless earlier ones still have their turns. Returns when to look
   * again.
   */
  long wakeFor(long roomBytes, long nowNanos) {
    int count;
    synchronized (this) {
      if (turns > 0 && nowNanos < turnsEndNanos) {
        return turnsEndNanos;
      }
      round++;
      turns = 0;
      turnsEndNanos = nowNanos;
      count = waiting.size();
    }
    for (long left = roomBytes; left > 0 && count-- > 0; ) {
      Sender next = takeFirst(nowNanos);
      if (next == null) {
        break;
      }
      left -= Math.max(1, next.bytes);
      next.wake.run();
    }
    return empty ? Timer.NEVER : turnsEndNanos;
  }

  /** Wakes those that are {@code due}, whatever their order. */
  void wakeAll(Predicate<Sender> due) {
    List<Sender> woken;
    synchronized (this) {
      woken = waiting.find(due);
      woken.forEach(waiting::remove);
      empty = waiting.isEmpty();
    }
    woken.forEach(sender -> sender.wake.run());
  }

  private synchronized @Nullable Sender takeFirst(long nowNanos) {
    Sender first = waiting.first();
    if (first != null) {
      waiting.remove(first);
      empty = waiting.isEmpty();
      first.round = round;
      turns++;
      turnsEndNanos = Math.max(turnsEndNanos, nowNanos + first.turnNanos);
    }
    return first;
  }

  private synchronized void remove(Sender sender) {
    waiting.remove(sender);
    empty = waiting.isEmpty();
    sender.line = null;
    endTurn(sender);
  }

  private void endTurn(Sender sender) {
    if (sender.round == round && turns > 0 && --turns == 0 && !empty) {
      requestReview.run();
    }
    sender.round = -1;
  }
}
