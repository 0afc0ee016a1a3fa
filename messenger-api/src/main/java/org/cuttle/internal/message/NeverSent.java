package org.cuttle.internal.message;

import java.io.IOException;
import java.net.SocketTimeoutException;
import java.util.Arrays;
import org.cuttle.FailureKind;

/**
 * Marks the failure of a request that no handler has seen, and none will see. It is attached as a
 * suppressed exception, so that the failure keeps its type and its stack trace says so. Immutable.
 */
public final class NeverSent extends Exception {
  private NeverSent() {
    super("no handler has seen the request, so it is safe to retry", null, false, false);
  }

  /** Marks an exception that belongs to one request alone, and returns it. */
  public static <T extends Exception> T mark(T failure) {
    failure.addSuppressed(new NeverSent());
    return failure;
  }

  /**
   * Returns a marked copy of the exception that ended a session. The original cannot be marked,
   * because the session's other requests fail with the same exception, and some may have been sent.
   */
  public static IOException copyOf(IOException cause) {
    IOException copy =
        cause instanceof SocketTimeoutException
            ? new SocketTimeoutException(cause.getMessage())
            : new IOException(cause.getMessage());
    copy.initCause(cause.getCause());
    return mark(KindMark.mark(copy, FailureKind.of(cause)));
  }

  public static boolean marks(Throwable failure) {
    return Arrays.stream(failure.getSuppressed()).anyMatch(NeverSent.class::isInstance);
  }
}
