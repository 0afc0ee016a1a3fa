/** Gets of scattered blocks from a published region, beside the other ways to move them. */
@NullMarked
package org.cuttle.bench.regions;

import org.jspecify.annotations.NullMarked;
