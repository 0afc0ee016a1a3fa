/** The two ends of a call's stream, with their flow control. */
@NullMarked
package org.cuttle.internal.stream;

import org.jspecify.annotations.NullMarked;
