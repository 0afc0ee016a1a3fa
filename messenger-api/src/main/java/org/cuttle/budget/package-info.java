/** The limits on what a messenger holds, and the queues of those who wait for room. */
@NullMarked
package org.cuttle.budget;

import org.jspecify.annotations.NullMarked;
