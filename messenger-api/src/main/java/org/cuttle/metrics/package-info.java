/** The list of everything that a messenger counts. */
@NullMarked
package org.cuttle.metrics;

import org.jspecify.annotations.NullMarked;
