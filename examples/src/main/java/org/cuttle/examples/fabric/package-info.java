/** Checks and measures the RDMA fabric between two hosts. */
@NullMarked
package org.cuttle.examples.fabric;

import org.jspecify.annotations.NullMarked;
