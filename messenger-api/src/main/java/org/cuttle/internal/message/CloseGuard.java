package org.cuttle.internal.message;

import java.util.concurrent.atomic.AtomicBoolean;
import org.cuttle.memory.LeakDetector;
import org.jspecify.annotations.Nullable;

/** Checks that a handle is closed once, and used only until then. Any thread may call it. */
public final class CloseGuard {
  private final AtomicBoolean closed = new AtomicBoolean();
  private final String noun;
  private @Nullable Runnable endWatch;

  public CloseGuard(String noun) {
    this.noun = noun;
  }

  /** Has {@code leaks} report a new handle if it is collected unclosed. Returns the handle. */
  public <T> T watch(T handle, @Nullable LeakDetector leaks) {
    endWatch = leaks == null ? null : leaks.watch(handle);
    return handle;
  }

  public void checkOpen() {
    if (closed.get()) {
      throw new IllegalStateException("This " + noun + " has been closed");
    }
  }

  public void close() {
    if (closed.getAndSet(true)) {
      throw new IllegalStateException("This " + noun + " has been closed already");
    }
    if (endWatch != null) {
      endWatch.run();
    }
  }
}
