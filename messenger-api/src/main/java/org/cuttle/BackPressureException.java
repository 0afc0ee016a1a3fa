package org.cuttle;

import java.io.IOException;

/**
 * A request was not sent, because its queue is full, there is no memory for it, or {@link
 * MessengerBuilder#maxPendingRequests} are waiting. Try again after {@code onWritable}. It holds no
 * buffer, and any thread may read it.
 */
public final class BackPressureException extends IOException {
  private static final long serialVersionUID = -7478891411960937783L;

  /** Makes an exception whose message says what had no room. */
  public BackPressureException(String message) {
    super(message);
  }
}
