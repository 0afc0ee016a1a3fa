/** The state machine of a connection, and the tables in which a messenger finds its connections. */
@NullMarked
package org.cuttle.internal.lifecycle;

import org.jspecify.annotations.NullMarked;
