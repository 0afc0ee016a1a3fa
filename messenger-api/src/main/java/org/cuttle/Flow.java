package org.cuttle;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.cuttle.frame.DatagramHeader;
import org.cuttle.frame.Header;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Parcel;
import org.cuttle.transport.Endpoint;
import org.jspecify.annotations.Nullable;

/** The datagrams from one membership to its group, or to one member. Any thread may offer one. */
final class Flow implements Handoff.Taker {
  /** So that datagrams leave room in the worker's ring for connections. */
  private static final int MAX_ON_THEIR_WAY = Handoffs.RING_SLOTS / 4;

  final Membership membership;

  /** Null for the whole group, and for a member that has to be heard from again. Its worker's. */
  Endpoint.@Nullable Route route;

  private final DatagramHeader header;
  private final @Nullable Member member;
  private final boolean direct;
  private long sequence;

  Flow(Membership membership, @Nullable Member member) {
    this.membership = membership;
    this.member = member;
    this.direct = member != null;
    this.header = new DatagramHeader(membership.number, membership.id, direct);
    // A member that is forgotten and then heard from again must go on with higher numbers.
    this.sequence = membership.sentDirectly;
  }

  SendResult offer(Envelope envelope) {
    Parcel datagram = envelope.seal(Header.MESSAGE, 0, null);
    check(datagram);
    Station station = membership.station;
    if (station.worker.isCurrent() && membership.onTheirWay.get() == 0) {
      transmit(datagram);
      return SendResult.ACCEPTED;
    }
    boolean taken = false;
    try {
      taken =
          membership.onTheirWay.incrementAndGet() <= MAX_ON_THEIR_WAY
              && (station.handoffs.offer(this, datagram, 0, null, false)
                  || station.handoffs.offer(this, datagram, 0, null, true));
    } finally {
      if (!taken) {
        membership.onSettled();
      }
    }
    return taken ? SendResult.ACCEPTED : SendResult.BACK_PRESSURED;
  }

  @Override
  public void takeOver(Parcel datagram, int epoch, int copiedBytes) {
    try {
      transmit(datagram);
    } finally {
      membership.onSettled();
    }
  }

  void dropRoute() {
    if (route != null) {
      route.close();
      route = null;
    }
  }

  private void check(Parcel datagram) {
    if (datagram.front.length() > 0) {
      throw new IllegalArgumentException("A datagram has no front. Put those bytes in its data.");
    }
    if (datagram.data.length() > membership.maxDataBytes) {
      membership.station.engine.sharedCounters.addShared(Counter.DATAGRAMS_TOO_LARGE, 1);
      throw new IllegalArgumentException(
          "Cannot send %d bytes to %s: its path's MTU allows %d. Use a connection."
              .formatted(datagram.data.length(), membership.address, membership.maxDataBytes));
    }
  }

  /** A datagram that is dropped here takes a number too, so that its receivers count the gap. */
  private void transmit(Parcel datagram) {
    Member current =
        member == null || route != null ? member : membership.reception.find(member.id());
    if (current != null && current != member) {
      current.flow.transmit(datagram); // It was forgotten, and has been heard from again.
      return;
    }
    Endpoint endpoint = membership.joinedEndpoint();
    boolean sent = false;
    try {
      ByteBuffer out =
          endpoint == null
                  || (direct && route == null)
                  || datagram.data.length() > membership.maxDataBytes
              ? null
              : endpoint.claim();
      sent = endpoint != null && out != null && send(endpoint, out, datagram);
    } catch (IOException e) {
      membership.onSendFailed(e);
    }
    sequence++;
    membership.sentDirectly += direct ? 1 : 0;
    membership.station.counters.add(sent ? Counter.DATAGRAMS_SENT : Counter.DATAGRAMS_DROPPED, 1);
  }

  private boolean send(Endpoint endpoint, ByteBuffer out, Parcel datagram) throws IOException {
    int length = datagram.data.length();
    datagram.data.copyTo(out, DatagramHeader.BYTES);
    header.write(out, datagram.type, sequence, membership.incarnation, length, membership.checksum);
    try {
      return endpoint.send(route, DatagramHeader.BYTES + length);
    } catch (IOException e) {
      if (!direct) {
        throw e;
      }
      dropRoute(); // It may be only that member that has gone. Looking for it can be slow.
      return false;
    }
  }
}
