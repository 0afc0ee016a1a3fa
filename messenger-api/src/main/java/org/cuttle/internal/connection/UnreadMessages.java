package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import org.cuttle.RetainedMessage;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.call.Throttles;
import org.cuttle.internal.call.Unread;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.jspecify.annotations.Nullable;

/** A stream's unread messages, which wait as those of an {@link Inbox} do. */
final class UnreadMessages implements Unread {
  private final Allocator pool;
  private final MessageHandles handles;

  /** The connection that has the call's session, and that session. */
  private @Nullable Replies replies;

  private int epoch;

  /** Null until a message comes, so that an idle stream takes next to nothing. */
  private @Nullable MessageQueue queue;

  UnreadMessages(Allocator pool, MessageHandles handles) {
    this.pool = pool;
    this.handles = handles;
  }

  /** It is called before the first message comes. */
  UnreadMessages bind(Replies replies, int epoch) {
    this.replies = replies;
    this.epoch = epoch;
    return this;
  }

  @Override
  public void add(MessageDescriptor message, ReceiveWindow window) {
    queue = queue == null ? new MessageQueue(requireNonNull(replies), pool) : queue;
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
    return handles.retained().apply(next);
  }

  @Override
  public void clear() {
    while (!isEmpty()) {
      requireNonNull(queue).remove().release();
    }
  }
}
