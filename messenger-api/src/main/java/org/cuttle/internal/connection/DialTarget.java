package org.cuttle.internal.connection;

import org.cuttle.Address;
import org.jspecify.annotations.Nullable;

/**
 * Whom a connection dials.
 *
 * @param type the type that the peer must say it is, or null for any
 * @param workerHint which of the peer's workers to ask for at first
 */
public record DialTarget(Address address, @Nullable String type, int lane, int workerHint) {}
