/**
 * The path from a sender into a connection's session. These classes decide whether a message may be
 * queued, and wake the senders that are waiting for room.
 */
@NullMarked
package org.cuttle.internal.send;

import org.jspecify.annotations.NullMarked;
