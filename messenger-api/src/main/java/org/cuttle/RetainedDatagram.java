package org.cuttle;

import org.cuttle.internal.group.DatagramContents;
import org.cuttle.internal.group.Subscription;
import org.cuttle.internal.message.CloseGuard;

/**
 * A datagram that is valid until it is closed. One thread at a time may read it, and it must be
 * closed once, by any thread.
 */
public final class RetainedDatagram extends Datagram implements AutoCloseable {
  private final DatagramContents contents;
  private final CloseGuard guard = new CloseGuard("datagram");

  private RetainedDatagram(Subscription subscription, DatagramContents contents) {
    super(subscription);
    this.contents = contents;
  }

  static RetainedDatagram of(Subscription subscription, DatagramContents kept) {
    RetainedDatagram datagram = new RetainedDatagram(subscription, kept);
    return datagram.guard.watch(datagram, subscription.leaks());
  }

  /** Releases the datagram's memory. Closing it twice throws {@link IllegalStateException}. */
  @Override
  public void close() {
    guard.close();
    subscription.release(contents);
  }

  @Override
  DatagramContents contents() {
    guard.checkOpen();
    return contents;
  }
}
