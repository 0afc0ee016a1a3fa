/**
 * Published regions, and the batches that move bytes to and from them. At the owner, {@link
 * org.cuttle.internal.region.RegionServer} serves a connection's requests and gives out keys. At
 * the other end a {@link org.cuttle.internal.region.Transfer} is cut into slices, which each {@link
 * org.cuttle.internal.region.Lane} moves either with a key or in a request.
 */
@NullMarked
package org.cuttle.internal.region;

import org.jspecify.annotations.NullMarked;
