/** Reference-counted memory for messages, and the allocator that it comes from. */
@NullMarked
package org.cuttle.buffer;

import org.jspecify.annotations.NullMarked;
