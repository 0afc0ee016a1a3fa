package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import org.cuttle.RetainedMessage;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.stream.Throttles;
import org.cuttle.internal.stream.Unread;
import org.jspecify.annotations.Nullable;

/**
 * The messages that have arrived on a call's stream, and that the application has not read yet.
 * They wait in a {@link MessageQueue}, as the messages of an {@link Inbox} do. The lock of the
 * stream's reader guards it.
 */
final class UnreadMessages implements Unread {
  /**
   * The connection that has the call's session, and in the next field the number of that session.
   */
  private @Nullable AsyncConnection origin;

  private int epoch;

  /** Null until a message comes, so that an idle stream takes next to nothing. */
  private @Nullable MessageQueue queue;

  /**
   * Says which connection and session the messages will come on. Call it before the first message
   * comes.
   */
  UnreadMessages bind(AsyncConnection origin, int epoch) {
    this.origin = origin;
    this.epoch = epoch;
    return this;
  }

  @Override
  public void add(MessageDescriptor message, ReceiveWindow window) {
    queue = queue == null ? new MessageQueue(requireNonNull(origin)) : queue;
    queue.add(message, window, epoch);
  }

  @Override
  public boolean isEmpty() {
    return queue == null || queue.isEmpty();
  }

  @Override
  public MessageDescriptor peek() {
    return requireNonNull(queue).peek();
  }

  @Override
  public RetainedMessage take(@Nullable Throttles throttles) {
    HeldMessage next = requireNonNull(queue).remove();
    next.adopt(throttles);
    return RetainedHandle.of(next);
  }

  @Override
  public void clear() {
    while (!isEmpty()) {
      requireNonNull(queue).remove().release();
    }
  }
}
