package org.cuttle.internal.telemetry;

import org.jspecify.annotations.Nullable;

/**
 * Keeps Flight Recorder's classes from being loaded on a runtime that has none. Any thread may call
 * it.
 */
public final class FlightEvents {
  private static final boolean AVAILABLE = ModuleLayer.boot().findModule("jdk.jfr").isPresent();

  private FlightEvents() {}

  public static void onConnection(Object connection, String change, @Nullable String detail) {
    if (AVAILABLE) {
      ConnectionEvent.record(connection, change, detail);
    }
  }
}
