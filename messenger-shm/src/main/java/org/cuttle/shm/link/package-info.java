/**
 * Shared-memory links. Each has a ring in either direction, and a Unix socket that is used to set
 * the rings up and to wake a peer that sleeps.
 */
@NullMarked
package org.cuttle.shm.link;

import org.jspecify.annotations.NullMarked;
