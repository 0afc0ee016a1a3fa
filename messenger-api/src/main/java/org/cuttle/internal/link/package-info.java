/**
 * Cuts the ordered run of bytes that a transport delivers into frames, writes frames to the
 * transport, and watches that the link is alive.
 */
@NullMarked
package org.cuttle.internal.link;

import org.jspecify.annotations.NullMarked;
