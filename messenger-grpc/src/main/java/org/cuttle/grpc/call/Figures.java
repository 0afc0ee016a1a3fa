package org.cuttle.grpc.call;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.grpc.InternalChannelz.TransportStats;
import java.util.concurrent.atomic.LongAdder;

/**
 * The statistics of one transport that channelz, gRPC's monitoring service, shows. gRPC's own class
 * for them suits only a transport that has one thread. Any thread may call this one.
 */
public final class Figures {
  /** Cuttle's flow control has no window in HTTP/2's sense. */
  private static final long NO_WINDOW = -1;

  /** How often something has happened, and when it last did. A reader may be a moment behind. */
  public static final class Tally {
    private final LongAdder count = new LongAdder();
    private long lastMillis;

    public void add() {
      count.increment();
      long now = System.currentTimeMillis();
      if (now != lastMillis) {
        lastMillis = now;
      }
    }

    private long lastNanos() {
      return MILLISECONDS.toNanos(lastMillis);
    }
  }

  public final Tally callsMade = new Tally();
  public final Tally callsServed = new Tally();

  final LongAdder callsSucceeded = new LongAdder();
  final LongAdder callsFailed = new LongAdder();
  final Tally messagesSent = new Tally();
  final Tally messagesReceived = new Tally();
  final LongAdder keepAlivesSent = new LongAdder();

  TransportStats toStats() {
    return new TransportStats(
        callsMade.count.sum() + callsServed.count.sum(),
        callsMade.lastNanos(),
        callsServed.lastNanos(),
        callsSucceeded.sum(),
        callsFailed.sum(),
        messagesSent.count.sum(),
        messagesReceived.count.sum(),
        keepAlivesSent.sum(),
        messagesSent.lastNanos(),
        messagesReceived.lastNanos(),
        NO_WINDOW,
        NO_WINDOW);
  }
}
