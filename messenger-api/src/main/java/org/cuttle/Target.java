package org.cuttle;

import org.jspecify.annotations.Nullable;

/**
 * Whom a connection dials.
 *
 * @param type the type that the peer must say it is, or null for any
 */
record Target(Address address, @Nullable String type) {}
