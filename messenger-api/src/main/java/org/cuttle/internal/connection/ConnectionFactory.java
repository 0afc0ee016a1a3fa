package org.cuttle.internal.connection;

import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.function.Supplier;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.internal.budget.Throttle;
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
  private final Seniority seniority;
  private final Function<ConnectionParts, Connection> newHandle;

  public ConnectionFactory(
      MessengerContext messenger,
      WorkerContext context,
      ConnectionTable table,
      WorkerConnections connections,
      Function<ConnectionParts, Connection> newHandle,
      MessageHandles handles,
      Function<String, List<Throttle>> throttles,
      Seniority seniority) {
    this.messenger = messenger;
    this.context = context;
    this.table = table;
    this.connections = connections;
    this.newHandle = newHandle;
    this.seniority = seniority;
    this.sharedRequests = new WorkerRequests(context.worker(), seniority);
    Supplier<BorrowedMessage> borrowed =
        BorrowedMessage.supply(context.worker(), context.allocator(), handles);
    this.receiving =
        new ReceiveContext(
            handles,
            borrowed,
            messenger.executor() != null,
            messenger.settings().placement,
            throttles,
            context.allocator(),
            messenger.warnings());
  }

  public Lifecycle create(ConnectionPolicy policy, Address address, @Nullable DialTarget target) {
    Worker worker = context.worker();
    var status = new ConnectionStatus(address, policy, target, messenger.peerGroups());
    var supervisor = new Supervisor(worker, messenger.failures());

    var backPressure = new BackPressure(status, messenger.limit(), worker, supervisor);
    var requests = new Requests(messenger, worker, status, supervisor, sharedRequests);
    var streams =
        new StreamHost(
            callbacks,
            worker::post,
            messenger.workers(),
            messenger.settings().inPlaceOfWaiting,
            () -> 2L * status.policy().windowBytes());
    var served = new ServedCalls(messenger, worker, status, supervisor, streams);
    var outbox = new Outbox(messenger, context, status, supervisor, backPressure, requests);
    var output = new CallOutput(status, supervisor, backPressure, outbox, messenger.allocator());
    var replies =
        new Replies(
            messenger, worker, status, supervisor, receiving, outbox, backPressure, served, output);
    var offers =
        new Offers(
            messenger.limit(), seniority, supervisor, backPressure, requests, served, output);
    var calls =
        new Calls(
            messenger,
            worker,
            status,
            supervisor,
            requests,
            served,
            replies,
            output,
            offers,
            receiving);

    var upcalls = new Upcalls(messenger, worker, status, supervisor, receiving.handles(), served);
    var inbox =
        new Inbox(messenger, worker, status, supervisor, replies, upcalls, receiving.handles());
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
        new RequestSender(
            messenger, status, requests, outbox, output, receiving.handles(), streams);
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
