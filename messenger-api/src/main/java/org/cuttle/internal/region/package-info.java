/**
 * Published regions, and the batches of gets and puts that move bytes from and to them.
 *
 * <p>At the end that owns a region, {@link org.cuttle.internal.region.RegionServer} serves a
 * connection's requests and gives out <i>keys</i>. A key lets the peer's transport reach the region
 * directly, with no work by the owner's worker. At the other end, a submitted batch is a {@link
 * org.cuttle.internal.region.Transfer}, which is cut into slices. Each {@link
 * org.cuttle.internal.region.Lane} moves its slices with a key if it has one, and otherwise in
 * requests.
 */
@NullMarked
package org.cuttle.internal.region;

import org.jspecify.annotations.NullMarked;
