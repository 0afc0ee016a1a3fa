package org.cuttle;

import java.io.IOException;

/**
 * The application's callbacks. By default they run on the connection's worker and must not block;
 * see {@link MessengerBuilder#dispatchOn}. Either way, the calls for one connection never overlap,
 * unless requests are {@linkplain MessengerBuilder#dispatchConcurrently dispatched concurrently}. A
 * handler that waits for a reply, or for room, lets deeper requests be handled meanwhile, so that a
 * call-back gets through. An exception from a callback is logged, and the connection goes on.
 */
@FunctionalInterface
public interface Dispatcher {
  /** A message or a request arrived. It is valid for this call, unless it is retained. */
  void onMessage(Connection connection, Message message);

  /** A connection from {@link Messenger#connect} has a new session. */
  default void onConnected(Connection connection) {}

  /** A peer has dialled this messenger. This comes before its first message. */
  default void onAccepted(Connection connection) {}

  /**
   * A queue that was full, and may have pushed a send back, has drained to half its limit. Or there
   * is memory for a send that found none. Or a request was turned away at {@link
   * MessengerBuilder#maxPendingRequests}, and fewer are waiting now.
   */
  default void onWritable(Connection connection) {}

  /**
   * A lossless connection has lost its link. It keeps taking messages, and loses none unless a
   * reset of either kind follows.
   */
  default void onInterrupted(Connection connection, IOException cause) {}

  /** A lossless connection is on a new link, which may be of another transport. */
  default void onResumed(Connection connection) {}

  /**
   * The peer has begun to {@linkplain Messenger#drain drain}. It finishes the calls that it has,
   * and new requests to it fail at once.
   */
  default void onDraining(Connection connection) {}

  /**
   * A dial failed before there was a session, or the peer turned the dial down. A lossless
   * connection whose dial may yet succeed keeps dialling, and does not report further failures. A
   * persistent connection keeps dialling too, and loses its session if it had one. Any other
   * connection ends.
   */
  default void onRefused(Connection connection, IOException cause) {}

  /** A fault has ended the connection, or under a persistent {@link Policy} only its session. */
  default void onReset(Connection connection, IOException cause) {}

  /**
   * The peer no longer has the session: it restarted, or gave the session up. Every unacknowledged
   * message is reported and none is sent again. The {@link Policy} says whether the connection
   * ends.
   */
  default void onRemoteReset(Connection connection) {}

  /**
   * A message without a {@link Receipt} will never be acknowledged, because its session ended or
   * its deadline passed. It is valid for this call, and may be retained or sent again. By default
   * it is logged.
   */
  default void onUndelivered(Connection connection, Message message, Fate fate) {
    connection.messenger().logUndelivered(connection, message.type(), fate);
  }

  /** The connection has ended, for whatever reason. This is the last call for it. */
  default void onClosed(Connection connection) {}
}
