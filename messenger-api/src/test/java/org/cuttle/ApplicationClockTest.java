package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.agrona.concurrent.NanoClock;
import org.cuttle.transport.fault.Faults;
import org.cuttle.transport.memory.InMemoryNetwork;
import org.junit.jupiter.api.Test;

/**
 * What an application's own test can do with polled messengers, a clock and an in-memory network.
 */
class ApplicationClockTest {
  @Test
  void aRunWithBrokenLinksAndAnHourLongTimeOutRepeatsExactly() throws IOException {
    List<String> first = run();
    assertThat(first)
        .anyMatch(line -> line.endsWith("resumed"))
        .last()
        .isEqualTo("3600000 TimeoutException");
    assertThat(run()).isEqualTo(first);
  }

  private static List<String> run() throws IOException {
    AtomicLong millis = new AtomicLong();
    NanoClock clock = () -> millis.get() * 1_000_000;
    List<String> log = new ArrayList<>();
    InMemoryNetwork network = new InMemoryNetwork();
    Faults faults = new Faults(1).breakOneIn(3);
    Dispatcher recorder =
        new Dispatcher() {
          @Override
          public void onMessage(Connection connection, Message message) {
            log.add(millis + " got " + message.type());
            if (message.isRequest()) {
              var _ = message.replier(); // The request stays open, and is never answered.
            }
          }

          @Override
          public void onResumed(Connection connection) {
            log.add(millis + " resumed");
          }
        };
    try (Messenger server =
            Messenger.builder("server")
                .transport(faults.wrap(network))
                .bind("mem://127.0.0.1:1")
                .dispatcher(recorder)
                .startPolled(clock);
        Messenger client = Messenger.builder("client").transport(network).startPolled(clock)) {
      Connection connection = client.connect(server.address());
      var _ =
          connection
              .request(new Envelope(0), Duration.ofHours(1))
              .whenComplete((_, cause) -> log.add(millis + " " + cause.getClass().getSimpleName()));
      for (; millis.get() <= 3_600_000; millis.addAndGet(millis.get() < 10_000 ? 1 : 1000)) {
        if (millis.get() < 2000) {
          connection.send((int) millis.get(), new byte[10]);
        } else {
          faults.breakOneIn(0);
        }
        for (int pass = 0; pass < 100 && client.poll() + server.poll() > 0; pass++) {
          assertThat(pass).isLessThan(99);
        }
      }
      return List.copyOf(log);
    }
  }
}
