package org.cuttle.internal.call;

import org.cuttle.SendResult;
import org.cuttle.internal.session.MessageDescriptor;

/** The way from one end of a stream to the other. Any thread may call it. */
public interface StreamRoute {
  /**
   * Offers a message. If the connection pushes it back, {@code onRoom} runs when it is worth
   * another try.
   */
  SendResult send(MessageDescriptor message, Runnable onRoom);

  /** Sends FINISH, behind the messages. */
  void finish();

  /** Sends CREDIT, ahead of any messages. */
  void grant(long limit);
}
