package org.cuttle.internal.worker;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;

/**
 * An action that is put off to the end of the worker's pass, so that many writes become one. Only
 * that worker may request it.
 */
public final class Flush {
  /** One worker's flushes that are due, in the order in which they were requested. */
  static final class Queue {
    private @Nullable Flush head;

    /** The last in the queue. It is stale while the queue is empty. */
    private @Nullable Flush tail;

    private int size;

    boolean isEmpty() {
      return head == null;
    }

    /**
     * Runs those that are due now, and returns how many. A flush that is requested while they run
     * waits for the next call.
     */
    int run() {
      int count = size;
      for (int left = count; left != 0; left--) {
        Flush first = requireNonNull(head);
        head = first.next;
        first.next = null;
        first.requested = false;
        size--;
        first.action.run();
      }
      return count;
    }

    private void add(Flush flush) {
      if (head == null) {
        head = flush;
      } else {
        requireNonNull(tail).next = flush;
      }
      if (tail != flush) {
        tail = flush; // It seldom changes, and storing it costs a GC barrier.
      }
      size++;
    }
  }

  private final Queue due;
  private final Runnable action;
  private @Nullable Flush next;
  private boolean requested;

  Flush(Queue due, Runnable action) {
    this.due = due;
    this.action = action;
  }

  public void request() {
    if (!requested) {
      requested = true;
      due.add(this);
    }
  }
}
