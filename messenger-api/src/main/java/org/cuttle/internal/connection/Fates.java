package org.cuttle.internal.connection;

import java.io.IOException;
import org.cuttle.Fate;
import org.cuttle.Receipt;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.SendListener;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.metrics.Counter;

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

  private final ReceiveContext context;

  Fates(
      Counters counters,
      BackPressure backPressure,
      Outbox outbox,
      Requests requests,
      Replies replies,
      Upcalls upcalls,
      Inbox inbox,
      ReceiveContext context) {
    this.counters = counters;
    this.backPressure = backPressure;
    this.outbox = outbox;
    this.requests = requests;
    this.replies = replies;
    this.upcalls = upcalls;
    this.inbox = inbox;
    this.context = context;
  }

  @Override
  public void onAcknowledged(Object tracker) {
    if (tracker instanceof PendingRequest request) {
      requests.onUntracked(request);
    } else {
      upcalls.settle((Receipt) tracker, Fate.ACKNOWLEDGED);
    }
  }

  @Override
  public void onUndelivered(MessageDescriptor message, boolean started) {
    if (message.kind == Header.SIGNAL || outbox.passOn(message)) {
      return;
    }
    counters.add(Counter.MESSAGES_UNDELIVERED, 1);
    Fate fate = started ? Fate.UNKNOWN : Fate.NEVER_SENT;
    // An answer, or a request in a bundle, needs no report: the end of its session fails the
    // request.
    if (message.kind == Header.REQUEST && message.tracker != null) {
      requests.onUndelivered(requests.requestOf(message));
    } else if (message.tracker instanceof Receipt receipt) {
      upcalls.settle(receipt, fate);
    } else if (message.kind == Header.MESSAGE) {
      report(message, fate);
    }
  }

  @Override
  public void onDropped(MessageDescriptor message) {
    String tooLarge = outbox.objectionToSize(message);
    if (tooLarge != null && message.tracker instanceof PendingRequest request) {
      requests.fail(request, request.withFate(new IOException(tooLarge)));
    } else if (tooLarge != null) {
      context.warnings().warn(Warning.UNDELIVERED, tooLarge);
    }
    onUndelivered(message, false);
  }

  @Override
  public void onDequeued(int stream, long bytes) {
    backPressure.onDequeued(backPressure.of(stream), bytes);
  }

  @Override
  public QueueAccount accountOf(int stream, boolean wanted) {
    return backPressure.accountOf(stream, wanted);
  }

  @Override
  public boolean isWithdrawn(Object tracker) {
    return tracker instanceof PendingRequest request && request.isDone();
  }

  @Override
  public boolean tryStart(Object tracker) {
    return !(tracker instanceof PendingRequest request) || request.tryStart();
  }

  private void report(MessageDescriptor message, Fate fate) {
    if (context.hasExecutor()) {
      counters.onCopied(HeldMessage.bytesCopied(message));
      inbox.addUndelivered(message, fate);
      return;
    }
    BorrowedMessage view = context.borrowed().get();
    upcalls.undelivered(view.open(replies, message, null), fate);
    view.close();
  }
}
