package org.cuttle.internal.session;

import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Destination;
import org.jspecify.annotations.Nullable;

/**
 * Takes a session's incoming messages, and chooses where their data lands. The session's worker
 * calls it, except where a method says otherwise. The listener may enqueue outgoing messages from
 * any of the worker's calls.
 */
public interface ReceiveListener {
  /** A message arrived. The descriptor is valid for this call. */
  void onMessage(MessageDescriptor message, ReceiveWindow window);

  /** The peer has set a call's next message aside, and sends it after {@link Session#pull}. */
  void onOffer(int circuit, long key, int bytes);

  /**
   * Returns a block, with a reference for the caller, if the application has a place for this data.
   */
  @Nullable Block place(MessageDescriptor message, int length);

  /** Returns the buffer that a caller has given for this reply, if there is one and it fits. */
  default @Nullable Destination destinationOf(MessageDescriptor message, int length) {
    return null;
  }

  /** Asks for a call of {@link Session#reviewWindows}. Any thread may call it. */
  void onWindowMayOpen();
}
