package org.cuttle;

import java.lang.ref.Reference;
import org.cuttle.internal.connection.HeldMessage;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.CloseGuard;
import org.cuttle.internal.runtime.Reclaimer;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.memory.LeakDetector;
import org.jspecify.annotations.Nullable;

/**
 * A message that is valid until it is closed. Any thread may use it, and must close it once.
 *
 * <p>A reply or a stream's message that becomes unreachable without having been closed gives its
 * memory back after a garbage collection. It does not if a raw view of its bytes has been taken, or
 * if it has been forwarded or given to an {@link Envelope}, since the bytes may then still be in
 * use.
 */
public final class RetainedMessage extends Message implements AutoCloseable {
  private final HeldMessage held;
  private final CloseGuard guard = new CloseGuard("message");

  /** Null unless it is a reply or a stream's message, with bytes off the heap. */
  private final @Nullable Reclaimer reclaimer;

  private RetainedMessage(HeldMessage held) {
    super(held);
    this.held = held;
    this.reclaimer = isReclaimable(held.descriptor()) ? Reclaimer.watch(this, held::release) : null;
  }

  /** Takes over a reference. */
  static RetainedMessage of(HeldMessage held, @Nullable LeakDetector leaks) {
    RetainedMessage message = new RetainedMessage(held);
    return message.guard.watch(message, leaks);
  }

  @Override
  public Connection connection() {
    return held.connection();
  }

  /** Lets the message go. Closing it twice throws {@link IllegalStateException}. */
  @Override
  public void close() {
    guard.close();
    keepUntilClosed();
    held.release();
  }

  @Override
  void keepUntilClosed() {
    if (reclaimer != null) {
      try {
        reclaimer.cancel();
      } finally {
        Reference.reachabilityFence(this);
      }
    }
  }

  @Override
  MessageDescriptor descriptor() {
    guard.checkOpen();
    return held.descriptor();
  }

  /** These kinds can be lost in a future or a stream before the application has seen them. */
  private static boolean isReclaimable(MessageDescriptor message) {
    return (message.kind == Header.REPLY || message.kind == Header.STREAM)
        && (message.front.block() != null || message.data.block() != null);
  }
}
