package org.cuttle;

/**
 * Learns how one request ended. Exactly one method is called, once, on the connection's worker, so
 * it must not block. One handler may serve any number of requests.
 */
public interface ReplyHandler {
  /** The reply is valid for this call, unless it is retained. */
  void onReply(Connection connection, Message reply);

  /**
   * The cause is a {@link java.util.concurrent.TimeoutException}, a {@link RequestFailedException},
   * or an {@link java.io.IOException} that says why the request was dropped or its session ended.
   */
  void onFailure(Connection connection, Exception cause);
}
