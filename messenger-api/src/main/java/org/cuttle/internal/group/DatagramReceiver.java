package org.cuttle.internal.group;

import static java.util.Objects.requireNonNullElse;

import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.stream.Stream;
import org.agrona.collections.Long2ObjectHashMap;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.DatagramHeader;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.worker.Worker;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Endpoint;
import org.jspecify.annotations.Nullable;

/**
 * Checks a membership's datagrams, knows who has sent them, and shows each to all its subscribers.
 * Only its worker may call it, except where a method says otherwise.
 */
public final class DatagramReceiver {
  public static final int MAX_MEMBERS = 4096;
  private static final long FORGET_AFTER_NANOS = 300_000_000_000L;

  private final Worker worker;
  private final Counters counters;
  private final int groupNumber;
  private final long membershipId;
  private final Checksum checksum = new Checksum();
  private final Long2ObjectHashMap<GroupMember> members = new Long2ObjectHashMap<>();
  private final DatagramContents landed = new DatagramContents();
  private volatile Subscription[] subscriptions = {};
  private long lastHeardOthersNanos;

  DatagramReceiver(WorkerContext context, int groupNumber, long membershipId) {
    this.worker = context.worker();
    this.counters = context.counters();
    this.groupNumber = groupNumber;
    this.membershipId = membershipId;
  }

  /** Any thread may call it. */
  synchronized void add(Subscription added) {
    subscriptions =
        Stream.concat(Stream.of(subscriptions), Stream.of(added)).toArray(Subscription[]::new);
  }

  /** Removes a subscription, and returns whether it was the last. Any thread may call it. */
  synchronized boolean remove(Subscription removed) {
    subscriptions =
        Stream.of(subscriptions).filter(each -> each != removed).toArray(Subscription[]::new);
    return subscriptions.length == 0;
  }

  long lastHeardOthersNanos() {
    return lastHeardOthersNanos;
  }

  void onDatagram(Endpoint endpoint, ByteBuffer buffer, int at, int length) {
    DatagramHeader.Verdict verdict =
        DatagramHeader.check(buffer.clear(), at, length, groupNumber, checksum);
    if (verdict != DatagramHeader.Verdict.SOUND) {
      counters.add(
          verdict == DatagramHeader.Verdict.CORRUPT
              ? Counter.DATAGRAMS_CORRUPT
              : Counter.DATAGRAMS_FOREIGN,
          1);
      return;
    }
    GroupMember sender = memberWith(DatagramHeader.sender(buffer, at));
    landed.direct = DatagramHeader.isDirect(buffer, at);
    long skipped =
        sender == null ? -1 : sender.advance(DatagramHeader.sequence(buffer, at), landed.direct);
    if (sender == null || skipped < 0) {
      counters.add(Counter.DATAGRAMS_DROPPED, 1);
      return;
    }
    onHeard(sender, endpoint, DatagramHeader.incarnation(buffer, at));
    counters.add(Counter.DATAGRAMS_MISSED, Math.min(skipped, Integer.MAX_VALUE));
    counters.add(Counter.DATAGRAMS_RECEIVED, 1);
    landed.sender = sender;
    landed.type = DatagramHeader.type(buffer, at);
    landed.data.set(buffer, at + DatagramHeader.BYTES, length - DatagramHeader.BYTES);
    for (Subscription subscription : subscriptions) {
      counters.add(Counter.DATAGRAMS_DROPPED, subscription.show(landed) ? 0 : 1);
    }
    landed.finish();
  }

  public void forgetSilentMembers(long nowNanos) {
    for (Iterator<GroupMember> each = members.values().iterator(); each.hasNext(); ) {
      GroupMember member = each.next();
      if (nowNanos - member.lastHeardNanos >= FORGET_AFTER_NANOS) {
        member.dropRoute();
        each.remove();
      }
    }
  }

  /**
   * Returns the current object for a member. It differs from {@code member} if the member was
   * forgotten and then heard from again.
   */
  GroupMember latest(GroupMember member) {
    return member.route != null ? member : requireNonNullElse(members.get(member.id()), member);
  }

  void dropRoutes() {
    members.values().forEach(GroupMember::dropRoute);
  }

  private @Nullable GroupMember memberWith(long id) {
    GroupMember member = members.get(id);
    if (member == null && members.size() < MAX_MEMBERS) {
      member = new GroupMember(id, membershipId);
      members.put(id, member);
    }
    return member;
  }

  private void onHeard(GroupMember member, Endpoint endpoint, int incarnation) {
    member.lastHeardNanos = worker.nowNanos();
    lastHeardOthersNanos = member.isSelf() ? lastHeardOthersNanos : member.lastHeardNanos;
    if (member.route == null || member.incarnation != incarnation) {
      member.dropRoute();
      member.route = endpoint.routeToSender();
      member.incarnation = incarnation;
    }
  }
}
