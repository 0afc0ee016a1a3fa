/** The one narrow interface to libibverbs and librdmacm, and the structs that cross it. */
@NullMarked
package org.cuttle.rdma.verbs;

import org.jspecify.annotations.NullMarked;
