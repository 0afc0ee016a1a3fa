package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import org.cuttle.frame.Header;
import org.cuttle.session.Parcel;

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
    this.connection = connection;
    this.epoch = epoch;
    this.stream = request.stream;
    this.type = request.type;
    this.requestId = request.requestId;
  }

  /** As {@link Message#reply}. */
  public SendResult reply(Envelope reply) {
    return answer(connection, epoch, stream, requestId, Header.REPLY, reply);
  }

  /**
   * As {@link #reply}, waiting up to {@code timeout} for room.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  public SendResult replyBlocking(Envelope reply, Duration timeout) throws InterruptedException {
    return connection.outbox.offerWithin(Settings.nanos(timeout), () -> reply(reply));
  }

  /** As {@link Message#fail}. */
  public SendResult fail(String reason) {
    String text = reason.substring(0, Math.min(reason.length(), MAX_FAILURE_CHARS));
    Envelope failure = new Envelope(type).front(text.getBytes(UTF_8));
    return answer(connection, epoch, stream, requestId, Header.FAILURE, failure);
  }

  static SendResult answer(
      Connection connection,
      int epoch,
      int requestStream,
      long requestId,
      int kind,
      Envelope answer) {
    Parcel out = answer.seal(kind, Priority.ofStream(requestStream).stream(true), null);
    out.requestId = requestId;
    return connection.outbox.offerReply(out, epoch);
  }
}
