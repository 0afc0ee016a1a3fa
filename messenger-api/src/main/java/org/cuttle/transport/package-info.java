/**
 * What a transport implements. It moves ordered bytes and knows nothing of frames or sessions.
 * Start with {@link org.cuttle.transport.TransportProvider}.
 */
@NullMarked
package org.cuttle.transport;

import org.jspecify.annotations.NullMarked;
