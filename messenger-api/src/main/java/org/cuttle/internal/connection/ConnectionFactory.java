package org.cuttle.internal.connection;

import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.internal.budget.Budget;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * Assembles one worker's connections. Each part is made before those that use it. Any thread may
 * call it.
 */
public final class ConnectionFactory {
  private final MessengerContext messenger;
  private final WorkerContext context;
  private final ConnectionTable table;
  private final WorkerConnections connections;
  private final ReceiveContext receiving;
  private final WorkerRequests sharedRequests;
  private final Function<ConnectionParts, Connection> newHandle;

  /**
   * Makes one whose connections run {@code onPartial} when a message begins to arrive in fragments.
   */
  public ConnectionFactory(
      MessengerContext messenger,
      WorkerContext context,
      ConnectionTable table,
      WorkerConnections connections,
      Function<ConnectionParts, Connection> newHandle,
      MessageHandles handles,
      Function<String, List<Budget>> throttles,
      Runnable onPartial) {
    this.messenger = messenger;
    this.context = context;
    this.table = table;
    this.connections = connections;
    this.newHandle = newHandle;
    this.sharedRequests = new WorkerRequests(context.worker());
    Supplier<BorrowedMessage> borrowed =
        BorrowedMessage.supply(context.worker(), context.allocator(), handles);
    this.receiving =
        new ReceiveContext(
            handles,
            borrowed,
            messenger.executor() != null,
            messenger.settings().placement,
            throttles,
            onPartial,
            context.allocator(),
            messenger.warnings());
  }

  public Lifecycle create(ConnectionPolicy policy, Address address, @Nullable DialTarget target) {
    Worker worker = context.worker();
    var status = new ConnectionStatus(address, policy, target);
    var supervisor = new Supervisor(worker, messenger.failures());

    var bytes = new QueuedBytes();
    var blocked = new BlockedSenders();
    var backPressure =
        new BackPressure(status, bytes, blocked, messenger.limit(), context.handoffs(), supervisor);
    var requests = new Requests(messenger, worker, status, supervisor, sharedRequests);
    var outbox =
        new Outbox(messenger, context, status, supervisor, bytes, blocked, backPressure, requests);
    var replies = new Replies(messenger, worker, status, supervisor, blocked, outbox);

    var upcalls = new Upcalls(messenger, status, supervisor, receiving.handles());
    var inbox =
        new Inbox(
            messenger,
            worker,
            status,
            supervisor,
            backPressure,
            replies,
            upcalls,
            receiving.handles());
    var delivery = new Delivery(receiving, status, supervisor, requests, replies, upcalls, inbox);
    var fates =
        new Fates(
            status.counters(), backPressure, outbox, requests, replies, upcalls, inbox, receiving);

    Supplier<Session> sessions =
        () ->
            new Session(
                context.workspace(),
                fates,
                delivery,
                status.counters(),
                policy.windowBytes(),
                messenger.settings().sizes());
    var lifecycle =
        new Lifecycle(
            messenger,
            context,
            table,
            connections,
            status,
            supervisor,
            backPressure,
            requests,
            outbox,
            inbox,
            delivery,
            new Events(worker, inbox, upcalls),
            sessions);
    supervisor.supervise(lifecycle);
    var sender = new RequestSender(messenger, status, requests, outbox, receiving.handles());
    status.setHandle(
        newHandle.apply(new ConnectionParts(status, outbox, sender, lifecycle, context)));
    return lifecycle;
  }
}
