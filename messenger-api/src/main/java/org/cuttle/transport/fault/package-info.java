/** Faults to put between a messenger and any transport, for tests. */
@NullMarked
package org.cuttle.transport.fault;

import org.jspecify.annotations.NullMarked;
