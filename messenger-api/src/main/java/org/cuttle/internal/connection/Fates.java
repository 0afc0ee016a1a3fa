package org.cuttle.internal.connection;

import java.io.IOException;
import org.cuttle.FailureKind;
import org.cuttle.Fate;
import org.cuttle.Receipt;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.request.PendingCall;
import org.cuttle.internal.request.Requests;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.send.BackPressure;
import org.cuttle.internal.send.Outbox;
import org.cuttle.internal.session.Gated;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.QueuedBytes;
import org.cuttle.internal.session.SendListener;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.metrics.Counter;

/**
 * Tells the application what became of one connection's outgoing messages. The session reports here
 * when a message has been acknowledged, dropped or left undelivered, and this class passes the news
 * to the message's receipt, its call or the dispatcher. It also connects the session's send queues
 * to the connection's {@link BackPressure}. Only the connection's worker calls it.
 */
final class Fates extends ConnectionPart implements SendListener {
  private final Counters counters;
  private final BackPressure backPressure;
  private final Outbox outbox;
  private final Requests requests;

  private final AsyncConnection connection;

  Fates(AsyncConnection connection) {
    super(connection.status);
    this.connection = connection;
    this.counters = status.counters();
    this.outbox = connection.outbox;
    this.backPressure = outbox.backPressure;
    this.requests = connection.requests;
  }

  @Override
  public void onAcknowledged(Object tracker) {
    if (tracker instanceof PendingCall request) {
      requests.onUntracked(request);
    } else {
      settle((Receipt) tracker, Fate.ACKNOWLEDGED);
    }
  }

  @Override
  public void onUndelivered(MessageDescriptor message, boolean started) {
    if (message.kind == Header.SIGNAL || outbox.passOn(message)) {
      return;
    }
    counters.add(Counter.MESSAGES_UNDELIVERED, 1);
    Fate fate = started ? Fate.UNKNOWN : Fate.NEVER_SENT;
    // An answer needs no report. Nor does a request in a bundle, because the end of its session
    // fails its call.
    if (message.kind == Header.REQUEST && message.tracker != null) {
      requests.onUndelivered(requests.callOf(message), message.deadlineNanos);
    } else if (message.tracker instanceof Receipt receipt) {
      settle(receipt, fate);
    } else if (message.kind == Header.MESSAGE) {
      report(message, fate);
    }
  }

  @Override
  public void onDropped(MessageDescriptor message) {
    String tooLarge = outbox.objectionToSize(message);
    if (tooLarge != null && message.tracker instanceof PendingCall request) {
      requests.fail(
          request, request.withFate(KindMark.mark(new IOException(tooLarge), FailureKind.INVALID)));
    } else if (tooLarge != null) {
      messenger.warnings().warn(Warning.UNDELIVERED, tooLarge);
    }
    onUndelivered(message, false);
  }

  @Override
  public void onDequeued(int circuit, long bytes) {
    backPressure.onDequeued(backPressure.of(circuit), bytes);
  }

  @Override
  public void onPeerTook(int circuit) {
    backPressure.of(circuit).onPeerTook();
  }

  @Override
  public QueueAccount accountOf(int circuit, boolean wanted) {
    return backPressure.accountOf(circuit, wanted);
  }

  @Override
  public QueuedBytes queuedBytesOf(int circuit) {
    return backPressure.queuedBytesOf(circuit);
  }

  @Override
  public boolean isWithdrawn(Object tracker) {
    return tracker instanceof PendingCall request
        ? request.isDone()
        : tracker instanceof Gated gate && gate.isWithdrawn();
  }

  @Override
  public boolean tryStart(Object tracker) {
    return !(tracker instanceof PendingCall request) || request.tryStart();
  }

  private void settle(Receipt receipt, Fate fate) {
    try {
      receipt.settled(fate);
    } catch (Throwable e) {
      connection.logCallbackFailure(e);
    }
    Callbacks.clearInterrupt();
  }

  private void report(MessageDescriptor message, Fate fate) {
    if (messenger.executor() != null) {
      counters.onCopied(HeldMessage.bytesCopied(message));
      connection.inbox.addUndelivered(message, fate);
      return;
    }
    connection
        .cursor
        .over(connection, message, null, status.epoch())
        .open()
        .reportUndelivered(fate);
    connection.cursor.close(null);
  }
}
