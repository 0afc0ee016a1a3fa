/**
 * Off-heap pools of fixed-size, reference-counted buffers, which can be used with or without a
 * messenger. A {@link org.cuttle.memory.Cluster} is one pool, and a {@link org.cuttle.memory.Chunk}
 * is a buffer from it.
 */
@NullMarked
package org.cuttle.memory;

import org.jspecify.annotations.NullMarked;
