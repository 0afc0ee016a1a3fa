/**
 * The C functions that are called through jnr-ffi. This package is not API. It is exported only
 * because jnr-ffi generates the implementations of these interfaces in an unnamed module.
 */
@NullMarked
package org.cuttle.rdma.jnr;

import org.jspecify.annotations.NullMarked;
