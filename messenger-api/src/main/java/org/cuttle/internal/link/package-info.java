/** Turns a transport's byte stream into frames, and watches that the link is alive. */
@NullMarked
package org.cuttle.internal.link;

import org.jspecify.annotations.NullMarked;
