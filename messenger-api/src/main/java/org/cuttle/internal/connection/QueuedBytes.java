package org.cuttle.internal.connection;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import org.cuttle.internal.session.Session;

/**
 * How much each of a connection's streams has queued, or on its way to the worker. Senders add to
 * one set of counts and the worker to two others, each set on cache lines of its own. Any thread
 * may read them.
 */
final class QueuedBytes {
  private static final VarHandle COUNT = MethodHandles.arrayElementVarHandle(long[].class);
  private static final int PADDING = 7;

  /** The bytes ever admitted for the worker's ring. */
  private static final int HANDED_OVER = PADDING;

  /** Those of them that the worker has taken from the ring. */
  private static final int TAKEN_OVER = HANDED_OVER + Session.STREAMS + PADDING;

  /** The worker's own bytes, less all that have left the queue. */
  private static final int BALANCE = TAKEN_OVER + Session.STREAMS + PADDING;

  private final long[] counts = new long[BALANCE + Session.STREAMS + PADDING];

  long queued(int stream) {
    return handedOver(stream) + (long) COUNT.getOpaque(counts, BALANCE + stream);
  }

  long onTheirWay(int stream) {
    return handedOver(stream) - (long) COUNT.getAcquire(counts, TAKEN_OVER + stream);
  }

  /** Counts bytes that a sender is about to hand over, or takes them back. It is a full fence. */
  void addHandedOver(int stream, long bytes) {
    COUNT.getAndAdd(counts, HANDED_OVER + stream, bytes);
  }

  // The rest is for the worker alone.

  boolean hasAllArrived(int stream) {
    return handedOver(stream) == counts[TAKEN_OVER + stream];
  }

  void onTakenOver(int stream, long bytes) {
    COUNT.setRelease(counts, TAKEN_OVER + stream, counts[TAKEN_OVER + stream] + bytes);
  }

  void onEnqueuedByWorker(int stream, long bytes) {
    counts[BALANCE + stream] += bytes;
  }

  void onDequeued(int stream, long bytes) {
    COUNT.setOpaque(counts, BALANCE + stream, counts[BALANCE + stream] - bytes);
    assert queued(stream) >= 0 : "more has left the queue than entered it";
  }

  private long handedOver(int stream) {
    return (long) COUNT.getVolatile(counts, HANDED_OVER + stream);
  }
}
