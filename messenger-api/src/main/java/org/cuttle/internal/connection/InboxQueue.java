package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.util.function.Supplier;
import org.cuttle.Message;
import org.cuttle.internal.call.Throttles;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Streams;
import org.jspecify.annotations.Nullable;

/**
 * The messages of one of the session's streams that await dispatch, and the handlers that they have
 * started. Each priority and depth has its own, so none waits for another's. The {@link Inbox}'s
 * lock guards it.
 */
final class InboxQueue {
  final int stream;
  final MessageQueue messages;
  final @Nullable Throttles throttles;

  /** How many messages, counted from the first ever, pass without a throttle. */
  long exemptUntil;

  /** The concurrent handlers that are running. */
  int handlers;

  private final Upcalls upcalls;
  private final Supplier<Supplier<BorrowedMessage>> newViews;
  private @Nullable Loan loan;

  InboxQueue(
      int stream,
      MessageQueue messages,
      @Nullable Throttles throttles,
      Upcalls upcalls,
      Supplier<Supplier<BorrowedMessage>> newViews) {
    this.stream = stream;
    this.messages = messages;
    this.throttles = throttles;
    this.upcalls = upcalls;
    this.newViews = newViews;
  }

  int depth() {
    return Streams.depthOf(stream);
  }

  boolean isExempt() {
    return messages.removed() < exemptUntil;
  }

  boolean isThrottled() {
    return throttles != null && throttles.isWaiting();
  }

  /** Returns whether its oldest message is being dispatched from where it lies. */
  boolean isLent() {
    return loan != null && loan.isOpen;
  }

  /**
   * Removes the oldest message, which is packed, and returns its dispatch. {@link #endLoan}
   * follows.
   */
  Runnable lend(@Nullable Throttles passed) {
    loan = loan == null ? new Loan() : loan;
    return loan.begin(passed);
  }

  void endLoan() {
    if (loan != null && loan.isOpen) {
      loan.isOpen = false;
      messages.endLoan();
    }
  }

  /**
   * The dispatch of a packed message from where it lies. It is reused, so that makes no garbage.
   */
  private final class Loan implements Runnable {
    private final Supplier<BorrowedMessage> views = newViews.get();
    private final MessageDescriptor descriptor = new MessageDescriptor();
    private boolean isOpen;
    private @Nullable BorrowedMessage view;
    private @Nullable Message handle;
    private @Nullable Throttles passed;

    Loan begin(@Nullable Throttles passed) {
      this.view = views.get();
      this.handle = messages.lend(view, descriptor);
      this.passed = passed;
      isOpen = true;
      return this;
    }

    @Override
    public void run() {
      try {
        upcalls.dispatch(requireNonNull(handle), requireNonNull(view), true);
      } finally {
        requireNonNull(view).close(passed);
      }
    }
  }
}
