/** Calls into the operating system, shared with the messenger. Not API. */
@NullMarked
package org.cuttle.memory.os;

import org.jspecify.annotations.NullMarked;
