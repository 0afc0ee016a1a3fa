/** A connection as the application sees it, and the path of its messages to and from the link. */
@NullMarked
package org.cuttle.internal.connection;

import org.jspecify.annotations.NullMarked;
