/** What a messenger tells of itself: its counters, and the doctor's findings. */
@NullMarked
package org.cuttle.metrics;

import org.jspecify.annotations.NullMarked;
