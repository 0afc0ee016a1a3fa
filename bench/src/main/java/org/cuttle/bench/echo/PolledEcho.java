package org.cuttle.bench.echo;

import java.io.IOException;
import java.time.Duration;
import java.util.stream.IntStream;
import org.agrona.concurrent.AgentRunner;
import org.agrona.concurrent.NoOpIdleStrategy;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.ReplyHandler;

/**
 * The echo on Cuttle, as requests with callbacks between two messengers that have no threads of
 * their own. Each messenger is polled by one thread of the application.
 */
final class PolledEcho implements Echo {
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  @Override
  public Server serve(Contender contender, Work work, String host) throws IOException {
    Envelope reply = new Envelope(0);
    Messenger server =
        Messenger.builder("server")
            .bind(new Address("tcp", host, 0))
            .dispatcher((_, request) -> request.reply(reply.data(request.data())))
            .startPolled();
    return Echo.server(server.address().port(), run(server)::close);
  }

  @Override
  public Client dial(Contender contender, Work work, String host, int port, Load load)
      throws IOException {
    Envelope request = new Envelope(0).data(work.newPayload());
    Messenger client = Messenger.builder("client").startPolled();
    Connection connection = client.connect(new Address("tcp", host, port));
    ReplyHandler next =
        new ReplyHandler() {
          @Override
          public void onReply(Connection from, Message reply) {
            load.onEchoes(1);
            from.call(request, PATIENCE, this);
          }

          @Override
          public void onFailure(Connection from, Exception cause) {}
        };
    IntStream.range(0, work.window()).forEach(_ -> connection.call(request, PATIENCE, next));
    return run(client)::close;
  }

  private static AgentRunner run(Messenger messenger) {
    AgentRunner runner =
        new AgentRunner(
            NoOpIdleStrategy.INSTANCE, Throwable::printStackTrace, null, messenger.asAgent());
    AgentRunner.startOnThread(runner);
    return runner;
  }
}
