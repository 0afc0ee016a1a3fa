package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.cuttle.transport.fault.Faults;
import org.cuttle.transport.memory.InMemoryNetwork;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Hours pass on a simulated clock. No link is up meanwhile, so the transport makes no difference.
 */
class LongAbsenceTest {
  private static final long HOUR_NANOS = 3_600_000_000_000L;

  private final InMemoryNetwork network = new InMemoryNetwork();
  private final Faults faults = new Faults(1);
  private final List<Integer> received = new ArrayList<>();
  private final List<Throwable> engineFailures = new ArrayList<>();
  private long nowNanos;

  @AfterEach
  void noEngineFailed() {
    assertThat(engineFailures).isEmpty();
  }

  private Messenger start(MessengerBuilder builder) throws IOException {
    builder
        .errorHandler(engineFailures::add)
        .transport(faults.wrap(network))
        .sessionTimeout(Duration.ofHours(4));
    return new Messenger(
        builder.settings.freeze(),
        () -> nowNanos,
        new SplittableRandom(builder.settings.name.length()));
  }

  /** Returns the times at which the first messenger did something. */
  private List<Long> run(long nanos, Messenger... messengers) {
    List<Long> busyAt = new ArrayList<>();
    for (long end = nowNanos + nanos; nowNanos < end; nowNanos += 10_000_000) {
      for (Messenger messenger : messengers) {
        if (messenger.engine.step(messenger.engine.workers().getFirst()) > 0
            && messenger == messengers[0]) {
          busyAt.add(nowNanos);
        }
      }
    }
    return busyAt;
  }

  @ParameterizedTest
  @ValueSource(ints = {3, 5})
  void backsOffInBoundedMemoryAndThenResumesOrResets(int hours) throws IOException {
    Messenger server =
        start(
            Messenger.builder("the server")
                .bind("mem://127.0.0.1:1")
                .dispatcher((_, message) -> received.add(message.type())));
    Messenger client = start(Messenger.builder("client"));
    Connection connection = client.connect(server.address());
    run(1_000_000_000, client, server);
    faults.refuse(true).breakAll();
    int accepted = 0;
    while (connection.send(accepted, new byte[100_000]) == SendResult.ACCEPTED) {
      accepted++;
    }
    assertThat(accepted).isEqualTo(Math.ceilDiv(8 << 20, 100_024));
    run(60_000_000_000L, client, server);
    int blocks = client.engine.memory().pool().inUse();

    List<Long> dials = run(HOUR_NANOS, client, server);
    List<Long> gaps =
        IntStream.range(1, dials.size()).mapToObj(i -> dials.get(i) - dials.get(i - 1)).toList();
    assertThat(gaps).allMatch(gap -> gap >= 500_000_000 && gap <= 2_010_000_000);
    assertThat(new HashSet<>(gaps)).as("jitter").hasSizeGreaterThan(100);
    assertThat(client.engine.memory().pool().inUse()).isEqualTo(blocks);

    run((hours - 1) * HOUR_NANOS, client, server);
    faults.refuse(false);
    run(60_000_000_000L, client, server);
    assertThat(connection.isOpen()).isEqualTo(hours < 4);
    assertThat(received).isEqualTo(IntStream.range(0, hours < 4 ? accepted : 0).boxed().toList());
  }

  @Test
  void aPeerThatIsBackWithoutTheSessionIsDialledAgainAtOnce() throws IOException {
    Messenger server = start(Messenger.builder("the server").bind("mem://127.0.0.1:1"));
    List<Long> times = new ArrayList<>();
    Messenger client =
        start(
            Messenger.builder("client")
                .dispatcher(
                    new Dispatcher() {
                      @Override
                      public void onMessage(Connection connection, Message message) {}

                      @Override
                      public void onRemoteReset(Connection connection) {
                        times.add(nowNanos);
                      }

                      @Override
                      public void onConnected(Connection connection) {
                        times.add(nowNanos);
                      }
                    }));
    client.connect(server.address());
    run(1_000_000_000, client, server);

    faults.refuse(true).breakAll();
    run(1_000_000_000, client, server);
    server.markDownAll();
    run(60_000_000_000L, client, server);
    faults.refuse(false);
    run(10_000_000_000L, client, server);

    assertThat(times).hasSize(3);
    assertThat(times.get(2) - times.get(1)).isLessThan(200_000_000);
  }
}
