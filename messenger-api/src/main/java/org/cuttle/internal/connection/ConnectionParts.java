package org.cuttle.internal.connection;

import org.cuttle.Connection;
import org.cuttle.internal.runtime.WorkerContext;

/** The parts of a connection that its {@link Connection} calls. */
public record ConnectionParts(
    ConnectionStatus status,
    Outbox outbox,
    RequestSender requests,
    Lifecycle lifecycle,
    WorkerContext worker) {}
