/**
 * A connection as the application sees it, and the path that its messages take to and from the
 * link. {@link org.cuttle.internal.connection.AsyncConnection} holds a connection's parts, {@link
 * org.cuttle.internal.connection.MessagePath} moves its messages, and {@link
 * org.cuttle.internal.connection.Inbox} keeps the received messages that cannot be dispatched at
 * once.
 */
@NullMarked
package org.cuttle.internal.connection;

import org.jspecify.annotations.NullMarked;
