package org.cuttle.internal.lifecycle;

import static java.util.Objects.requireNonNull;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.cuttle.Address;
import org.cuttle.internal.connection.AsyncConnection;
import org.cuttle.internal.connection.CallbackMessage;
import org.cuttle.internal.region.Publications;
import org.cuttle.internal.request.Seniority;
import org.cuttle.internal.request.WorkerRequests;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.status.DialTarget;
import org.jspecify.annotations.Nullable;

/**
 * The connections that one worker runs. Only that worker may call it, except where a method says
 * otherwise.
 */
public final class WorkerConnections {
  private final MessengerContext messenger;
  private final WorkerContext context;
  private final ConnectionTable table;
  private final WorkerRequests requests;
  private final Publications publications;
  private final CallbackMessage.Cursor cursor;
  private final Map<Lifecycle, StallDetector> all = new LinkedHashMap<>();
  private final Abort abort = new Abort();

  public WorkerConnections(
      MessengerContext messenger,
      WorkerContext context,
      ConnectionTable table,
      Seniority seniority,
      Publications publications) {
    this.publications = publications;
    this.messenger = messenger;
    this.context = context;
    this.table = table;
    this.requests = new WorkerRequests(context.worker(), seniority);
    this.cursor = new CallbackMessage.Cursor(context.worker(), context.allocator());
  }

  /** Makes a connection for this worker, which runs it once it is used. Any thread may call it. */
  public Lifecycle create(ConnectionPolicy policy, Address address, @Nullable DialTarget target) {
    ConnectionStatus status = new ConnectionStatus(messenger, context, address, policy, target);
    Lifecycle lifecycle =
        new Lifecycle(new AsyncConnection(status, requests, cursor, publications), table, this);
    status.supervisor.supervise(lifecycle);
    return lifecycle;
  }

  public List<Lifecycle> snapshot() {
    return List.copyOf(all.keySet());
  }

  public List<StallDetector> stallDetectors() {
    return List.copyOf(all.values());
  }

  /**
   * Stops every connection, and leaves each to end at its next review. The cause may be that the
   * heap is full, so this allocates nothing.
   */
  public void abortAll(Throwable thrown) {
    abort.cause = thrown;
    all.forEach(abort);
  }

  void add(Lifecycle connection) {
    if (all.putIfAbsent(connection, new StallDetector(connection)) == null) {
      context.counters().include(connection.status().counters());
      context.shutdown().await(connection);
      if (context.shutdown().hasBegun()) {
        connection.status().handle().close();
      }
    }
  }

  void remove(Lifecycle connection) {
    all.remove(connection);
    context.counters().absorb(connection.status().counters());
    context.shutdown().onDrained(connection);
  }

  private static final class Abort implements BiConsumer<Lifecycle, StallDetector> {
    @Nullable Throwable cause;

    @Override
    public void accept(Lifecycle connection, StallDetector unused) {
      connection.supervisor().abort(requireNonNull(cause));
    }
  }
}
