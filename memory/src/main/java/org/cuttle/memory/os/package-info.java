/** Calls into the operating system, which both this module and the messenger use. Not API. */
@NullMarked
package org.cuttle.memory.os;

import org.jspecify.annotations.NullMarked;
