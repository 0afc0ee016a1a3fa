package org.cuttle.session;

import org.cuttle.buffer.Block;
import org.jspecify.annotations.Nullable;

/** What a session tells its connection. It may enqueue messages from any of these calls. */
public interface SessionListener {
  /** A message arrived. The parcel is valid for this call. */
  void onMessage(Parcel message, ReceiveWindow window);

  /** A message has begun to arrive in fragments, and holds memory until it is whole. */
  void onPartial();

  /**
   * Returns a block, with a reference for the caller, if the application has a place for this data.
   */
  @Nullable Block place(Parcel message, int length);

  /** The peer has sent a message that is over the limits. */
  void onTooLarge();

  /** That many bytes of data were copied. */
  void onCopied(int bytes);

  /** The peer has the message that was enqueued with this tracker. */
  void onAcknowledged(Object tracker);

  /**
   * A message will never be acknowledged. The parcel is valid for this call.
   *
   * @param started whether the peer may have it all the same
   */
  void onUndelivered(Parcel message, boolean started);

  /**
   * A message that had not started was dropped, and the session goes on. As {@link #onUndelivered}.
   */
  void onDropped(Parcel message);

  /** That many bytes have left a stream's queue. */
  void onDequeued(int stream, long bytes);

  /** That many bytes were lost with a link, and are queued again. */
  void onRewound(long bytes);

  /** Returns whether the message with this tracker is no longer wanted. */
  boolean isWithdrawn(Object tracker);

  /** Asks for a call of {@link Session#reviewWindows}. This alone is called on any thread. */
  void onWindowMayOpen();
}
