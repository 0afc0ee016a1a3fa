package org.cuttle;

import org.cuttle.internal.frame.Header;
import org.cuttle.internal.group.GroupMember;
import org.cuttle.internal.group.Subscription;
import org.cuttle.internal.message.OutgoingMessage;
import org.cuttle.internal.session.MessageDescriptor;
import org.jspecify.annotations.Nullable;

/**
 * One subscriber's membership of a multicast group, from {@link Messenger#join}. Any thread may
 * call it, and no method blocks.
 *
 * <p>Datagrams are <b>neither reliable nor authenticated</b>. They may be lost, and anyone on the
 * network can read and forge them, whatever the messenger's TLS settings. No datagram is delivered
 * damaged, twice, or after a later one from the same sender. What a member publishes comes back to
 * its own subscribers too, if the device loops it back.
 */
public final class Group implements AutoCloseable {

  final Subscription subscription;

  Group(Subscription subscription) {
    this.subscription = subscription;
  }

  /** Returns the group's address. */
  public Address address() {
    return subscription.address();
  }

  /**
   * Returns the most data that a datagram can carry, which depends on the MTU of the group's
   * network interface.
   */
  public int maxDataBytes() {
    return subscription.sender().maxDataBytes();
  }

  /** As {@link #publish(Envelope)}. */
  public SendResult publish(int type, byte[] data) {
    Envelope spare = OutgoingMessage.spareEnvelope();
    try {
      return publish(spare.type(type).data(data));
    } finally {
      spare.clear();
    }
  }

  /**
   * Sends an envelope's type and data to every member. The data is copied or shared as by {@link
   * Connection#send(Envelope)}. {@link SendResult#BACK_PRESSURED} means that too many datagrams are
   * waiting for the worker. No callback says when to try again.
   *
   * @throws IllegalArgumentException if the envelope has a front, a context, or more data than
   *     {@link #maxDataBytes}
   */
  public SendResult publish(Envelope datagram) {
    return offer(datagram, null);
  }

  /** As {@link #publish(Envelope)}, to one member that has been heard from in this group. */
  public SendResult send(Member member, Envelope datagram) {
    if (!(member instanceof GroupMember known && subscription.knows(known))) {
      throw new IllegalArgumentException(member + " was not heard from in " + this);
    }
    return offer(datagram, known);
  }

  /** Returns whether this subscriber is still in the group. */
  public boolean isOpen() {
    return subscription.isOpen();
  }

  /**
   * Leaves the group. A callback that has begun may still finish. Retained datagrams stay valid.
   */
  @Override
  public void close() {
    subscription.close();
  }

  @Override
  public String toString() {
    return "the group " + address();
  }

  private SendResult offer(Envelope datagram, @Nullable GroupMember to) {
    MessageDescriptor sealed = OutgoingMessage.of(datagram).seal(Header.MESSAGE, to);
    if (sealed.hasContext) {
      throw new IllegalArgumentException(
          "Cannot send to "
              + this
              + ": a datagram carries no context. Put the values in its data.");
    }
    return isOpen() ? subscription.sender().offer(sealed) : SendResult.CLOSED;
  }
}
