package org.cuttle.internal.runtime;

import org.cuttle.Envelope;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.session.Workspace;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.tls.TlsWorkspace;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * What one worker offers the connections and groups that it owns. Other threads may use only {@code
 * tasks}, and those methods of {@code worker} that say so.
 *
 * @param spareEnvelope reused by the sends on this worker that take no envelope
 */
public record WorkerContext(
    int index,
    Worker worker,
    UserTasks tasks,
    Counters counters,
    Allocator allocator,
    Workspace workspace,
    @Nullable TlsWorkspace tls,
    Drivers drivers,
    WorkerShutdown shutdown,
    Envelope spareEnvelope) {}
