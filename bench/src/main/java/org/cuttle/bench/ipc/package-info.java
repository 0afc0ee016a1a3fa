/** Compares Cuttle with Aeron and UCX between two processes on one host. */
@NullMarked
package org.cuttle.bench.ipc;

import org.jspecify.annotations.NullMarked;
