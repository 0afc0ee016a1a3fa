/** The calls that the peer has made, and the memory for the answers in both directions. */
@NullMarked
package org.cuttle.internal.answer;

import org.jspecify.annotations.NullMarked;
