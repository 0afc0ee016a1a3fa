/**
 * The wire format, as docs/reference/wire-format.md specifies it: the layouts of frames and of
 * their bodies, the reader that checks them, and the proofs that a handshake exchanges. Nothing
 * here does I/O.
 */
package org.cuttle.internal.frame;
