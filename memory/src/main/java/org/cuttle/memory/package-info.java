/** Off-heap pools. Start with {@link org.cuttle.memory.Cluster}. */
@NullMarked
package org.cuttle.memory;

import org.jspecify.annotations.NullMarked;
