/** The wire format, as docs/wire-format.md specifies it. Nothing here does I/O. */
package org.cuttle.internal.frame;
