package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.cuttle.frame.Header;
import org.cuttle.session.Parcel;

/**
 * Where one connection's requests wait while the queue for their replies is full, with the messages
 * that came behind them. They hold the window, which bounds them and pushes their sender back.
 * Owned by its worker.
 */
final class Anteroom {
  private final Outbox outbox;

  /** By stream. */
  private final Map<Integer, Queue<RetainedMessage>> waiting = new TreeMap<>();

  /** The streams in which something waits, a bit for each. */
  private int streams;

  Anteroom(Outbox outbox) {
    this.outbox = outbox;
  }

  /** Returns whether a message need not wait. If it must, the outbox will announce room. */
  boolean letsPass(Parcel message) {
    return (streams & 1 << message.stream) == 0 && canBeAnswered(message);
  }

  void add(RetainedMessage message) {
    int stream = message.parcel().stream;
    waiting.computeIfAbsent(stream, _ -> new ArrayDeque<>()).add(message);
    streams |= 1 << stream;
  }

  boolean isEmpty() {
    return streams == 0;
  }

  /** Passes on those that need wait no longer, or with {@code force} all. */
  void release(boolean force, Consumer<RetainedMessage> next) {
    for (int set = streams; set != 0; set &= set - 1) {
      int stream = Integer.numberOfTrailingZeros(set);
      Queue<RetainedMessage> queue = requireNonNull(waiting.get(stream));
      while (!queue.isEmpty() && (force || canBeAnswered(queue.element().parcel()))) {
        next.accept(queue.remove());
      }
      streams &= queue.isEmpty() ? ~(1 << stream) : -1;
    }
  }

  private boolean canBeAnswered(Parcel message) {
    return message.kind != Header.REQUEST
        || !outbox.isFull(Priority.ofStream(message.stream).stream(true));
  }
}
