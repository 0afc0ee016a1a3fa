package org.cuttle;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * Further handles on one peer's connection. The application gets one when it dials a peer under an
 * address or a name that is found only in the handshake to lead to a peer that has a connection
 * already. Any thread may call it.
 */
final class Aliases {
  private final List<Connection> all = new ArrayList<>(0);
  private boolean closed;

  /** Returns false if the connection has finished. */
  synchronized boolean add(Connection alias) {
    return !closed && all.add(alias);
  }

  synchronized void remove(Connection alias) {
    all.remove(alias);
  }

  /** Runs {@code action} for each, on that one's worker. */
  synchronized void forEach(Consumer<Connection> action) {
    for (int i = 0; i < all.size(); i++) {
      Connection alias = all.get(i);
      alias.station.worker.post(() -> action.accept(alias));
    }
  }

  /** Has each finish too. */
  synchronized void close() {
    forEach(alias -> alias.lifecycle.onOriginalFinished());
    all.clear();
    closed = true;
  }
}
