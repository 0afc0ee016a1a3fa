package org.cuttle.internal.group;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.Address;
import org.cuttle.SendResult;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.DatagramHeader;
import org.cuttle.internal.runtime.HandoffQueue;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.worker.Signal;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Endpoint;
import org.jspecify.annotations.Nullable;

/**
 * Sends a membership's datagrams, to its group or to one member. Any thread may call the public
 * methods.
 */
public final class DatagramSender implements HandoffQueue.Taker {
  /**
   * Datagrams do not count against the memory limit, so this bounds how many may be on their way
   * from other threads to the worker.
   */
  private static final int MAX_ON_THEIR_WAY = 1024;

  private final WorkerContext context;
  private final Counters anyThreadCounters;
  private final Address address;
  private final DatagramReceiver members;
  private final Signal review;
  private final HandoffQueue handoffs;
  private final DatagramHeader toGroup;
  private final DatagramHeader toMember;
  private final Checksum checksum = new Checksum();
  private final AtomicInteger onTheirWay = new AtomicInteger();
  private volatile int maxDataBytes;
  private volatile boolean ended;
  private @Nullable Endpoint endpoint;
  private @Nullable IOException failure;
  private int incarnation;
  private long published;
  private long sentDirectly;

  /**
   * Makes a sender that raises {@code review} when it has failed, or has ended and sent all that it
   * accepted.
   */
  DatagramSender(
      MessengerContext messenger,
      WorkerContext context,
      Address address,
      int groupNumber,
      long membershipId,
      DatagramReceiver members,
      Signal review) {
    this.context = context;
    this.anyThreadCounters = messenger.counters();
    this.handoffs =
        new HandoffQueue(context.worker(), messenger.allocator(), null, this, () -> false);
    this.address = address;
    this.members = members;
    this.review = review;
    this.toGroup = new DatagramHeader(groupNumber, membershipId, false);
    this.toMember = new DatagramHeader(groupNumber, membershipId, true);
  }

  public int maxDataBytes() {
    return maxDataBytes;
  }

  /** Sends a datagram to the {@link GroupMember} that is its tracker, or with none to the group. */
  public SendResult offer(MessageDescriptor datagram) {
    check(datagram);
    if (context.worker().isCurrent() && onTheirWay.get() == 0) {
      transmit(datagram);
      return SendResult.ACCEPTED;
    }
    boolean taken = false;
    try {
      if (onTheirWay.incrementAndGet() <= MAX_ON_THEIR_WAY) {
        handoffs.add(datagram, 0, null, 0);
        taken = true;
      }
    } finally {
      if (!taken) {
        onSettled();
      }
    }
    return taken ? SendResult.ACCEPTED : SendResult.BACK_PRESSURED;
  }

  @Override
  public void takeOver(MessageDescriptor datagram, int epoch, int copiedBytes) {
    try {
      transmit(datagram);
    } finally {
      onSettled();
    }
  }

  /** Any thread may call it. */
  void end() {
    ended = true;
    review.raise();
  }

  boolean hasEnded() {
    return ended;
  }

  boolean isIdle() {
    return onTheirWay.get() == 0;
  }

  boolean isJoined() {
    return endpoint != null;
  }

  @Nullable IOException failure() {
    return failure;
  }

  /**
   * Starts to use a new endpoint. Each datagram says how many endpoints this sender has had, so
   * that the other members notice the change and find their route to it again.
   */
  void onJoined(Endpoint endpoint, int maxDatagramBytes) {
    this.endpoint = endpoint;
    incarnation++;
    maxDataBytes = maxDatagramBytes - DatagramHeader.BYTES;
  }

  void onLeft() {
    endpoint = null;
    failure = null;
  }

  private void onSettled() {
    if (onTheirWay.decrementAndGet() == 0 && ended) {
      review.raise();
    }
  }

  private void check(MessageDescriptor datagram) {
    if (datagram.front.length() > 0) {
      throw new IllegalArgumentException("A datagram has no front. Put those bytes in its data.");
    }
    if (datagram.data.length() > maxDataBytes) {
      anyThreadCounters.addFromAnyThread(Counter.DATAGRAMS_TOO_LARGE, 1);
      throw new IllegalArgumentException(
          "Cannot send %d bytes to %s: its path's MTU allows %d. Use a connection."
              .formatted(datagram.data.length(), address, maxDataBytes));
    }
  }

  /** A datagram that is dropped here takes a number too, so that its receivers count the gap. */
  private void transmit(MessageDescriptor datagram) {
    GroupMember to = datagram.tracker instanceof GroupMember member ? members.latest(member) : null;
    long sequence = to == null ? published++ : nextSequence(to);
    boolean sent = false;
    try {
      sent =
          endpoint != null
              && (to == null || to.route != null)
              && datagram.data.length() <= maxDataBytes
              && send(endpoint, datagram, to, sequence);
    } catch (IOException e) {
      failure = e; // The endpoint may be in the middle of delivering, so it is replaced later.
      review.raise();
    }
    context.counters().add(sent ? Counter.DATAGRAMS_SENT : Counter.DATAGRAMS_DROPPED, 1);
  }

  /**
   * Returns the number of the next datagram to one member. A member that this end has forgotten may
   * still remember this end's numbers, so the numbers for a new member start above all that were
   * ever used.
   */
  private long nextSequence(GroupMember to) {
    to.nextToSend = to.nextToSend < 0 ? sentDirectly : to.nextToSend;
    sentDirectly++;
    return to.nextToSend++;
  }

  private boolean send(
      Endpoint endpoint, MessageDescriptor datagram, @Nullable GroupMember to, long sequence)
      throws IOException {
    ByteBuffer out = endpoint.claim();
    if (out == null) {
      return false;
    }
    int length = datagram.data.length();
    datagram.data.copyTo(out, DatagramHeader.BYTES);
    (to == null ? toGroup : toMember)
        .write(out, datagram.type, sequence, incarnation, length, checksum);
    try {
      return endpoint.send(to == null ? null : to.route, DatagramHeader.BYTES + length);
    } catch (IOException e) {
      if (to == null) {
        throw e;
      }
      // Only the route is dropped, and the endpoint stays. It may be only that member that has
      // gone, and looking for it again can be slow.
      to.dropRoute();
      return false;
    }
  }
}
