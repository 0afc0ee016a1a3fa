package org.cuttle.grpc.server;

import io.grpc.Attributes;
import io.grpc.ServerTransportFilter;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.cuttle.Connection;
import org.cuttle.Messenger;
import org.cuttle.Replier;
import org.cuttle.SendResult;
import org.cuttle.grpc.call.SerialTask;
import org.cuttle.grpc.call.Statuses;
import org.cuttle.grpc.call.TransportAttributes;
import org.cuttle.grpc.wire.Frame;
import org.cuttle.grpc.wire.Part.End;

/**
 * One client's connection: its attributes, and the replies that wait for room on it. There is at
 * most one for each call. Any thread may call it.
 */
final class ServedConnection {
  /**
   * @param onSent learns whether it was sent, or the session had ended
   */
  private record Reply(Replier to, Frame frame, Consumer<Boolean> onSent) {}

  final Messenger messenger;
  final Attributes attributes;

  private final List<ServerTransportFilter> filters;

  /**
   * Each of these is tried at every flush, since Cuttle fails a request whose reply is not given
   * again.
   */
  private final Queue<Reply> pushedBack = new ConcurrentLinkedQueue<>();

  /** These have not been tried yet. */
  private final Queue<Reply> waiting = new ConcurrentLinkedQueue<>();

  private final SerialTask flush = new SerialTask(Runnable::run, this::sendWaiting, _ -> {});

  ServedConnection(Connection connection, List<ServerTransportFilter> filters) {
    this.messenger = connection.messenger();
    this.filters = filters;
    Attributes filtered = TransportAttributes.of(connection);
    for (ServerTransportFilter filter : filters) {
      filtered = filter.transportReady(filtered);
    }
    this.attributes = filtered;
  }

  /** Takes over a frame. */
  void reply(Replier to, Frame frame, Consumer<Boolean> onSent) {
    Reply reply = new Reply(to, frame, onSent);
    if (!pushedBack.isEmpty() || !waiting.isEmpty()) {
      waiting.add(reply);
      flush();
    } else if (!trySend(reply)) {
      pushedBack.add(reply);
      flush();
    }
  }

  void flush() {
    flush.signal();
  }

  void close() {
    flush();
    filters.forEach(filter -> filter.transportTerminated(attributes));
  }

  private void sendWaiting() {
    pushedBack.removeIf(ServedConnection::trySend);
    for (Reply next; pushedBack.isEmpty() && (next = waiting.poll()) != null; ) {
      if (!trySend(next)) {
        pushedBack.add(next);
      }
    }
  }

  /**
   * Returns false if it was pushed back. A reply that is too large is replaced by a status that
   * says so.
   */
  private static boolean trySend(Reply reply) {
    SendResult result;
    try {
      result = reply.to().reply(reply.frame().toEnvelope());
    } catch (RuntimeException e) {
      reply.frame().replaceWith(new End(Statuses.ofRefusedSend(e)));
      result = reply.to().reply(reply.frame().toEnvelope());
    }
    if (result == SendResult.BACK_PRESSURED) {
      return false;
    }
    reply.frame().close();
    reply.onSent().accept(result == SendResult.ACCEPTED);
    return true;
  }
}
