package org.cuttle;

import java.io.IOException;

/**
 * The application's callbacks, for the messages that arrive and for events on connections. By
 * default they run on the connection's worker, and must not block. With {@link
 * MessengerBuilder#dispatchOn} they run on an executor, and may block. An exception from a callback
 * is logged, and the connection goes on.
 *
 * <p>The callbacks for one connection do not overlap, with two exceptions. Requests can be
 * {@linkplain MessengerBuilder#dispatchConcurrently dispatched concurrently}. And while a handler
 * waits inside Cuttle, for a reply or for room to send, requests of a greater {@linkplain
 * Envelope#onBehalfOf depth} are handled meanwhile. Without that, a peer that calls back in order
 * to answer the handler would never be served.
 */
@FunctionalInterface
public interface Dispatcher {
  /**
   * Called for each message or request that arrives. The message is valid only during this call,
   * unless you {@linkplain Message#retain retain} it.
   */
  void onMessage(Connection connection, Message message);

  /** A connection from {@link Messenger#connect} has a new session. */
  default void onConnected(Connection connection) {}

  /** A peer has dialled this messenger. This comes before its first message. */
  default void onAccepted(Connection connection) {}

  /**
   * Called when a send that was pushed back is worth another try. That is so when a full queue has
   * drained to half its limit, when there is memory for a send that found none, or when a request
   * was turned away at {@link MessengerBuilder#maxPendingRequests} and fewer are waiting now.
   */
  default void onWritable(Connection connection) {}

  /**
   * A lossless connection has lost its link. It keeps taking messages, and loses none unless {@link
   * #onReset} or {@link #onRemoteReset} follows.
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
   * A dial failed before there was a session, or the peer turned a dial down. What follows depends
   * on the {@link Policy}. A lossless connection keeps dialling if a later dial may succeed, and
   * does not report further failures. A persistent connection keeps dialling in any case, and loses
   * its session if it had one. Any other connection ends.
   */
  default void onRefused(Connection connection, IOException cause) {}

  /**
   * A fault has ended the connection. In two cases only the session has ended, and the connection
   * dials for a new one: under a persistent {@link Policy}, and when the peer of a connection that
   * you dialled was evicted for want of memory, if the connection's policy is one that also starts
   * a new session after the peer has restarted.
   */
  default void onReset(Connection connection, IOException cause) {}

  /**
   * The peer no longer has the session: it restarted, or gave the session up. Every unacknowledged
   * message is reported to its {@link Receipt} or to {@link #onUndelivered}, and none is sent
   * again. The {@link Policy} says whether the connection ends.
   */
  default void onRemoteReset(Connection connection) {}

  /**
   * A message without a {@link Receipt} will never be acknowledged, because its session ended or
   * its deadline passed. The message is valid during this call, and you may retain it or send it
   * again. The default implementation logs a warning.
   */
  default void onUndelivered(Connection connection, Message message, Fate fate) {
    connection.messenger().logUndelivered(connection, message.type(), fate);
  }

  /** The connection has ended, for whatever reason. This is the last call for it. */
  default void onClosed(Connection connection) {}
}
