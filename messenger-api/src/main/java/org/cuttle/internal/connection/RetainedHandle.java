package org.cuttle.internal.connection;

import java.lang.ref.Reference;
import org.cuttle.Connection;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.answer.ServedCall;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.message.CloseGuard;
import org.cuttle.internal.message.Reclaimer;
import org.cuttle.internal.session.MessageDescriptor;
import org.jspecify.annotations.Nullable;

/**
 * The implementation of {@link RetainedMessage}. It owns one reference to a {@link HeldMessage},
 * and releases that reference when it is closed. Any thread may use it.
 */
final class RetainedHandle extends ReceivedMessage implements RetainedMessage {
  private final HeldMessage held;
  private final CloseGuard guard = new CloseGuard("message");

  /**
   * Releases the message if the handle is collected unclosed. Null unless the message is a reply or
   * a stream's message, with bytes off the heap.
   */
  private final @Nullable Reclaimer reclaimer;

  private RetainedHandle(HeldMessage held) {
    this.held = held;
    this.reclaimer = isReclaimable(held.descriptor()) ? Reclaimer.watch(this, held::release) : null;
  }

  /** Returns a new handle, which takes over the caller's reference to {@code held}. */
  static RetainedHandle of(HeldMessage held) {
    RetainedHandle message = new RetainedHandle(held);
    return message.guard.watch(message, held.origin.status.messenger.leaks());
  }

  @Override
  public Connection connection() {
    return held.origin;
  }

  @Override
  public MessageDescriptor descriptor() {
    guard.checkOpen();
    return held.descriptor();
  }

  @Override
  public void close() {
    guard.close();
    keepUntilClosed();
    held.release();
  }

  @Override
  protected void keepUntilClosed() {
    if (reclaimer != null) {
      try {
        reclaimer.cancel();
      } finally {
        Reference.reachabilityFence(this);
      }
    }
  }

  @Override
  protected long serial() {
    return 0;
  }

  @Override
  AsyncConnection origin() {
    return held.origin;
  }

  @Override
  ServedCall call() {
    return held.call();
  }

  @Override
  HeldMessage hold() {
    return held.retain();
  }

  @Override
  boolean isInCallback() {
    return held.isInCallback();
  }

  /**
   * Returns whether the garbage collector may release a message of this kind. It may release only
   * replies and streams' messages that have bytes off the heap, since those kinds can be left in a
   * future or a stream that nobody reads.
   */
  private static boolean isReclaimable(MessageDescriptor message) {
    return (message.kind == Header.REPLY || message.kind == Header.STREAM)
        && (message.front.block() != null || message.data.block() != null);
  }
}
