package org.cuttle.internal.telemetry;

import org.jspecify.annotations.Nullable;

/**
 * Records Flight Recorder events, if the runtime has Flight Recorder. The engine goes through this
 * class so that the event classes are never loaded on a runtime that lacks the {@code jdk.jfr}
 * module. Any thread may call it.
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
