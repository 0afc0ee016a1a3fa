/**
 * The two ends of a call's stream ({@link org.cuttle.MessageStream}), and the flow control between
 * them.
 */
@NullMarked
package org.cuttle.internal.stream;

import org.jspecify.annotations.NullMarked;
