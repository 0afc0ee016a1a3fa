package org.cuttle.internal.connection;

import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.cuttle.Placement;
import org.cuttle.internal.budget.Throttle;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.telemetry.Warnings;
import org.jspecify.annotations.Nullable;

/**
 * What all of one worker's connections share for receiving.
 *
 * @param borrowed the objects for messages that are shown to the application where they landed
 * @param throttles gives the throttles for a type of peer
 */
record ReceiveContext(
    MessageHandles handles,
    Supplier<BorrowedMessage> borrowed,
    boolean hasExecutor,
    @Nullable Placement placement,
    Function<String, List<Throttle>> throttles,
    Allocator pool,
    Warnings warnings) {}
