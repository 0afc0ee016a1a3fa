/** The worker's loop, and the ways in which work reaches it. */
@NullMarked
package org.cuttle.worker;

import org.jspecify.annotations.NullMarked;
