package org.cuttle.internal.send;

import java.util.function.Consumer;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.message.KeptBytes;
import org.cuttle.internal.session.MessageDescriptor;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the bytes of a message whose send has been accepted, but which cannot go to its send queue
 * yet. The first message of a caller's stream waits in this way until the handler has accepted the
 * stream. The bytes count against the send queue's account meanwhile. One thread at a time may use
 * it.
 */
public final class KeptMessage {
  public final MessageDescriptor message = new MessageDescriptor();

  private final QueueAccount account;
  private final int heldBytes;

  private KeptMessage(QueueAccount account, int heldBytes) {
    this.account = account;
    this.heldBytes = heldBytes;
  }

  /** Copies or shares a message. Returns null if the account has no room for it. */
  public static @Nullable KeptMessage tryToKeep(
      MessageDescriptor source, QueueAccount account, Allocator pool) {
    KeptMessage kept = new KeptMessage(account, Outbox.memoryOf(source));
    if (!account.tryHold(kept.heldBytes)) {
      return null;
    }
    try {
      kept.message.describeAs(source);
      KeptBytes.keep(source.front, kept.message.front, pool);
      KeptBytes.keep(source.data, kept.message.data, pool);
    } catch (RuntimeException | Error e) {
      kept.drop();
      throw e;
    }
    return kept;
  }

  /** Passes it to a queue that cannot refuse it, and which then counts it. */
  public void sendBy(Consumer<MessageDescriptor> queue) {
    try {
      queue.accept(message);
    } finally {
      drop();
    }
  }

  public void drop() {
    KeptBytes.release(message.front);
    KeptBytes.release(message.data);
    account.release(heldBytes);
  }
}
