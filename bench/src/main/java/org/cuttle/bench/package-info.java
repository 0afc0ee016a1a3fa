/** The benchmarks. docs/reference/performance.md has their method. */
@NullMarked
package org.cuttle.bench;

import org.jspecify.annotations.NullMarked;
