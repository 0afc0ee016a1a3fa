package org.cuttle.bench;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.Policy;
import org.cuttle.Receipt;
import org.cuttle.SendResult;
import org.cuttle.Tls;

/** Both ends check each message's CRC32C, and the client computes it anew for each send. */
final class CuttleEcho implements Echo, Dispatcher {
  /** From here up, lending saves more than its receipt costs. */
  private static final int LEND_FROM_BYTES = 64 * 1024;

  private static final Receipt NOTHING_TO_FREE = _ -> {};

  private final Work work;
  private final Envelope envelope;
  private final AtomicLong echoes = new AtomicLong();
  private final List<Messenger> ends = new ArrayList<>();

  private CuttleEcho(Work work) {
    this.work = work;
    this.envelope = new Envelope(0).data(work.newPayload());
  }

  static Echo start(Contender contender, Work work) throws IOException {
    CuttleEcho echo = new CuttleEcho(work);
    // Netty's queues have no limit. These need one that the whole window fits in.
    int queue = Math.clamp(2L * work.window() * (work.size() + 32), 8 << 20, 1 << 30);
    Messenger server =
        builder(contender, work, "server")
            .policy(Policy.statefulServer().withQueueLimit(queue))
            .bind("tcp://127.0.0.1:0")
            .dispatcher((connection, message) -> check(connection.forward(message)))
            .start();
    Messenger client = builder(contender, work, "client").dispatcher(echo).start();
    echo.ends.addAll(List.of(client, server));
    Policy policy =
        contender == Contender.CUTTLE_LOSSY ? Policy.lossyClient() : Policy.losslessClient();
    client.connect(server.address(), policy.withQueueLimit(queue));
    return echo;
  }

  @Override
  public void onConnected(Connection connection) {
    for (int i = 0; i < work.window(); i++) {
      send(connection);
    }
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    echoes.setRelease(echoes.getPlain() + 1);
    send(connection);
  }

  @Override
  public long echoes() {
    return echoes.get();
  }

  @Override
  public void close() {
    ends.forEach(Messenger::close);
  }

  private void send(Connection connection) {
    check(
        work.size() >= LEND_FROM_BYTES
            ? connection.lend(envelope, NOTHING_TO_FREE)
            : connection.send(envelope));
  }

  private static void check(SendResult result) {
    if (result == SendResult.BACK_PRESSURED) {
      throw new IllegalStateException("The window does not fit the queue");
    }
  }

  private static Messenger.Builder builder(Contender contender, Work work, String name) {
    Messenger.Builder builder = Messenger.builder(name);
    if (work.tls()) {
      builder.tls(Tls.of(SelfSigned.context()));
    }
    return switch (contender.waiting) {
      case SPINNING -> builder.spin(Duration.ofDays(1));
      case SLEEPING -> builder.spin(Duration.ZERO);
      case MIXED -> builder;
    };
  }
}
