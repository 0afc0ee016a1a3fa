/** Links over reliable-connected queue pairs, with a shared receive queue and credits. */
@NullMarked
package org.cuttle.rdma;

import org.jspecify.annotations.NullMarked;
