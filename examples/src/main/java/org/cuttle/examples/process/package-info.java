/** Starts the processes of the programs that run a cluster on one host. */
@NullMarked
package org.cuttle.examples.process;

import org.jspecify.annotations.NullMarked;
