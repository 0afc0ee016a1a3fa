package org.cuttle.internal.stream;

import org.cuttle.RetainedMessage;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.jspecify.annotations.Nullable;

/**
 * The messages of a stream that have arrived and have not been read. The lock of the stream's
 * {@link StreamReader} guards it.
 */
public interface Unread {
  /** Copies or shares a message that has just arrived. */
  void add(MessageDescriptor message, ReceiveWindow window);

  boolean isEmpty();

  /** Returns the oldest message. It is valid until the next call. */
  MessageDescriptor peek();

  /** Removes the oldest message, which has taken room in {@code throttles} if there are any. */
  RetainedMessage take(@Nullable Throttles throttles);

  void clear();
}
