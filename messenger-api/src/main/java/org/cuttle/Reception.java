package org.cuttle;

import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.stream.Stream;
import org.agrona.collections.Long2ObjectHashMap;
import org.cuttle.frame.DatagramHeader;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Endpoint;
import org.jspecify.annotations.Nullable;

/** Checks a membership's datagrams, and shows each to all its subscribers. Owned by its worker. */
final class Reception {
  static final int MAX_MEMBERS = 4096;

  private static final long FORGET_AFTER_NANOS = 300_000_000_000L;

  long lastHeardOthersNanos;

  private final Membership membership;
  private final Station station;
  private final Long2ObjectHashMap<Member> members = new Long2ObjectHashMap<>();
  private final DatagramContents landed = new DatagramContents();

  /** Replaced under the lock of {@link Groups}, on any thread. */
  private volatile Group[] subscribers = {};

  Reception(Membership membership) {
    this.membership = membership;
    this.station = membership.station;
  }

  void add(Group group) {
    Group[] all = Stream.concat(Stream.of(subscribers), Stream.of(group)).toArray(Group[]::new);
    subscribers = all;
  }

  void remove(Group group) {
    Group[] rest = Stream.of(subscribers).filter(each -> each != group).toArray(Group[]::new);
    subscribers = rest;
  }

  boolean hasSubscribers() {
    return subscribers.length > 0;
  }

  void onDatagram(Endpoint endpoint, ByteBuffer buffer, int at, int length) {
    DatagramHeader.Verdict verdict =
        DatagramHeader.check(buffer.clear(), at, length, membership.number, membership.checksum);
    if (verdict != DatagramHeader.Verdict.SOUND) {
      station.counters.add(
          verdict == DatagramHeader.Verdict.CORRUPT
              ? Counter.DATAGRAMS_CORRUPT
              : Counter.DATAGRAMS_FOREIGN,
          1);
      return;
    }
    Member sender = memberWith(DatagramHeader.sender(buffer, at));
    landed.direct = DatagramHeader.isDirect(buffer, at);
    long skipped =
        sender == null ? -1 : sender.advance(DatagramHeader.sequence(buffer, at), landed.direct);
    if (sender == null || skipped < 0) {
      station.counters.add(Counter.DATAGRAMS_DROPPED, 1);
      return;
    }
    onHeard(sender, endpoint, DatagramHeader.incarnation(buffer, at));
    station.counters.add(Counter.DATAGRAMS_MISSED, Math.min(skipped, Integer.MAX_VALUE));
    station.counters.add(Counter.DATAGRAMS_RECEIVED, 1);
    landed.sender = sender;
    landed.type = DatagramHeader.type(buffer, at);
    landed.data.set(buffer, at + DatagramHeader.BYTES, length - DatagramHeader.BYTES);
    for (Group group : subscribers) {
      show(group);
    }
    landed.finish();
  }

  void forgetSilentMembers(long nowNanos) {
    for (Iterator<Member> each = members.values().iterator(); each.hasNext(); ) {
      Member member = each.next();
      if (nowNanos - member.lastHeardNanos >= FORGET_AFTER_NANOS) {
        member.flow.dropRoute();
        each.remove();
      }
    }
  }

  @Nullable Member find(long id) {
    return members.get(id);
  }

  void dropRoutes() {
    members.values().forEach(member -> member.flow.dropRoute());
  }

  private @Nullable Member memberWith(long id) {
    Member member = members.get(id);
    if (member == null && members.size() < MAX_MEMBERS) {
      member = new Member(membership, id);
      members.put(id, member);
    }
    return member;
  }

  private void onHeard(Member member, Endpoint endpoint, int incarnation) {
    member.lastHeardNanos = station.worker.nowNanos();
    lastHeardOthersNanos = member.isSelf() ? lastHeardOthersNanos : member.lastHeardNanos;
    if (member.flow.route == null || member.incarnation != incarnation) {
      member.flow.dropRoute();
      member.flow.route = endpoint.routeToSender();
      member.incarnation = incarnation;
    }
  }

  private void show(Group group) {
    if (group.retainedBytes.get() >= Group.MAX_RETAINED_BYTES) {
      station.counters.add(Counter.DATAGRAMS_DROPPED, 1);
    } else if (group.isOpen()) {
      group.view.pointAt(landed);
      try {
        group.subscriber.onDatagram(group, group.view);
      } catch (Throwable e) {
        station.engine.warnings.warn(
            Warnings.Kind.CALLBACK_THREW, "A subscriber to " + group + " threw", e);
      }
      Callbacks.clearInterrupt();
      group.view.pointAt(null);
    }
  }
}
