package org.cuttle.internal.send;

import org.cuttle.BackPressureException;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.request.GuardedFuture;
import org.cuttle.internal.worker.Handling;

/**
 * The failed future of a request for which its queue had no room. It remembers that queue, so that
 * a {@link org.cuttle.Quorum} can wait in line there and make the request again. Any thread may
 * call it.
 */
public final class PushedBack extends GuardedFuture<RetainedMessage> {
  private final Outbox outbox;
  private final int circuit;
  private final boolean failsFast;

  public PushedBack(BackPressureException refusal, Outbox outbox, int circuit, boolean failsFast) {
    this.outbox = outbox;
    this.circuit = circuit;
    this.failsFast = failsFast;
    completeExceptionally(refusal);
  }

  /** Returns a sender for {@link #joinLine}, which runs {@code wake} when it should try again. */
  public SenderLine.Sender newSender(Runnable wake) {
    return new SenderLine.Sender(
        wake, Outbox.THREAD_TURN_NANOS, failsFast ? Outbox.FAILS_FAST : Outbox.NO_CALL);
  }

  /** Puts a sender in the queue's line. It must leave the line once it has stopped trying. */
  public void joinLine(SenderLine.Sender sender) {
    outbox.target().await(circuit, sender);
  }

  /** Returns whether the peer is still taking messages, so that room is likely to come. */
  public boolean isQueueMoving() {
    return outbox.target().isMoving(circuit);
  }

  @Override
  protected void beforeWait() {
    outbox.checkMayBlock();
    Handling.beforeWait();
  }
}
