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
 * @param standIn if there is one, it runs in place of each wait, because no other thread would end
 *     that
 */
public record StreamHost(
    Executor callbacks,
    Executor later,
    Workers workers,
    @Nullable Runnable standIn,
    LongSupplier maxWindowBytes) {}
