package org.cuttle.internal.stream;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.concurrent.TimeoutException;
import org.cuttle.Envelope;
import org.cuttle.FailureKind;
import org.cuttle.MessageStream;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.message.OutgoingMessage;
import org.jspecify.annotations.Nullable;

/**
 * The implementation of {@link MessageStream} that the application holds. It passes each call on to
 * a {@link StreamEnd}. Any thread may use it.
 */
public final class StreamHandle implements MessageStream {
  public final StreamEnd end;
  private final Runnable abort;

  /** Makes a handle whose close runs {@code abort}, which must end the call if it has not ended. */
  public StreamHandle(StreamEnd end, Runnable abort) {
    this.end = end;
    this.abort = abort;
  }

  @Override
  public SendResult send(Envelope message) {
    return end.send(OutgoingMessage.of(message).seal(Header.STREAM, null));
  }

  @Override
  public void sendBlocking(Envelope message)
      throws IOException, TimeoutException, InterruptedException {
    end.sendBlocking(() -> OutgoingMessage.of(message).seal(Header.STREAM, null));
  }

  @Override
  public void finish() {
    end.finish();
  }

  @Override
  public @Nullable RetainedMessage receive()
      throws IOException, TimeoutException, InterruptedException {
    return end.receive();
  }

  @Override
  public @Nullable RetainedMessage poll() throws IOException, TimeoutException {
    return end.poll();
  }

  @Override
  public boolean isFinished() {
    return end.isFinished();
  }

  @Override
  public void onReady(Runnable listener) {
    end.setListener(requireNonNull(listener));
  }

  @Override
  public void close() {
    end.discard(KindMark.mark(new IOException("The stream is closed"), FailureKind.CANCELLED));
    abort.run();
  }
}
