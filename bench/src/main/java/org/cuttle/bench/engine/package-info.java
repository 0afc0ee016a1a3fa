/** Measures Cuttle's own cost, with no network under it. */
@NullMarked
package org.cuttle.bench.engine;

import org.jspecify.annotations.NullMarked;
