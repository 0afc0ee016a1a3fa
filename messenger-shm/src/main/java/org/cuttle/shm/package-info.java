/** The shared-memory transport, for peers on one host. */
@NullMarked
package org.cuttle.shm;

import org.jspecify.annotations.NullMarked;
