/** Reference-counted memory for messages, and the budgets that bound it. */
@NullMarked
package org.cuttle.buffer;

import org.jspecify.annotations.NullMarked;
