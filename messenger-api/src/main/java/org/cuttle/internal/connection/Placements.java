package org.cuttle.internal.connection;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import org.cuttle.DataBuffer;
import org.cuttle.Placement;
import org.cuttle.internal.answer.ServedCalls;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Destination;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.message.SharedBuffer;
import org.cuttle.internal.request.PendingCall;
import org.cuttle.internal.request.Requests;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.stream.StreamEnd;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.jspecify.annotations.Nullable;

/**
 * Finds the buffer in which the application wants a received message's data to land. That is either
 * the buffer that a {@link Placement} chooses, or the buffer that a caller gave with its request
 * for the reply. Only the connection's worker may use it.
 */
final class Placements {
  /** The copy of a small reply, which is over before the worker could ask it to stop. */
  private static final Destination.Writer BRIEF_COPY = () -> {};

  private final @Nullable Placement placement;

  private final Warnings warnings;
  private final ConnectionStatus status;
  private final Requests requests;
  private final ServedCalls served;

  Placements(ConnectionStatus status, Requests requests, ServedCalls served) {
    this.served = served;
    this.placement = status.messenger.settings().placement;

    this.warnings = status.messenger.warnings();
    this.status = status;
    this.requests = requests;
  }

  /**
   * Returns the block in which the application wants a message's data, with a reference for the
   * caller, or null if there is none.
   */
  @Nullable Block place(MessageDescriptor message, int length) {
    if (!Circuits.carriesReplies(message.circuit)) {
      return placement == null || message.circuit == Circuits.REGIONS
          ? null
          : ask(placement, message, length);
    }
    if (message.kind != Header.REPLY && message.kind != Header.STREAM) {
      return null;
    }
    StreamEnd stream = streamOf(message.requestId);
    return stream == null || stream.placement == null
        ? null
        : ask(stream.placement, message, length);
  }

  /** Returns the buffer that a caller has given for this reply, if there is one and it fits. */
  @Nullable Destination destinationOf(MessageDescriptor message, int length) {
    return message.kind == Header.REPLY ? requests.destinationOf(message.requestId, length) : null;
  }

  private @Nullable StreamEnd streamOf(long id) {
    if (CallId.has(id, CallId.FROM_CALLER)) {
      return served.streamOf(id);
    }
    PendingCall call = requests.find(id);
    return call == null ? null : call.stream();
  }

  private @Nullable Block ask(Placement placement, MessageDescriptor message, int length) {
    Span front = message.front;
    int skipped = message.contextBytes();
    ByteBuffer view =
        front
            .buffer()
            .slice(front.offset() + skipped, front.length() - skipped)
            .asReadOnlyBuffer()
            .order(LITTLE_ENDIAN);
    try (DataBuffer chosen = placement.place(status.handle(), message.type, view, length)) {
      if (chosen != null && chosen.length() < length) {
        throw new IllegalArgumentException(
            length + " bytes do not fit a buffer of " + chosen.length());
      }
      return chosen == null ? null : SharedBuffer.destinationOf(chosen).retain();
    } catch (Throwable e) {
      warnings.warn(
          Warning.CALLBACK_THREW, "The placement for " + status + " failed, and is passed over", e);
      return null;
    } finally {
      Callbacks.clearInterrupt();
    }
  }

  /**
   * Copies data that arrived inside its message's frame to the block that the application has
   * chosen for it. Returns that block, which the caller releases, or null if nothing was copied.
   */
  @Nullable Block moveSmall(MessageDescriptor message) {
    Span data = message.data;
    if ((placement == null && !Circuits.carriesReplies(message.circuit))
        || data.block() != null
        || data.length() == 0) {
      return null;
    }
    Destination given = destinationOf(message, data.length());
    if (given == null || !given.tryEnter(BRIEF_COPY)) {
      return moveTo(place(message, data.length()), message);
    }
    try {
      return moveTo(given.block().retain(), message);
    } finally {
      given.leave(BRIEF_COPY);
    }
  }

  private @Nullable Block moveTo(@Nullable Block placed, MessageDescriptor message) {
    if (placed != null) {
      message.data.moveTo(placed);
      message.placed = true;
      status.counters().onCopied(message.data.length());
    }
    return placed;
  }
}
