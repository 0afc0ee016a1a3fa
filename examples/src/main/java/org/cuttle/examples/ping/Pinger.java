package org.cuttle.examples.ping;

import java.io.IOException;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.HdrHistogram.Histogram;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Payload;
import org.cuttle.SendResult;

/**
 * Keeps as many messages in flight as {@code --window} says, and checks and times their echoes. It
 * runs on the worker. Other threads read its results once {@link #done} has completed.
 */
final class Pinger implements Dispatcher {
  private static final long MAX_WARM_UP_NANOS = 1_000_000_000;

  /** Completes with what went wrong, if anything did. */
  final CompletableFuture<Optional<String>> done = new CompletableFuture<>();

  final Tally tally = new Tally();
  final Histogram latency = new Histogram(3);

  /** The number of echoes so far, for the progress line. */
  final AtomicLong progress = new AtomicLong();

  String transport = "none";

  private final PingOptions options;
  private final Payloads payloads;
  private final Envelope envelope = new Envelope(0);
  private final long[] sentAtNanos;
  private final long count;
  private final long runNanos;
  private long startNanos;
  private long measuredFromNanos;
  private long lastEchoNanos;
  private boolean measuring;

  Pinger(PingOptions options) {
    this.options = options;
    this.payloads = new Payloads(options.size);
    this.sentAtNanos = new long[Integer.highestOneBit(options.window) * 2];
    this.count = options.count == null ? Long.MAX_VALUE : options.count;
    this.runNanos =
        options.count != null
            ? Long.MAX_VALUE
            : (long) (Objects.requireNonNullElse(options.seconds, 3.0) * 1e9);
  }

  double messagesPerSecond() {
    return latency.getTotalCount() * 1e9 / Math.max(1, lastEchoNanos - measuredFromNanos);
  }

  @Override
  public void onConnected(Connection connection) {
    startNanos = System.nanoTime();
    measuredFromNanos = startNanos;
    measuring = options.count != null;
    onResumed(connection);
    sendMore(connection, startNanos);
  }

  @Override
  public void onResumed(Connection connection) {
    transport = connection.transport().orElse(transport);
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    long now = System.nanoTime();
    long number = tally.widen(message.type());
    Payload data = message.data();
    boolean intact =
        data.length() == options.size && (options.noVerify || payloads.matches(data, number));
    if (tally.onEcho(number, intact) && measuring) {
      latency.recordValue(now - sentAtNanos[(int) number & (sentAtNanos.length - 1)]);
      lastEchoNanos = now;
    } else if (!measuring && now - startNanos >= Math.min(runNanos, MAX_WARM_UP_NANOS)) {
      measuring = true;
      measuredFromNanos = now;
    }
    progress.setRelease(tally.received);
    sendMore(connection, now);
  }

  @Override
  public void onWritable(Connection connection) {
    sendMore(connection, System.nanoTime());
  }

  @Override
  public void onRefused(Connection connection, IOException cause) {
    giveUp(connection, String.valueOf(cause.getMessage()));
  }

  @Override
  public void onReset(Connection connection, IOException cause) {
    giveUp(connection, String.valueOf(cause.getMessage()));
  }

  @Override
  public void onRemoteReset(Connection connection) {
    giveUp(connection, connection + " has restarted, so the messages in flight are gone");
  }

  @Override
  public void onClosed(Connection connection) {
    giveUp(connection, connection + " closed the connection");
  }

  /** Any thread may call it. */
  void giveUp(Connection connection, String why) {
    if (done.complete(Optional.of(why))) {
      connection.markDown();
    }
  }

  private void sendMore(Connection connection, long now) {
    if (tally.sent == count || (measuring && now - measuredFromNanos >= runNanos)) {
      if (tally.lost() == 0) {
        done.complete(Optional.empty());
      }
      return;
    }
    while (tally.lost() < options.window
        && tally.sent < count
        && connection.send(payloads.fill(envelope, tally.sent)) == SendResult.ACCEPTED) {
      sentAtNanos[(int) tally.sent++ & (sentAtNanos.length - 1)] = now;
    }
  }
}
