/** The verbs interface on the real libraries: jnr-ffi for control, FFM for post and poll. */
@NullMarked
package org.cuttle.rdma.linux;

import org.jspecify.annotations.NullMarked;
