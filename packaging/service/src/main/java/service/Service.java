package service;

import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.time.Duration;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.cuttle.micrometer.MessengerMetrics;

public final class Service {
  private Service() {}

  public static void main(String[] args) throws Exception {
    PrometheusMeterRegistry registry = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
    try (Messenger server =
            Messenger.builder("server")
                .type("osd")
                .bind("127.0.0.1:0")
                .dispatcher((_, request) -> request.reply(Envelope.of(request)))
                .start();
        Messenger client = Messenger.builder("client").start()) {
      new MessengerMetrics(client).bindTo(registry);
      client
          .connect(server.address())
          .requestBlocking(new Envelope(1), Duration.ofSeconds(30))
          .close();
      System.out.print(registry.scrape());
    }
  }
}
