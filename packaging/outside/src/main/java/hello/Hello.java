package hello;

import java.time.Duration;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.cuttle.RetainedMessage;

public final class Hello {
  private Hello() {}

  public static void main(String[] args) throws Exception {
    try (Messenger server =
            Messenger.builder("server")
                .bind("127.0.0.1:0")
                .dispatcher((_, request) -> request.reply(Envelope.of(request)))
                .start();
        Messenger client = Messenger.builder("client").start()) {
      Connection connection = client.connect(server.address());
      try (RetainedMessage reply =
          connection.requestBlocking(new Envelope(1).data(new byte[3]), Duration.ofSeconds(30))) {
        System.out.println(
            reply.data().length() + " bytes over " + connection.transport().orElseThrow());
      }
    }
  }
}
