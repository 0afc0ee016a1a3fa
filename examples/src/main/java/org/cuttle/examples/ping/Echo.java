package org.cuttle.examples.ping;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.Queue;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Message;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;

/**
 * Sends each message back. While the connection pushes its echoes back, it retains the messages,
 * which count against {@code memoryLimit}. A sender that goes on until it has filled its part of
 * that limit is pushed back in turn.
 */
public final class Echo implements Dispatcher {
  private static final class Waiting {
    final Queue<RetainedMessage> messages = new ArrayDeque<>();
  }

  @Override
  public void onAccepted(Connection connection) {
    connection.attach(new Waiting());
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    Queue<RetainedMessage> waiting = waiting(connection);
    if (!waiting.isEmpty() || connection.forward(message) == SendResult.BACK_PRESSURED) {
      waiting.add(message.retain());
    }
  }

  @Override
  public void onWritable(Connection connection) {
    Queue<RetainedMessage> waiting = waiting(connection);
    while (!waiting.isEmpty()
        && connection.forward(waiting.element()) != SendResult.BACK_PRESSURED) {
      waiting.remove().close();
    }
  }

  @Override
  public void onClosed(Connection connection) {
    waiting(connection).forEach(RetainedMessage::close);
  }

  private static Queue<RetainedMessage> waiting(Connection connection) {
    return ((Waiting) requireNonNull(connection.attachment())).messages;
  }
}
