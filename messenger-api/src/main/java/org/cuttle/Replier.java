package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import org.cuttle.frame.Header;
import org.cuttle.session.Parcel;
import org.cuttle.session.Session;

/**
 * The means to answer one request, from {@link Message#replier}. Any thread may use it. It holds no
 * buffer and needs no closing, so it does not push the sender back as a retained request does.
 */
public final class Replier {
  private static final int MAX_FAILURE_CHARS = 300;

  private final Connection connection;
  private final int epoch;
  private final int stream;
  private final int type;
  private final long requestId;

  Replier(Connection connection, int epoch, Parcel request) {
    this(connection, epoch, request.stream, request.type, request.requestId);
  }

  Replier(Connection connection, int epoch, int stream, int type, long requestId) {
    this.connection = connection;
    this.epoch = epoch;
    this.stream = stream;
    this.type = type;
    this.requestId = requestId;
  }

  /**
   * As {@link Message#reply}, for an answer that comes later. If it is pushed back, give it again
   * at {@link Dispatcher#onWritable}, or the request fails a second or two after that.
   */
  public SendResult reply(Envelope reply) {
    long roomCount = connection.outbox.roomCount();
    SendResult result = answer(connection, epoch, stream, requestId, reply, false);
    connection.outbox.onAnswered(result, roomCount, epoch, stream, requestId);
    return result;
  }

  /**
   * As {@link #reply}, waiting up to {@code timeout} for room.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  public SendResult replyBlocking(Envelope reply, Duration timeout) throws InterruptedException {
    SendResult result = SendResult.BACK_PRESSURED;
    try {
      result =
          connection.outbox.offerWithin(
              replyStream(stream),
              Settings.nanos(timeout),
              () -> offer(connection, epoch, seal(Header.REPLY, stream, requestId, reply), false));
      return result;
    } finally {
      connection.outbox.onAnswered(result, DroppedReplies.NO_RETRY, epoch, stream, requestId);
    }
  }

  /** As {@link Message#fail}. */
  public SendResult fail(String reason) {
    String text = reason.substring(0, Math.min(reason.length(), MAX_FAILURE_CHARS));
    Envelope failure = new Envelope(type).front(text.getBytes(UTF_8));
    SendResult result =
        offer(connection, epoch, seal(Header.FAILURE, stream, requestId, failure), true);
    connection.outbox.onAnswered(result, DroppedReplies.NO_RETRY, epoch, stream, requestId);
    return result;
  }

  /**
   * Sends a reply. One from within the request's callback was promised room, so it is forced in or
   * waits.
   */
  static SendResult answer(
      Connection connection,
      int epoch,
      int stream,
      long requestId,
      Envelope reply,
      boolean inCallback) {
    boolean mayWait = inCallback && !connection.station.engine.isOnWorker();
    SendResult result =
        offer(
            connection,
            epoch,
            seal(Header.REPLY, stream, requestId, reply),
            inCallback && !mayWait);
    if (result == SendResult.BACK_PRESSURED && mayWait) {
      result = answerInTurn(connection, epoch, stream, requestId, reply);
    }
    return result;
  }

  /**
   * Any number of handlers on an executor may have been promised the same room, so the check before
   * dispatch does not bound their replies. Those that find it gone wait here.
   */
  private static SendResult answerInTurn(
      Connection connection, int epoch, int stream, long requestId, Envelope reply) {
    try {
      return connection.outbox.offerWithin(
          replyStream(stream),
          connection.station.engine.settings.sessionNanos,
          () -> offer(connection, epoch, seal(Header.REPLY, stream, requestId, reply), false));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return offer(connection, epoch, seal(Header.REPLY, stream, requestId, reply), true);
    }
  }

  private static SendResult offer(Connection connection, int epoch, Parcel answer, boolean forced) {
    return connection.outbox.offerReply(answer, epoch, forced);
  }

  private static Parcel seal(int kind, int stream, long requestId, Envelope answer) {
    Parcel out = answer.seal(kind, replyStream(stream), null);
    out.requestId = requestId;
    return out;
  }

  private static int replyStream(int stream) {
    return Session.streamOf(Session.priorityOf(stream), true);
  }
}
