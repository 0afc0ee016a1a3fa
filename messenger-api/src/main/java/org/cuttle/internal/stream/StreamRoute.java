package org.cuttle.internal.stream;

import org.cuttle.SendResult;
import org.cuttle.internal.session.MessageDescriptor;

/**
 * Carries the messages and signals of one end of a stream to the other end, over the call's
 * connection. Any thread may call it.
 */
public interface StreamRoute {
  /** Offers a message. If the connection pushes it back, the stream is woken for another try. */
  SendResult send(MessageDescriptor message);

  /** Sends FINISH, behind the messages. */
  void finish();

  /** Sends CREDIT, ahead of any messages. */
  void grant(long limit);

  /**
   * Called once the other end is known to have the stream. Sends the first message, if the route
   * has been keeping it until now.
   */
  void open();

  /** The call has ended. */
  void close();
}
