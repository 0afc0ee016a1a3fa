package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.stream.Throttles;
import org.jspecify.annotations.Nullable;

/**
 * The messages of one circuit that await dispatch, and the count of the concurrent handlers that
 * they have started. Each combination of priority and call depth has its own circuit, and so its
 * own queue, so that a message which must wait does not hold up those of other priorities or
 * depths. The {@link Inbox}'s lock guards it.
 */
final class InboxQueue {
  final int circuit;
  final MessageQueue messages;
  @Nullable Throttles throttles;

  /** A message skips the throttles if fewer than this many messages were ever added before it. */
  long exemptUntil;

  /** The concurrent handlers that are running. */
  int handlers;

  private final Allocator pool;
  private @Nullable Checkout checkout;

  InboxQueue(int circuit, MessageQueue messages, @Nullable Throttles throttles, Allocator pool) {
    this.circuit = circuit;
    this.messages = messages;
    this.throttles = throttles;
    this.pool = pool;
  }

  int depth() {
    return Circuits.depthOf(circuit);
  }

  boolean isExempt() {
    return messages.removed() < exemptUntil;
  }

  boolean isThrottled() {
    return throttles != null && throttles.isWaiting();
  }

  /** Returns whether its oldest message is being dispatched from where it lies. */
  boolean isCheckedOut() {
    return checkout != null && checkout.isOpen;
  }

  /**
   * Removes the oldest message, which must be packed, and returns the task that dispatches it. Call
   * {@link #checkIn} after that task has run.
   */
  Runnable checkOut(@Nullable Throttles passed) {
    checkout = checkout == null ? new Checkout() : checkout;
    return checkout.begin(passed);
  }

  void checkIn() {
    if (checkout != null && checkout.isOpen) {
      checkout.isOpen = false;
      messages.checkIn();
    }
  }

  /**
   * The task that dispatches a packed message in place, from the block that the {@link
   * MessageQueue} has packed it into. The object is reused, so that dispatching makes no garbage.
   */
  private final class Checkout implements Runnable {
    private final CallbackMessage.Cursor cursor = new CallbackMessage.Cursor(null, pool);
    private final MessageDescriptor descriptor = new MessageDescriptor();
    private boolean isOpen;
    private @Nullable CallbackMessage view;

    private @Nullable Throttles passed;

    Checkout begin(@Nullable Throttles passed) {
      this.view = messages.checkOut(cursor, descriptor);
      this.passed = passed;
      isOpen = true;
      return this;
    }

    @Override
    public void run() {
      try {
        requireNonNull(view).dispatchIfWanted(true);
      } finally {
        cursor.close(passed);
      }
    }
  }
}
