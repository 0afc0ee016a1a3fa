package org.cuttle;

import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Sees that a handle is closed once, and used only until then. Any thread may call it. */
final class Closing {
  private final AtomicBoolean closed = new AtomicBoolean();
  private final String noun;
  private final @Nullable Runnable endWatch;

  Closing(Engine engine, Object handle, String noun) {
    this.noun = noun;
    this.endWatch = engine.leaks == null ? null : engine.leaks.watch(handle);
  }

  void checkOpen() {
    if (closed.get()) {
      throw new IllegalStateException("This " + noun + " has been closed");
    }
  }

  void close() {
    if (closed.getAndSet(true)) {
      throw new IllegalStateException("This " + noun + " has been closed already");
    }
    if (endWatch != null) {
      endWatch.run();
    }
  }
}
