package org.cuttle.internal.stream;

import java.util.concurrent.Executor;
import java.util.function.LongSupplier;
import org.cuttle.internal.runtime.Workers;
import org.jspecify.annotations.Nullable;

/**
 * The executors and settings that the streams of one connection need. Any thread may use it.
 *
 * @param callbacks runs the application's listeners, and catches what they throw
 * @param later runs a task of the engine's on the connection's worker
 * @param standIn if not null, it runs in place of each wait. It is set when a single thread runs
 *     everything, as with {@code TestPeer}, because there is then no other thread that could end a
 *     wait
 * @param maxWindowBytes gives the size up to which a stream's window may grow
 */
public record StreamHost(
    Executor callbacks,
    Executor later,
    Workers workers,
    @Nullable Runnable standIn,
    LongSupplier maxWindowBytes) {}
