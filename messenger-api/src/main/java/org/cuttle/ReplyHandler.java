package org.cuttle;

/**
 * Learns how a request from {@link Connection#call} ended. For each request that was accepted,
 * exactly one method is called, once. It runs on the connection's worker, so it must not block. One
 * handler may serve any number of requests.
 */
public interface ReplyHandler {
  /**
   * Called with the reply, which is valid only during this call unless you {@linkplain
   * Message#retain retain} it.
   */
  void onReply(Connection connection, Message reply);

  /**
   * Called if the request has failed. The cause is a {@link java.util.concurrent.TimeoutException},
   * a {@link RequestFailedException}, or an {@link java.io.IOException} that says why the request
   * was dropped or its session ended.
   */
  void onFailure(Connection connection, Exception cause);
}
