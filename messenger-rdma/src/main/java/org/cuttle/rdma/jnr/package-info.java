/** Not API. Exported only because jnr-ffi implements these in an unnamed module. */
@NullMarked
package org.cuttle.rdma.jnr;

import org.jspecify.annotations.NullMarked;
