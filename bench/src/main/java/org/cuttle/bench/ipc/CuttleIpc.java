package org.cuttle.bench.ipc;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Receipt;
import org.cuttle.SendResult;
import org.jspecify.annotations.Nullable;

/**
 * One end of {@link IpcBenchmark} on Cuttle: a messenger with default settings, which the process's
 * one thread polls. Both ends compute each message's CRC32C.
 */
final class CuttleIpc implements IpcEnd, Dispatcher {
  private static final int WANTS_ANSWER = 1;
  private static final int LEND_FROM_BYTES = 64 * 1024;
  private static final Receipt NOTHING_TO_FREE = _ -> {};

  private final Messenger messenger;
  private final @Nullable Connection connection;
  private final Envelope message;
  private final boolean lends;
  private long answers;

  /** With no {@code server} it is one. */
  @SuppressWarnings("NullAway") // The dispatcher is called only from poll.
  CuttleIpc(String scheme, int size, @Nullable String server) throws IOException {
    MessengerBuilder builder = Messenger.builder("ipc").dispatcher(this);
    this.messenger =
        (server == null ? builder.bind(scheme + "://127.0.0.1:0") : builder).startPolled();
    this.connection = server == null ? null : messenger.connect(server);
    this.message =
        new Envelope(0).data(ByteBuffer.allocateDirect(server == null ? Math.min(size, 64) : size));
    this.lends = size >= LEND_FROM_BYTES;
  }

  @Override
  public void onMessage(Connection from, Message received) {
    if (connection != null) {
      answers++;
    } else if (received.type() == WANTS_ANSWER) {
      from.send(message);
    }
  }

  @Override
  public String address() {
    return messenger.address().toString();
  }

  @Override
  public boolean send(boolean wantsAnswer) {
    Connection to = requireNonNull(connection);
    message.type(wantsAnswer ? WANTS_ANSWER : 0);
    return (lends ? to.lend(message, NOTHING_TO_FREE) : to.send(message)) == SendResult.ACCEPTED;
  }

  @Override
  public int poll() {
    return messenger.poll();
  }

  @Override
  public long answers() {
    return answers;
  }

  @Override
  public void close() {
    messenger.close();
  }
}
