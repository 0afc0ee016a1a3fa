package org.cuttle.rdma;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.cuttle.rdma.verbs.Verbs;

/** Where one worker's simulated events arrive. */
final class SimulatedChannel implements Verbs.Channel {
  final ArrayDeque<Verbs.Event> events = new ArrayDeque<>();

  private final SimulatedVerbs verbs;
  private final Semaphore wakes = new Semaphore(0);

  SimulatedChannel(SimulatedVerbs verbs) {
    this.verbs = verbs;
  }

  @Override
  public Verbs.Id newId() {
    synchronized (verbs) {
      return verbs.born(new SimulatedId(verbs, this));
    }
  }

  @Override
  public Verbs.DatagramId newDatagramId() throws IOException {
    throw new IOException("the simulated device has no datagram service");
  }

  @Override
  public Verbs.Event nextEvent() {
    synchronized (verbs) {
      return events.poll();
    }
  }

  @Override
  public void await(long timeoutNanos) {
    try {
      if (!verbs.hasClock()
          && !takeNews()
          && wakes.tryAcquire(timeoutNanos, TimeUnit.NANOSECONDS)) {
        wakes.drainPermits();
      }
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  @Override
  public void wake() {
    wakes.release();
  }

  @Override
  public boolean takeNews() {
    verbs.runDueWork();
    synchronized (verbs) {
      return !events.isEmpty();
    }
  }

  @Override
  public void close() {
    verbs.died(this);
  }
}
