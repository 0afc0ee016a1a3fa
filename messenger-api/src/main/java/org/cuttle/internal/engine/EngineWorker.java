package org.cuttle.internal.engine;

import org.cuttle.internal.handshake.Handshakes;
import org.cuttle.internal.lifecycle.WorkerConnections;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.worker.Worker;

/** One worker, with the connections and handshakes that it runs. Only that worker may call it. */
public record EngineWorker(
    WorkerContext context, WorkerConnections connections, Handshakes handshakes) {
  public Worker worker() {
    return context.worker();
  }

  /** Closes every connection in order. {@code onDrained} runs after the last. */
  void shutDown(Runnable onDrained) {
    connections.snapshot().forEach(each -> each.status().handle().close());
    context.shutdown().begin(onDrained);
  }

  /**
   * Stops listening and ends the worker, once no connection is left on any worker. Listeners stay
   * open until this point, since a session may need a new link in order to drain.
   */
  void finish() {
    context.drivers().stopListening();
    handshakes.abortAll();
    context.shutdown().finish();
  }

  /**
   * The loop has thrown. Any link may have been left half changed, so this ends all the worker's
   * links, with their connections.
   */
  void abortAll(Throwable thrown) {
    connections.abortAll(thrown);
    handshakes.abortAll();
  }
}
