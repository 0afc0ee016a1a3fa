package org.cuttle.transport;

import java.nio.ByteBuffer;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * What a worker offers its drivers. Only that worker calls it, except where a method says
 * otherwise.
 */
public interface DriverHost {
  /**
   * Returns the time of the current pass of the worker's loop, in nanoseconds since the messenger
   * started.
   */
  long nowNanos();

  /**
   * Returns the context as it is now. Its limits can differ from those that the transport was
   * opened with, because a messenger can be reconfigured.
   */
  TransportContext context();

  /** Makes the worker poll again, if it is asleep. Any thread may call it. */
  void wake();

  /**
   * Returns this worker's buffer for a link to read into, which consists of adjacent chunks of the
   * receive Cluster. All the worker's links use the same buffer, so its contents last for only one
   * call of a handler. Every worker's buffer has the same size, and together those buffers make up
   * the start of the receive Cluster.
   */
  ByteBuffer readBuffer();

  /**
   * Returns long-lived memory that counts against the messenger's limit, or null if the limit has
   * no room for it. This method may be slow, and any thread may call it.
   */
  @Nullable TransportMemory allocate(int bytes);

  /**
   * Counts memory that the transport gets by itself against the messenger's limit. Returns false if
   * the limit has no room for it.
   */
  boolean tryCharge(int bytes);

  /** Undoes a {@link #tryCharge}. */
  void refund(int bytes);

  /** Hands an incoming link to the worker that the dialler asked for, or to the next in turn. */
  void accept(int workerHint, Incoming incoming);

  /** Counts, and logs at a limited rate, that something which connected was turned away. */
  void reportRefusal(Counter counter, String remote, String cause);
}
