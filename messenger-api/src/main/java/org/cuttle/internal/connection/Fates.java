package org.cuttle.internal.connection;

import java.util.function.Supplier;
import org.cuttle.Fate;
import org.cuttle.Receipt;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.SendListener;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * Tells the application what became of one connection's outgoing messages. Only its worker calls
 * it.
 */
final class Fates implements SendListener {
  private final Counters counters;
  private final BackPressure backPressure;
  private final Outbox outbox;
  private final Requests requests;
  private final Replies replies;
  private final Upcalls upcalls;
  private final Inbox inbox;

  /** Null if callbacks run on an executor. */
  private final @Nullable Supplier<BorrowedMessage> borrowed;

  Fates(
      Counters counters,
      BackPressure backPressure,
      Outbox outbox,
      Requests requests,
      Replies replies,
      Upcalls upcalls,
      Inbox inbox,
      @Nullable Supplier<BorrowedMessage> borrowed) {
    this.counters = counters;
    this.backPressure = backPressure;
    this.outbox = outbox;
    this.requests = requests;
    this.replies = replies;
    this.upcalls = upcalls;
    this.inbox = inbox;
    this.borrowed = borrowed;
  }

  @Override
  public void onAcknowledged(Object tracker) {
    if (tracker instanceof Receipt receipt) {
      upcalls.settle(receipt, Fate.ACKNOWLEDGED);
    }
  }

  @Override
  public void onUndelivered(MessageDescriptor message, boolean started) {
    if (outbox.passOn(message)) {
      return;
    }
    counters.add(Counter.MESSAGES_UNDELIVERED, 1);
    Fate fate = started ? Fate.UNKNOWN : Fate.NEVER_SENT;
    // An answer, or a request in a bundle, needs no report: the end of its session fails the
    // request.
    if (message.tracker instanceof Receipt receipt) {
      upcalls.settle(receipt, fate);
    } else if (message.tracker instanceof PendingRequest request) {
      requests.onUndelivered(request);
    } else if (message.kind == Header.MESSAGE) {
      report(message, fate);
    }
  }

  @Override
  public void onDropped(MessageDescriptor message) {
    if (message.kind == Header.REPLY) {
      replies.onDropped(message);
    }
    onUndelivered(message, false);
  }

  @Override
  public void onDequeued(int stream, long bytes) {
    backPressure.onDequeued(stream, bytes);
  }

  @Override
  public boolean isWithdrawn(Object tracker) {
    return tracker instanceof PendingRequest request && request.isDone();
  }

  private void report(MessageDescriptor message, Fate fate) {
    if (borrowed == null) {
      counters.onCopied(HeldMessage.bytesCopied(message));
      inbox.addUndelivered(message, fate);
      return;
    }
    BorrowedMessage view = borrowed.get();
    upcalls.undelivered(view.open(replies, message, null), fate);
    HeldMessage held = view.close();
    if (held != null) {
      held.release();
    }
  }
}
