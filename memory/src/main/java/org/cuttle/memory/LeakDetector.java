package org.cuttle.memory;

import static java.util.Objects.requireNonNull;

import java.lang.ref.Cleaner;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Reports handles that are collected without having been closed, with the place where each was
 * taken. That costs a stack trace for each handle. Any thread may call it.
 *
 * <p>It only reports. It does not reclaim a lost handle's memory, since a raw view of it may still
 * be in use.
 */
public final class LeakDetector {
  /**
   * The JDK makes this cleaner's thread. A thread that Cuttle made could keep the application's
   * class loader reachable.
   */
  private static final Cleaner CLEANER = Cleaner.create();

  private final Consumer<Throwable> report;

  /**
   * Makes a detector that calls {@code report} for each leak, on a background thread. The
   * throwable's stack trace shows where the leaked handle was taken.
   */
  public LeakDetector(Consumer<Throwable> report) {
    this.report = requireNonNull(report);
  }

  /**
   * Starts to watch a handle, and returns a task that the handle's {@code close} must run. If the
   * handle is collected before that task has run, it is reported as a leak.
   */
  public Runnable watch(Object handle) {
    AtomicReference<@Nullable Throwable> origin =
        new AtomicReference<>(
            new Throwable(
                "A " + handle.getClass().getSimpleName() + " was never closed. It was taken here"));
    Cleaner.Cleanable watch =
        CLEANER.register(
            handle,
            () -> {
              Throwable leak = origin.get();
              if (leak != null) {
                report.accept(leak);
              }
            });
    return () -> {
      origin.set(null);
      watch.clean();
    };
  }
}
