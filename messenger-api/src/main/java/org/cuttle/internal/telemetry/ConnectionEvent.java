package org.cuttle.internal.telemetry;

import jdk.jfr.Category;
import jdk.jfr.Event;
import jdk.jfr.FlightRecorder;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;
import org.jspecify.annotations.Nullable;

/** A change in a connection's state, for Flight Recorder. */
@Name("org.cuttle.ConnectionChanged")
@Label("Connection Changed")
@Category("Cuttle")
@StackTrace(false)
final class ConnectionEvent extends Event {
  String connection = "";
  String change = "";
  @Nullable String detail;

  static void record(Object connection, String change, @Nullable String detail) {
    if (FlightRecorder.isInitialized()) {
      ConnectionEvent event = new ConnectionEvent();
      event.connection = connection.toString();
      event.change = change;
      event.detail = detail;
      event.commit();
    }
  }
}
