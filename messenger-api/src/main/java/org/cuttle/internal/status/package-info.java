/**
 * What all the parts of one connection have in common: the part of the connection's state that any
 * thread may read, and the supervisor that runs its steps.
 */
@NullMarked
package org.cuttle.internal.status;

import org.jspecify.annotations.NullMarked;
