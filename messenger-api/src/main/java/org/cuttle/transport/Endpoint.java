package org.cuttle.transport;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * One membership of a multicast group, with its device, source address and route resolved. Only its
 * worker may use it.
 */
public interface Endpoint {
  /** The way to one member. It lasts no longer than its endpoint, whose worker owns it. */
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

    /** The join failed, or what was resolved no longer holds. The handler must still close it. */
    void onFailure(IOException cause);
  }

  /**
   * Returns a little-endian buffer to build the next datagram at the start of, or null if none is
   * free. It is valid until the next send.
   */
  @Nullable ByteBuffer claim() throws IOException;

  /**
   * Sends the start of the claimed buffer. Returns false if there was no room, and it was dropped.
   *
   * @param to a member, or null for the whole group
   */
  boolean send(@Nullable Route to, int length) throws IOException;

  /** During {@link Handler#onDatagram}: returns the way back to that datagram's sender. */
  Route routeToSender();

  /** Leaves the group. The handler is never called again. */
  void leave();
}
