/** A transport with no sockets, for tests. */
@NullMarked
package org.cuttle.transport.memory;

import org.jspecify.annotations.NullMarked;
