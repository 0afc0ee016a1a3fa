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
 * that came behind them. They hold the window, which pushes their sender back. Owned by its worker.
 */
final class Anteroom {
  /** About what a waiting message takes on the heap, besides its bytes. */
  private static final int OVERHEAD_BYTES = 256;

  private final Outbox outbox;
  private final int maxMessages;

  /** By stream. */
  private final Map<Integer, Queue<RetainedMessage>> waiting = new TreeMap<>();

  /** The streams in which something waits, a bit for each. */
  private int streams;

  Anteroom(Outbox outbox, int windowBytes) {
    this.outbox = outbox;
    this.maxMessages = windowBytes / OVERHEAD_BYTES;
  }

  /** Returns whether a message need not wait. If it must, the outbox will announce room. */
  boolean letsPass(Parcel message) {
    return (streams & 1 << message.stream) == 0 && canBeAnswered(message);
  }

  /**
   * Lets a message wait. If it has bulk memory, which the peer's replies may need, or if too many
   * wait, then its whole stream is passed on.
   */
  void add(RetainedMessage message, Consumer<RetainedMessage> next) {
    int stream = message.parcel().stream;
    Queue<RetainedMessage> queue = waiting.computeIfAbsent(stream, _ -> new ArrayDeque<>());
    queue.add(message);
    streams |= 1 << stream;
    if (message.hold().hasReservation() || queue.size() > maxMessages) {
      release(stream, true, next);
    }
  }

  boolean isEmpty() {
    return streams == 0;
  }

  /** Passes on those that need wait no longer, or with {@code force} all. */
  void release(boolean force, Consumer<RetainedMessage> next) {
    for (int set = streams; set != 0; set &= set - 1) {
      release(Integer.numberOfTrailingZeros(set), force, next);
    }
  }

  private void release(int stream, boolean force, Consumer<RetainedMessage> next) {
    Queue<RetainedMessage> queue = requireNonNull(waiting.get(stream));
    while (!queue.isEmpty() && (force || canBeAnswered(queue.element().parcel()))) {
      next.accept(queue.remove());
    }
    if (queue.isEmpty()) {
      streams &= ~(1 << stream);
    }
  }

  private boolean canBeAnswered(Parcel message) {
    return message.kind != Header.REQUEST
        || !outbox.isFull(Priority.ofStream(message.stream).stream(true));
  }
}
