package org.cuttle.bench.echo;

import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import org.cuttle.Address;
import org.cuttle.bench.echo.EchoProcess.Step;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Jvm;
import org.jspecify.annotations.Nullable;

/**
 * The two processes, a server and a client, that run one {@link Contender} under one {@link Work}.
 */
final class EchoPair implements AutoCloseable {
  private static final Duration SETTLE_STEP = Duration.ofMillis(100);

  /** What one process did in a round. */
  private record Usage(double nanos, double cpuNanos, double garbageBytes, double echoes) {
    static Usage of(Dialogue end) {
      double[] figures = end.askNumbers(Step.STOP);
      return new Usage(figures[0], figures[1], figures[2], figures[3]);
    }
  }

  private final Work work;
  private final String host;
  private final Dialogue server;
  private final Dialogue client;

  /** Starts both processes. The server's is on the {@link Remote} host, if there is one. */
  EchoPair(Contender contender, Work work, @Nullable Address remote) throws IOException {
    this.work = work;
    this.host =
        remote == null ? "127.0.0.1" : InetAddress.getByName(remote.host()).getHostAddress();
    this.server = remote == null ? start(contender, work) : Remote.start(remote, contender, work);
    this.client = start(contender, work);
  }

  static Dialogue start(Contender contender, Work work) throws IOException {
    return Jvm.start(contender.build(), EchoProcess.class, contender.name(), work);
  }

  /** Connects, runs the load for a while, and closes again. */
  void warmUp(Duration length) throws InterruptedException {
    connect();
    Thread.sleep(length);
    disconnect();
  }

  /**
   * Connects, measures, and closes again. Connecting gives the compilers work, so the measurement
   * starts when both are quiet, or at the latest after {@code patience}.
   */
  Round playWhenQuiet(Duration patience, Duration length) throws InterruptedException {
    connect();
    var _ = Dialogue.areQuiet(server, client);
    long start = System.nanoTime();
    do {
      Thread.sleep(SETTLE_STEP);
    } while (!Dialogue.areQuiet(server, client) && System.nanoTime() - start < patience.toNanos());
    return measure(length);
  }

  /** As {@link #playWhenQuiet}, but the measurement starts a fixed time after the first echo. */
  Round playAfter(Duration delay, Duration length) throws InterruptedException {
    connect();
    Thread.sleep(delay);
    return measure(length);
  }

  /** Returns the most MiB that the two processes have had resident, added up. */
  long peakMib() {
    return server.askLong(Step.PEAK) + client.askLong(Step.PEAK);
  }

  @Override
  public void close() {
    client.close();
    server.close();
  }

  private void connect() {
    if (work.tls()) {
      server.ask(Step.KEYS, SelfSigned.keysFor(host));
      client.ask(Step.KEYS, SelfSigned.keysFor(host));
    }
    client.ask(Step.DIAL, host, server.ask(Step.SERVE, host));
  }

  private void disconnect() {
    client.ask(Step.CLOSE);
    server.ask(Step.CLOSE);
  }

  private Round measure(Duration length) throws InterruptedException {
    server.ask(Step.START);
    client.ask(Step.START);
    Thread.sleep(length);
    Usage atClient = Usage.of(client);
    Usage atServer = Usage.of(server);
    double[] micros = client.askNumbers(Step.LATENCY);
    disconnect();
    if (atClient.echoes == 0) {
      throw new IllegalStateException(
          "Nothing was echoed in a round of " + work + ". Raise --seconds.");
    }
    // Only the client counts echoes. The server measured for a little longer, so the count is
    // scaled to the server's time.
    double serverEchoes = atClient.echoes * atServer.nanos / atClient.nanos;
    return new Round(
        atClient.echoes * 1e9 / atClient.nanos,
        atClient.cpuNanos / atClient.echoes + atServer.cpuNanos / serverEchoes,
        atClient.garbageBytes / atClient.echoes + atServer.garbageBytes / serverEchoes,
        micros[0],
        micros[1],
        micros[2]);
  }
}
