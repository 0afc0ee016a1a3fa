/** A messenger's metrics, for Micrometer. */
@NullMarked
package org.cuttle.micrometer;

import org.jspecify.annotations.NullMarked;
