/** The benchmarks. docs/performance.md has their method. */
@NullMarked
package org.cuttle.bench;

import org.jspecify.annotations.NullMarked;
