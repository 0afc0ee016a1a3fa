/** Starts the processes of a benchmark, talks to them, and sums up their rounds. */
@NullMarked
package org.cuttle.bench.harness;

import org.jspecify.annotations.NullMarked;
