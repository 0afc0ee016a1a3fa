package org.cuttle.internal.connection;

import java.util.List;
import java.util.function.Supplier;
import org.cuttle.internal.budget.Budget;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveListener;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.Warning;
import org.jspecify.annotations.Nullable;

/**
 * Passes one connection's incoming messages on: an answer, a signal or a stream's message to its
 * call, and any other to the dispatcher. What cannot be dispatched at once goes through the {@link
 * Inbox}. Only its worker calls it.
 */
final class Delivery implements ReceiveListener {
  private final ConnectionStatus status;
  private final Counters counters;
  private final Supervisor supervisor;
  private final Calls calls;
  private final Replies replies;
  private final Upcalls upcalls;
  private final Inbox inbox;
  private final Placements placements;
  private final ReceiveContext context;

  private final Supplier<BorrowedMessage> borrowed;
  private final boolean hasExecutor;

  private @Nullable Throttles throttles;
  private volatile boolean warnedOfWindow;

  /**
   * Whether any message has outlived its arrival. Until then none can have overdrawn the memory.
   */
  private boolean hasKept;

  Delivery(
      ReceiveContext context,
      ConnectionStatus status,
      Supervisor supervisor,
      Requests requests,
      Replies replies,
      Upcalls upcalls,
      Inbox inbox,
      Calls calls) {
    this.context = context;
    this.status = status;
    this.counters = status.counters();
    this.supervisor = supervisor;
    this.calls = calls;
    this.replies = replies;
    this.upcalls = upcalls;
    this.inbox = inbox;
    this.placements = new Placements(context, status, requests);
    this.borrowed = context.borrowed();
    this.hasExecutor = context.hasExecutor();
  }

  /** The peer's type is known, and with it the throttles that apply. */
  void onHandshake(String peerType) {
    List<Budget> budgets = context.throttles().apply(peerType);
    if (throttles == null && !budgets.isEmpty()) {
      throttles = new Throttles(budgets, supervisor::requestReview);
      inbox.setThrottles(throttles);
    }
  }

  @Override
  public void onMessage(MessageDescriptor message, ReceiveWindow window) {
    if (message.kind == Header.SIGNAL) {
      calls.onSignal(message);
      return;
    }
    counters.onReceived(message.payloadBytes());
    if ((message.hasContext && !calls.checkContext(message))
        || (message.kind == Header.REQUEST && !calls.admit(message))) {
      return;
    }
    Block placed = placements.moveSmall(message);
    try {
      if (message.kind == Header.STREAM) {
        calls.onStreamMessage(message, window);
      } else if (Session.carriesReplies(message.stream)) {
        calls.onAnswer(message, window);
      } else if (!hasExecutor && !(hasKept && window.isOverdrawn(0)) && inbox.letsPass(message)) {
        dispatchInPlace(borrowed.get(), message, window);
      } else {
        counters.onCopied(HeldMessage.bytesCopied(message));
        hasKept = true;
        if (message.kind == Header.REQUEST) {
          calls.onQueued(message);
        }
        inbox.add(message, window);
      }
    } finally {
      if (placed != null) {
        placed.release();
      }
    }
  }

  @Override
  public void onPartial() {
    context.onPartial().run();
  }

  @Override
  public @Nullable Block place(MessageDescriptor message, int length) {
    return placements.place(message, length);
  }

  @Override
  public void onWindowMayOpen() {
    supervisor.requestReview();
  }

  @Override
  public void onWindowHeld() {
    if (!warnedOfWindow) {
      warnedOfWindow = true;
      context
          .warnings()
          .warn(
              Warning.WINDOW_HELD,
              "Pushing back on %s: the application holds most of its window of %d KiB, in messages that are retained or waiting for the dispatcher."
                  .formatted(status, status.policy().windowBytes() / 1024));
    }
  }

  private void dispatchInPlace(
      BorrowedMessage view, MessageDescriptor message, ReceiveWindow window) {
    upcalls.dispatch(view.open(replies, message, window), view, false);
    hasKept |=
        view.close(
            throttles == null || Session.priorityOf(message.stream) == Session.URGENT
                ? null
                : throttles);
  }
}
