/**
 * The implementation of the verbs interface on the real C libraries. Setting up and tearing down go
 * through jnr-ffi. Posting and polling go through Java's foreign function API.
 */
@NullMarked
package org.cuttle.rdma.linux;

import org.jspecify.annotations.NullMarked;
