package org.cuttle;

import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import org.cuttle.internal.message.NeverSent;

/** What became of a message that was accepted, or of a request that failed. Immutable. */
public enum Fate {
  /**
   * The peer's messenger has received the message. That does not mean that the application there
   * has handled or stored it.
   */
  ACKNOWLEDGED,
  /** The peer never got the message and never will, so sending it again cannot deliver it twice. */
  NEVER_SENT,
  /**
   * The message may have left, and its session or its request ended with no word of the outcome.
   * The peer may have handled it.
   */
  UNKNOWN;

  /**
   * Returns what became of the request or stream that failed with {@code failure}, which a future
   * may have wrapped.
   *
   * @return NEVER_SENT if no handler has seen it or will, so that a retry is safe; ACKNOWLEDGED if
   *     its handler failed it; and otherwise UNKNOWN
   */
  public static Fate of(Throwable failure) {
    if (failure instanceof BackPressureException || NeverSent.marks(failure)) {
      return NEVER_SENT;
    }
    Throwable cause = failure.getCause();
    if (cause != null
        && (failure instanceof ExecutionException
            || failure instanceof CompletionException
            || failure instanceof CancellationException)) {
      return of(cause);
    }
    return failure instanceof RequestFailedException ? ACKNOWLEDGED : UNKNOWN;
  }
}
