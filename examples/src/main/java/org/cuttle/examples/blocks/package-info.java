/** A block server and its client: the pattern for a storage service. */
@NullMarked
package org.cuttle.examples.blocks;

import org.jspecify.annotations.NullMarked;
