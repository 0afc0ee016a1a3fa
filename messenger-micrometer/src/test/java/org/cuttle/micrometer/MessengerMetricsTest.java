package org.cuttle.micrometer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.config.MeterFilter;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.concurrent.TimeoutException;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Policy;
import org.cuttle.ReplyHandler;
import org.cuttle.SendResult;
import org.junit.jupiter.api.Test;

class MessengerMetricsTest {
  private static final Duration PATIENCE = Duration.ofSeconds(30);
  private static final int ANSWER = 0;
  private static final int IGNORE = 1;

  private final PrometheusMeterRegistry registry =
      new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
  private final Envelope reply = new Envelope(0);

  private MessengerBuilder server() {
    return Messenger.builder("server")
        .type("osd")
        .bind("tcp://127.0.0.1:0")
        .dispatcher(
            (_, request) -> {
              if (request.type() == ANSWER) {
                request.reply(reply);
              } else {
                var _ = request.replier(); // The request stays open.
              }
            });
  }

  @Test
  void aScrapeHasTimesTotalsAndLevelsByPeerTypeAndTransport() throws Exception {
    try (Messenger server = server().start();
        Messenger client = Messenger.builder("client").closeTimeout(Duration.ZERO).start()) {
      Connection connection = client.connect(server.address()).awaitConnected(PATIENCE);
      new MessengerMetrics(client).bindTo(registry);
      new MessengerMetrics(server).bindTo(registry);
      assertThatThrownBy(
              () -> connection.requestBlocking(new Envelope(IGNORE), Duration.ofMillis(1)))
          .isInstanceOf(TimeoutException.class);
      var _ = connection.request(new Envelope(IGNORE), PATIENCE);
      connection.requestBlocking(new Envelope(ANSWER), PATIENCE).close();
      Connection away = client.connect("tcp://127.0.0.1:1");
      while (away.send(new Envelope(0).data(new byte[1 << 20]), _ -> {}) == SendResult.ACCEPTED) {}

      System.gc(); // No meter may lose its source.
      String toOsd = "{messenger=\"client\",peer_type=\"osd\",transport=\"tcp\"}";
      String toNobody = "{messenger=\"client\",peer_type=\"unknown\",transport=\"none\"}";
      assertThat(registry.scrape())
          .contains(
              "cuttle_request_latency_seconds_count" + toOsd + " 1\n",
              "cuttle_request_latency_seconds_bucket" + toOsd.replace("}", ",le=\"10.0\"} 1"),
              "cuttle_request_queue_time_seconds_count{messenger=\"server\",peer_type=\"client\",transport=\"tcp\"}",
              "cuttle_requests_timed_out_total" + toOsd + " 1.0",
              "cuttle_pending_requests" + toOsd + " 1.0",
              "cuttle_push_backs_total" + toNobody + " 1.0",
              "cuttle_messages_received_total{messenger=\"client\"} 1.0",
              "# TYPE cuttle_memory_limit gauge");
      assertThat(registry.get("cuttle.queued.bytes").tag("transport", "none").gauge().value())
          .isGreaterThan(1 << 20);
    }
  }

  @Test
  void totalsKeepCountingWhenAFilterDeniesEveryGauge() throws Exception {
    registry.config().meterFilter(MeterFilter.deny(id -> id.getType() == Meter.Type.GAUGE));
    try (Messenger server = server().start();
        Messenger client = Messenger.builder("client").start()) {
      new MessengerMetrics(client).bindTo(registry);
      Connection connection = client.connect(server.address()).awaitConnected(PATIENCE);
      for (int round = 1; round <= 2; round++) {
        assertThatThrownBy(
                () -> connection.requestBlocking(new Envelope(IGNORE), Duration.ofMillis(1)))
            .isInstanceOf(TimeoutException.class);
        connection.requestBlocking(new Envelope(ANSWER), PATIENCE).close();
        System.gc();
        assertThat(registry.get("cuttle.messages.received").functionCounter().count())
            .isEqualTo(round);
        assertThat(
                registry
                    .get("cuttle.requests.timed.out")
                    .tag("transport", "tcp")
                    .functionCounter()
                    .count())
            .isEqualTo(round);
      }
    }
  }

  @Test
  void aMessengerThatIsStartedAgainGetsItsMetersBack() throws Exception {
    for (long limit : new long[] {1L << 28, 1L << 29}) {
      try (Messenger server = server().memoryLimit(limit).start();
          MessengerMetrics metrics = new MessengerMetrics(server)) {
        metrics.bindTo(registry);
        assertThat(registry.get("cuttle.memory.limit").gauge().value()).isEqualTo((double) limit);
      }
    }
    assertThat(registry.getMeters()).isEmpty();
  }

  @Test
  void peersCannotMakeTagsWithoutBound() throws Exception {
    try (Messenger server = server().policy("mon", Policy.statefulServer()).start()) {
      new MessengerMetrics(server).bindTo(registry);
      for (int i = 0; i <= 40; i++) {
        try (Messenger client =
            Messenger.builder("client").type(i < 40 ? "odd\"\n" + i : "mon").start()) {
          client.connect(server.address()).requestBlocking(new Envelope(ANSWER), PATIENCE).close();
        }
      }
      assertThat(registry.get("cuttle.request.queue.time").timers())
          .extracting(timer -> timer.getId().getTag("peer.type"))
          .hasSize(34)
          .contains("other", "mon")
          .noneMatch(type -> type.contains("\n"));
    }
  }

  @Test
  void measuringMakesNoGarbage() throws Exception {
    try (Messenger both = server().startPolled()) {
      new MessengerMetrics(both).bindTo(registry);
      Connection connection = both.connect(both.address());
      Envelope request = new Envelope(ANSWER);
      int[] replies = {0};
      ReplyHandler counting =
          new ReplyHandler() {
            @Override
            public void onReply(Connection from, Message answer) {
              replies[0]++;
            }

            @Override
            public void onFailure(Connection from, Exception cause) {
              replies[0]++;
            }
          };
      var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
      long least = Long.MAX_VALUE;
      for (int round = 0; round < 20 && least >= 10_000; round++) {
        long before = threads.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < 10_000; i++) {
          int wanted = replies[0] + 1;
          connection.call(request, PATIENCE, counting);
          while (replies[0] < wanted) {
            both.poll();
          }
        }
        least = Math.min(least, threads.getCurrentThreadAllocatedBytes() - before);
      }
      assertThat(least).as("bytes for 10,000 requests").isLessThan(10_000);
      assertThat(registry.get("cuttle.request.latency").tag("transport", "tcp").timer().count())
          .isEqualTo(replies[0]);
    }
  }
}
