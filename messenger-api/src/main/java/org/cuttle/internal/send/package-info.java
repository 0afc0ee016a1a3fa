/** The way into a connection's session: what may be queued, and who waits for room. */
@NullMarked
package org.cuttle.internal.send;

import org.jspecify.annotations.NullMarked;
