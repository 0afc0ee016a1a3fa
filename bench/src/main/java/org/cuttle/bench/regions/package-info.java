/**
 * Compares gets of scattered blocks from a published region with the other ways to move those
 * blocks.
 */
@NullMarked
package org.cuttle.bench.regions;

import org.jspecify.annotations.NullMarked;
