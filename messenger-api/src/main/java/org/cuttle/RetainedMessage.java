package org.cuttle;

import org.cuttle.internal.connection.HeldMessage;
import org.cuttle.internal.runtime.CloseGuard;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.memory.LeakDetector;
import org.jspecify.annotations.Nullable;

/** A message that is valid until it is closed. Any thread may use it, and must close it once. */
public final class RetainedMessage extends Message implements AutoCloseable {
  private final HeldMessage held;
  private final CloseGuard guard = new CloseGuard("message");

  private RetainedMessage(HeldMessage held) {
    super(held);
    this.held = held;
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
    held.release();
  }

  @Override
  MessageDescriptor descriptor() {
    guard.checkOpen();
    return held.descriptor();
  }
}
