/** A ring of bytes in a file that two processes have mapped. */
@NullMarked
package org.cuttle.shm.ring;

import org.jspecify.annotations.NullMarked;
