/** The wire format, as docs/wire-format.md specifies it. Nothing here does I/O. */
@NullMarked
package org.cuttle.frame;

import org.jspecify.annotations.NullMarked;
