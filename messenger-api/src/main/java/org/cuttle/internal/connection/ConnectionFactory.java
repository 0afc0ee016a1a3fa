package org.cuttle.internal.connection;

import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.function.Supplier;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.internal.budget.Budget;
import org.cuttle.internal.call.StreamHost;
import org.cuttle.internal.runtime.Callbacks;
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
  private final Executor callbacks = this::runListener;
  private final Runnable checkMayBlock;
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
    this.checkMayBlock = messenger.workers()::checkMayBlock;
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
    var status = new ConnectionStatus(address, policy, target, messenger.peerGroups());
    var supervisor = new Supervisor(worker, messenger.failures());

    var bytes = new QueuedBytes();
    var blocked = new BlockedSenders();
    var backPressure =
        new BackPressure(status, bytes, blocked, messenger.limit(), context.handoffs(), supervisor);
    var requests = new Requests(messenger, worker, status, supervisor, sharedRequests);
    var streams =
        new StreamHost(
            callbacks,
            checkMayBlock,
            messenger.settings().inPlaceOfWaiting,
            messenger.limit(),
            () -> 2L * status.policy().windowBytes());
    var served = new ServedCalls(messenger, worker, status, supervisor, streams);
    var outbox =
        new Outbox(messenger, context, status, supervisor, bytes, blocked, backPressure, requests);
    var output = new CallOutput(worker, status, supervisor, blocked, backPressure, outbox);
    var replies =
        new Replies(
            messenger, worker, status, supervisor, blocked, outbox, backPressure, served, output);
    var calls =
        new Calls(
            messenger, worker, status, supervisor, requests, served, replies, output, receiving);

    var upcalls = new Upcalls(messenger, status, supervisor, receiving.handles(), served);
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
    var delivery =
        new Delivery(receiving, status, supervisor, requests, replies, upcalls, inbox, calls);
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
                status.policy().windowBytes(),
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
            calls,
            outbox,
            inbox,
            delivery,
            new Events(worker, inbox, upcalls),
            sessions);
    supervisor.supervise(lifecycle);
    var sender =
        new RequestSender(messenger, status, requests, outbox, receiving.handles(), streams);
    status.setHandle(
        newHandle.apply(new ConnectionParts(status, outbox, sender, lifecycle, context)));
    return lifecycle;
  }

  /** A listener bypasses the {@link Inbox}, since a handler there may be waiting for it. */
  private void runListener(Runnable listener) {
    Runnable confined =
        () -> {
          Callbacks.run(listener, messenger.warnings());
          Callbacks.clearInterrupt();
        };
    if (messenger.executor() != null) {
      messenger.executor().submit(confined);
    } else if (!context.worker().post(confined)) {
      Callbacks.run(listener, messenger.warnings());
    }
  }
}
