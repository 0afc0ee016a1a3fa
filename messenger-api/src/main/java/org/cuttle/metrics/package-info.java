/**
 * What a messenger reports about itself: its {@linkplain org.cuttle.metrics.Counter counters}, its
 * {@linkplain org.cuttle.metrics.PeerMetrics measurements of peers}, and the {@linkplain
 * org.cuttle.metrics.Finding findings} of {@link org.cuttle.Doctor}.
 */
@NullMarked
package org.cuttle.metrics;

import org.jspecify.annotations.NullMarked;
