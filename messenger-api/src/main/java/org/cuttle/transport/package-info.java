/**
 * The interfaces that a transport implements. A transport moves ordered bytes between two
 * messengers, and knows nothing of frames or sessions.
 *
 * <p>Start with {@link org.cuttle.transport.TransportProvider}, which opens one {@link
 * org.cuttle.transport.Transport} for each messenger. The transport makes one {@link
 * org.cuttle.transport.Driver} for each of the messenger's workers, which are its event-loop
 * threads. A driver listens and dials, and so makes {@link org.cuttle.transport.Link}s. The
 * messenger writes to a link, and the link passes the bytes that arrive to the messenger's {@link
 * org.cuttle.transport.LinkHandler}.
 */
@NullMarked
package org.cuttle.transport;

import org.jspecify.annotations.NullMarked;
