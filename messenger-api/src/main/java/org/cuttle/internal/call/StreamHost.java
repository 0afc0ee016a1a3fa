package org.cuttle.internal.call;

import java.util.concurrent.Executor;
import java.util.function.LongSupplier;
import org.cuttle.internal.budget.MemoryLimit;
import org.jspecify.annotations.Nullable;

/**
 * What a connection offers its streams. Any thread may use it.
 *
 * @param callbacks runs the application's listeners, and confines what they throw
 * @param checkMayBlock throws on a worker
 * @param standIn if there is one, it runs in place of each wait, because no other thread would end
 *     that
 */
public record StreamHost(
    Executor callbacks,
    Runnable checkMayBlock,
    @Nullable Runnable standIn,
    MemoryLimit memory,
    LongSupplier maxWindowBytes) {}
