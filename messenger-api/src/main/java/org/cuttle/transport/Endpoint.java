package org.cuttle.transport;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * One membership of a multicast group, with its device, source address and route resolved. Only its
 * worker may use it.
 */
public interface Endpoint {
  /**
   * What is needed to send a datagram to one member of the group. A route is valid no longer than
   * its endpoint, and only that endpoint's worker may use it.
   */
  interface Route {
    /** Frees whatever was resolved for it. */
    default void close() {}
  }

  /** Hears what happens to an endpoint. Called on its worker, from {@link Driver#poll}. */
  interface Handler {
    /** The group is joined, and its path carries datagrams of up to this size. */
    void onJoined(int maxDatagramBytes);

    /** A datagram arrived. The buffer is as in {@link LinkHandler#onBytes}. */
    void onDatagram(ByteBuffer buffer, int offset, int length);

    /**
     * The join failed, or what was resolved no longer holds. The handler must still call {@link
     * Endpoint#leave}.
     */
    void onFailure(IOException cause);
  }

  /**
   * Returns a little-endian buffer for the next datagram, or null if no buffer is free. The caller
   * writes the datagram at the start of the buffer, which is valid until the next {@link #send}.
   */
  @Nullable ByteBuffer claim() throws IOException;

  /**
   * Sends the first {@code length} bytes of the buffer from {@link #claim}. Returns false if the
   * datagram was dropped for want of room.
   *
   * @param to a member, or null for the whole group
   */
  boolean send(@Nullable Route to, int length) throws IOException;

  /**
   * Returns the route to the sender of the datagram that is being delivered. Call it only during
   * {@link Handler#onDatagram}.
   */
  Route routeToSender();

  /** Leaves the group. The handler is never called again. */
  void leave();
}
