package org.cuttle.transport;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * The messenger's callbacks for what happens to one link. The link calls them on its worker. During
 * a callback, the handler may write to the link or close it.
 */
public interface LinkHandler {
  /** The link can carry bytes. This comes first, unless the link fails before it. */
  void onOpen();

  /**
   * Bytes arrived. The handler takes all of them before it returns.
   *
   * @param buffer little-endian, and for this worker alone: the handler moves its position and
   *     limit
   */
  void onBytes(ByteBuffer buffer, int offset, int length);

  /**
   * Returns the <i>landing</i>: the buffer that the link's next bytes belong in, from its position
   * to its limit. Returns null if there is none. In place of calling {@link #onBytes}, a link may
   * read straight into the landing and call {@link #onLanded}, which saves a copy.
   *
   * @param leastBytes the result is null if the fragment of data that is arriving has fewer bytes
   *     than this in all
   */
  @Nullable ByteBuffer landing(int leastBytes);

  /** Returns the address of the position of the buffer that {@link #landing} has just returned. */
  default long addressOf(ByteBuffer landing) {
    return MemorySegment.ofBuffer(landing).address();
  }

  /**
   * Sets the next {@code length} bytes aside, for a device to fill later. They must be the whole of
   * one of the peer's bulk pieces. The link passes on the bytes that follow them without waiting,
   * and may have many reservations at a time.
   *
   * @return null if the handler takes no more bytes at all. It may have closed the link
   */
  @Nullable Reservation reserve(int length);

  /**
   * Reports that the link has written {@code length} more bytes into the buffer from {@link
   * #landing}.
   */
  void onLanded(int length);

  /** There is room again after a write that left pieces over. */
  void onWritable();

  /** Adds to one of the counters that grow. A link may call this at any time. */
  void count(Counter counter, long amount);

  /** The link broke, or the peer closed it. The handler must still call {@link Link#close}. */
  void onFailure(IOException cause);
}
