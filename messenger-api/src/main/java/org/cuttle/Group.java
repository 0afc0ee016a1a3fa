package org.cuttle;

import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * One subscriber's place in a multicast group, from {@link Messenger#join}. Any thread may call it,
 * and no method blocks.
 *
 * <p>Datagrams are <b>neither reliable nor authenticated</b>. They may be lost, and anyone on the
 * network can read and forge them, whatever the messenger's TLS settings. None is delivered
 * damaged, twice, or after a later one of its sender's. What a member publishes comes back to its
 * own subscribers too, if the device loops it back.
 */
public final class Group implements AutoCloseable {
  /**
   * How much one subscriber may retain. Beyond that it alone misses datagrams, which are counted.
   */
  static final int MAX_RETAINED_BYTES = 4 << 20;

  private static final ThreadLocal<Envelope> SPARE = ThreadLocal.withInitial(() -> new Envelope(0));

  final Membership membership;
  final Subscriber subscriber;
  final LandedDatagram view;
  final AtomicInteger retainedBytes = new AtomicInteger();

  private final AtomicBoolean open = new AtomicBoolean(true);

  @SuppressWarnings("NullAway") // The view stores this reference, and uses it only later.
  Group(Membership membership, Subscriber subscriber) {
    this.membership = membership;
    this.subscriber = subscriber;
    this.view = new LandedDatagram(this);
  }

  /** Returns the group's address. */
  public Address address() {
    return membership.address;
  }

  /** Returns the most data that a datagram can carry on this path. */
  public int maxDataBytes() {
    return membership.maxDataBytes;
  }

  /** As {@link #publish(Envelope)}. */
  public SendResult publish(int type, byte[] data) {
    Envelope spare = SPARE.get();
    try {
      return publish(spare.type(type).data(data));
    } finally {
      spare.clear();
    }
  }

  /**
   * Sends an envelope's type and data to every member. The data is copied or shared as by {@link
   * Connection#send(Envelope)}. BACK_PRESSURED means that the worker is behind, and no event
   * follows it.
   *
   * @throws IllegalArgumentException if it has a front, or more than {@link #maxDataBytes}
   */
  public SendResult publish(Envelope datagram) {
    return isOpen() ? membership.toAll.offer(datagram) : SendResult.CLOSED;
  }

  /** As {@link #publish(Envelope)}, to one member that has been heard from in this group. */
  public SendResult send(Member member, Envelope datagram) {
    if (member.flow.membership != membership) {
      throw new IllegalArgumentException(member + " was not heard from in " + this);
    }
    return isOpen() ? member.flow.offer(datagram) : SendResult.CLOSED;
  }

  /** Returns whether this subscriber is still in the group. */
  public boolean isOpen() {
    return open.get() && !membership.hasEnded();
  }

  /**
   * Leaves the group. A callback that has begun may still finish. Retained datagrams stay valid.
   */
  @Override
  public void close() {
    if (open.getAndSet(false)) {
      membership.station.engine.groups.leave(this);
    }
  }

  @Override
  public String toString() {
    return "the group " + address();
  }
}
