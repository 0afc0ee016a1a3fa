/** The two ends of a call's stream, with their flow control, and what marks a call's fate. */
@NullMarked
package org.cuttle.internal.call;

import org.jspecify.annotations.NullMarked;
