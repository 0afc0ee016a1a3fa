package org.cuttle;

import org.cuttle.transport.Driver;
import org.jspecify.annotations.Nullable;

/**
 * Whom a connection dials.
 *
 * @param type the type that the peer must say it is, or null for any
 * @param workerHint which of the peer's workers to ask for at first
 */
record Target(Address address, @Nullable String type, int lane, int workerHint) {
  Target(Address address, @Nullable String type) {
    this(address, type, 0, Driver.ANY_WORKER);
  }
}
