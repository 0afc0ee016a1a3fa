/**
 * Links: each is a ring in either direction, and a Unix socket to set those up and to wake a peer
 * that sleeps.
 */
@NullMarked
package org.cuttle.shm.link;

import org.jspecify.annotations.NullMarked;
