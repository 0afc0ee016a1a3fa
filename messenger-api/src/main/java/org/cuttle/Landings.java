package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import org.cuttle.buffer.Block;
import org.cuttle.buffer.Span;
import org.cuttle.session.Parcel;
import org.cuttle.session.Session;
import org.jspecify.annotations.Nullable;

/** Finds the place that the application has chosen for a connection's data. Owned by its worker. */
final class Landings {
  private final Connection connection;
  private final @Nullable Placement placement;

  Landings(Connection connection) {
    this.connection = connection;
    this.placement = connection.station.engine.settings.placement;
  }

  /** Returns the place, with a reference for the caller, or null if there is none. */
  @Nullable Block place(Parcel message, int length) {
    if (Session.carriesReplies(message.stream)) {
      return connection.requests.landingFor(message.requestId, length);
    }
    if (placement == null) {
      return null;
    }
    Span front = message.front;
    ByteBuffer view =
        front
            .buffer()
            .slice(front.offset(), front.length())
            .asReadOnlyBuffer()
            .order(LITTLE_ENDIAN);
    try (DataBuffer chosen = placement.place(connection, message.type, view, length)) {
      if (chosen != null && chosen.length() < length) {
        throw new IllegalArgumentException(
            length + " bytes do not fit a buffer of " + chosen.length());
      }
      return chosen == null ? null : chosen.block().retain();
    } catch (Throwable e) {
      connection.station.engine.warnings.warn(
          Warnings.Kind.CALLBACK_THREW,
          "The placement for " + connection + " failed, and is passed over",
          e);
      return null;
    } finally {
      Callbacks.clearInterrupt();
    }
  }

  /**
   * Copies data that arrived in its frame to its place. Returns that, for the caller to release.
   */
  @Nullable Block moveSmall(Parcel message) {
    Span data = message.data;
    if ((placement == null && !Session.carriesReplies(message.stream))
        || data.block() != null
        || data.length() == 0) {
      return null;
    }
    Block placed = place(message, data.length());
    if (placed != null) {
      data.moveTo(placed);
      connection.counters.onCopied(data.length());
    }
    return placed;
  }
}
