/**
 * A connection's session, which carries its messages in order and acknowledges them. A session is
 * divided into 32 <i>circuits</i>. Each circuit is an ordered queue of messages in each direction,
 * with flow control of its own: the receiver gives <i>credit</i>, which is permission to send so
 * many more bytes.
 *
 * <p>A session can outlive the links that carry it. It has no I/O, threads or clock of its own, and
 * is driven by the worker thread that owns its connection.
 */
package org.cuttle.internal.session;
