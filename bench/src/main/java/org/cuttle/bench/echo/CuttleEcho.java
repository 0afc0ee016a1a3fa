package org.cuttle.bench.echo;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Policy;
import org.cuttle.Receipt;
import org.cuttle.SendResult;
import org.cuttle.Tls;
import org.cuttle.tcp.TcpProvider;

/**
 * The echo on Cuttle. Both ends check each message's CRC32C, and the client computes the CRC32C
 * anew for each send.
 */
final class CuttleEcho implements Echo {
  /** From here up, lending saves more than its receipt costs. */
  private static final int LEND_FROM_BYTES = 64 * 1024;

  private static final Receipt NOTHING_TO_FREE = _ -> {};
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  @Override
  public Server serve(Contender contender, Work work, String host) throws IOException {
    Envelope reply = new Envelope(0);
    MessengerBuilder builder = builder(contender, work, "server");
    Messenger server =
        (work.style() == Work.Style.CALLS ? builder.dispatchOnVirtualThreads() : builder)
            .policy(Policy.statefulServer().withQueueLimit(queueBytes(work)))
            .bind(new Address("tcp", host, 0))
            .dispatcher(
                switch (work.style()) {
                  case REQUESTS -> (_, request) -> check(request.reply(reply.data(request.data())));
                  case CALLS -> (_, request) -> check(request.reply(Envelope.of(request)));
                  default -> (connection, message) -> check(connection.forward(message));
                })
            .start();
    return Echo.server(server.address().port(), server::close);
  }

  @Override
  public Client dial(Contender contender, Work work, String host, int port, Load load)
      throws IOException, InterruptedException {
    Envelope envelope = new Envelope(0).data(work.newPayload());
    Consumer<Connection> send =
        work.size() >= LEND_FROM_BYTES
            ? to -> check(to.lend(envelope, NOTHING_TO_FREE))
            : to -> check(to.send(envelope));
    List<Connection> connections = new ArrayList<>();
    Messenger client =
        builder(contender, work, "client")
            .dispatcher(
                (connection, _) -> {
                  if (load.onEchoes(1)) {
                    send.accept(
                        work.style() == Work.Style.TURNS
                            ? connections.get((int) (load.echoes() % connections.size()))
                            : connection);
                  }
                })
            .start();
    Policy policy =
        (contender == Contender.CUTTLE_LOSSY ? Policy.lossyClient() : Policy.losslessClient())
            .withQueueLimit(queueBytes(work));
    while (connections.size() < work.connections()) {
      connections.add(
          client.connect(new Address("tcp", host, port), policy).awaitConnected(PATIENCE));
    }
    Connection first = connections.getFirst();
    first.execute(
        () -> {
          for (int i = 0; i < connections.size(); i++) {
            for (int left = work.opening(i); left > 0; left--) {
              send.accept(connections.get(i));
            }
          }
        });
    return new Client() {
      @Override
      public void send() {
        send.accept(first);
      }

      @Override
      public CompletableFuture<?> request(Runnable done) {
        return first
            .request(envelope, PATIENCE)
            .thenAccept(
                reply -> {
                  reply.close();
                  done.run();
                });
      }

      @Override
      public Callable<?> newCaller(int connection) {
        Envelope request = new Envelope(0).data(work.newPayload());
        return () -> {
          connections.get(connection).requestBlocking(request, PATIENCE).close();
          return request;
        };
      }

      @Override
      public void schedule(Runnable task, long delayNanos) {
        var _ = first.schedule(task, Duration.ofNanos(delayNanos));
      }

      @Override
      public void close() {
        client.close();
      }
    };
  }

  /**
   * The other libraries' send queues have no limit. Cuttle's need a limit, so it is one that holds
   * all the messages in flight.
   */
  private static int queueBytes(Work work) {
    return Math.clamp(2L * work.window() * (work.size() + 32), 8 << 20, 1 << 30);
  }

  private static void check(SendResult result) {
    if (result == SendResult.BACK_PRESSURED) {
      throw new IllegalStateException("The window does not fit the queue");
    }
  }

  private static MessengerBuilder builder(Contender contender, Work work, String name) {
    MessengerBuilder builder = Messenger.builder(name);
    if (contender == Contender.CUTTLE_PORTABLE) {
      builder.transport(TcpProvider.portable());
    }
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
