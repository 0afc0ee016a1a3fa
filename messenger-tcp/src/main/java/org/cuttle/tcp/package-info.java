/** Links over non-blocking sockets. */
@NullMarked
package org.cuttle.tcp;

import org.jspecify.annotations.NullMarked;
