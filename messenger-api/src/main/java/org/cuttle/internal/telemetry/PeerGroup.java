package org.cuttle.internal.telemetry;

import java.util.concurrent.atomic.LongAdder;
import org.cuttle.metrics.Counter;
import org.cuttle.metrics.Histogram;
import org.cuttle.metrics.PeerMetrics;

/**
 * The connections to one type of peer on one transport, and their measurements. Any thread may call
 * it.
 */
public final class PeerGroup implements PeerMetrics {
  /**
   * Adds up a level (a counter that rises and falls, such as queued bytes) over a group's
   * connections.
   */
  public interface Levels {
    long sum(PeerGroup group, Counter level);
  }

  private final LongAdder timeouts = new LongAdder();
  private final LongAdder pushBacks = new LongAdder();

  private final String peerType;
  private final String transport;
  private final Histogram requestLatency = new Histogram();
  private final Histogram queueTime = new Histogram();
  private final Levels levels;

  PeerGroup(String peerType, String transport, Levels levels) {
    this.peerType = peerType;
    this.transport = transport;
    this.levels = levels;
  }

  public void onTimeout() {
    timeouts.increment();
  }

  public void onPushBack() {
    pushBacks.increment();
  }

  @Override
  public String peerType() {
    return peerType;
  }

  @Override
  public String transport() {
    return transport;
  }

  @Override
  public Histogram requestLatency() {
    return requestLatency;
  }

  @Override
  public Histogram queueTime() {
    return queueTime;
  }

  @Override
  public long timeouts() {
    return timeouts.sum();
  }

  @Override
  public long pushBacks() {
    return pushBacks.sum();
  }

  @Override
  public long queuedBytes() {
    return levels.sum(this, Counter.QUEUED_BYTES);
  }

  @Override
  public long pendingRequests() {
    return levels.sum(this, Counter.PENDING_REQUESTS);
  }
}
