package org.cuttle;

import java.io.IOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** What other threads may know of a connection. Its worker writes it. */
final class Status {
  final AtomicLong links = new AtomicLong();
  volatile @Nullable Peer peer;
  volatile @Nullable String transport;

  private final Connection connection;
  private @Nullable IOException lastFailure;
  private boolean ended;
  private boolean merged;

  Status(Connection connection) {
    this.connection = connection;
  }

  synchronized void onLinked(Peer peer, String transport) {
    this.peer = peer;
    this.transport = transport;
    links.incrementAndGet();
    notifyAll();
  }

  synchronized void onFailure(IOException cause, boolean ended) {
    this.lastFailure = cause;
    this.ended = ended;
    notifyAll();
  }

  synchronized void onMerged() {
    merged = true;
    notifyAll();
  }

  /** Also returns if the connection becomes an alias. */
  synchronized void awaitConnected(Duration timeout) throws IOException, InterruptedException {
    Waits.until(this, Settings.nanos(timeout), () -> links.get() > 0 || ended || merged);
    if (links.get() == 0 && !merged) {
      throw lastFailure != null
          ? new IOException(lastFailure.getMessage(), lastFailure)
          : new SocketTimeoutException(
              "Cannot connect to " + connection + ": no answer in " + timeout.toMillis() + " ms");
    }
  }
}
