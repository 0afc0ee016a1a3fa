package org.cuttle.internal.connection;

import java.util.function.Supplier;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveListener;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.session.Streams;
import org.cuttle.internal.telemetry.Counters;
import org.jspecify.annotations.Nullable;

/**
 * Passes one connection's incoming messages on: an answer, a signal or a stream's message to its
 * call, and any other to the dispatcher. What cannot be dispatched at once goes through the {@link
 * Inbox}. Only its worker calls it.
 */
final class Delivery implements ReceiveListener {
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

  private final Offers offers;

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
    this.counters = status.counters();
    this.supervisor = supervisor;
    this.calls = calls;
    this.offers = calls.offers();
    this.replies = replies;
    this.upcalls = upcalls;
    this.inbox = inbox;
    this.placements = new Placements(context, status, requests);
    this.borrowed = context.borrowed();
    this.hasExecutor = context.hasExecutor();
  }

  /** The peer's type is known, and with it the throttles that apply. */
  void onHandshake(String peerType) {
    inbox.setThrottles(context.throttles().apply(peerType));
  }

  @Override
  public void onMessage(MessageDescriptor message, ReceiveWindow window) {
    if (offers.isEmpty()
        || message.stream == Streams.SIGNALS
        || !Streams.carriesReplies(message.stream)) {
      deliver(message, window);
      return;
    }
    offers.beforeDelivery(message);
    try {
      deliver(message, window);
    } finally {
      offers.afterDelivery(message);
    }
  }

  private void deliver(MessageDescriptor message, ReceiveWindow window) {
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
      } else if (Streams.carriesReplies(message.stream)) {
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
        message.placed = false;
        placed.release();
      }
    }
  }

  @Override
  public void onOffer(int stream, long key, int bytes) {
    offers.onOffer(stream, key, bytes);
  }

  @Override
  public @Nullable Block place(MessageDescriptor message, int length) {
    return placements.place(message, length);
  }

  @Override
  public void onWindowMayOpen() {
    supervisor.requestReview();
  }

  private void dispatchInPlace(
      BorrowedMessage view, MessageDescriptor message, ReceiveWindow window) {
    upcalls.dispatch(view.open(replies, message, window), view, false);
    hasKept |= view.close(inbox.throttlesOf(message.stream));
  }
}
