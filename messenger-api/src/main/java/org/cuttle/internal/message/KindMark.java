package org.cuttle.internal.message;

import org.cuttle.FailureKind;
import org.jspecify.annotations.Nullable;

/**
 * Records a failure's {@link FailureKind}, for an exception whose class does not show the kind. The
 * mark is attached to the failure as a suppressed exception, as {@link NeverSent} is. Immutable.
 */
public final class KindMark extends Exception {
  private static final long serialVersionUID = 1;

  private final FailureKind kind;

  private KindMark(FailureKind kind) {
    super("its FailureKind is " + kind, null, false, false);
    this.kind = kind;
  }

  /** Marks an exception that has no mark yet, and returns it. */
  public static <T extends Exception> T mark(T failure, FailureKind kind) {
    if (on(failure) == null) {
      failure.addSuppressed(new KindMark(kind));
    }
    return failure;
  }

  /** Marks an exception with the kind of its causes or, if they have none, with {@code kind}. */
  public static <T extends Exception> T markUnlessKnown(T failure, FailureKind kind) {
    FailureKind known = FailureKind.of(failure);
    return mark(failure, known == FailureKind.OTHER ? kind : known);
  }

  /** Returns the kind with which this very exception has been marked, if any. */
  public static @Nullable FailureKind on(Throwable failure) {
    for (Throwable each : failure.getSuppressed()) {
      if (each instanceof KindMark mark) {
        return mark.kind;
      }
    }
    return null;
  }
}
