package org.cuttle.internal.stream;

import java.util.concurrent.Executor;
import java.util.function.LongSupplier;
import org.cuttle.internal.runtime.Workers;
import org.jspecify.annotations.Nullable;

/**
 * What a connection offers its streams. Any thread may use it.
 *
 * @param callbacks runs the application's listeners, and confines what they throw
 * @param later runs a step of the engine's on the worker
 * @param standIn if not null, it runs in place of each wait. It is set where one thread runs
 *     everything, so that no other thread could end a wait
 */
public record StreamHost(
    Executor callbacks,
    Executor later,
    Workers workers,
    @Nullable Runnable standIn,
    LongSupplier maxWindowBytes) {}
