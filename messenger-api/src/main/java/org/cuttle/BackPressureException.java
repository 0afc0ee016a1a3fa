package org.cuttle;

import java.io.IOException;

/**
 * A request was not sent, because its queue is full, there is no memory for it, or {@link
 * MessengerBuilder#maxPendingRequests} requests are waiting for replies. The peer has not seen the
 * request, so it is safe to try again after {@link Dispatcher#onWritable}. It holds no buffer, and
 * any thread may read it.
 */
public final class BackPressureException extends IOException {
  private static final long serialVersionUID = -7478891411960937783L;

  /** Makes an exception whose message says what had no room. */
  public BackPressureException(String message) {
    super(message);
  }
}
