/**
 * What all the parts of one connection share: its state as any thread may know it, and its
 * supervisor.
 */
@NullMarked
package org.cuttle.internal.status;

import org.jspecify.annotations.NullMarked;
