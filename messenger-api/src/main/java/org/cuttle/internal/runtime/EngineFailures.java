package org.cuttle.internal.runtime;

import java.util.function.Consumer;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.metrics.Counter;

/** Counts and reports what the engine itself throws. Any thread may call it. */
public final class EngineFailures {
  private final Consumer<Throwable> errorHandler;
  private final Counters counters;
  private final Warnings warnings;
  private final String text;

  /** The failure may be that the heap is full, so whatever a report needs is prepared here. */
  public EngineFailures(Settings settings, Counters counters, Warnings warnings) {
    this.errorHandler = settings.errorHandler;
    this.counters = counters;
    this.warnings = warnings;
    this.text =
        "The engine of '%s' has failed, and ends the connections that it was working on"
            .formatted(settings.name);
    counters.addFromAnyThread(
        Counter.ENGINE_FAILURES, 0); // The first use of a VarHandle allocates.
  }

  /** Never throws. */
  public void report(Throwable thrown) {
    try {
      counters.addFromAnyThread(Counter.ENGINE_FAILURES, 1);
      try {
        errorHandler.accept(thrown);
      } catch (Throwable e) {
        warnings.warn(Warning.CALLBACK_THREW, "The error handler threw", e);
      }
      warnings.warn(Warning.ENGINE_FAILED, text, thrown);
    } catch (OutOfMemoryError e) {
      // Even a string constant needs heap the first time that it is used.
    }
  }
}
