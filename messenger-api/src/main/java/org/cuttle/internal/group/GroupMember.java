package org.cuttle.internal.group;

import org.cuttle.Member;
import org.cuttle.transport.Endpoint;
import org.jspecify.annotations.Nullable;

/**
 * One messenger that has been heard from in a group. Any thread may call the public methods, and
 * only the group's worker may use the rest.
 */
public final class GroupMember implements Member {
  private final long id;
  private final long heardBy;

  /** Null if it has to be heard from again before anything can be sent to it. */
  Endpoint.@Nullable Route route;

  int incarnation = -1;
  long lastHeardNanos;

  /** The number of the next datagram to it, or -1 before the first. */
  long nextToSend = -1;

  private long nextPublished = -1;
  private long nextDirect = -1;

  /**
   * Makes the member with that {@code id}. {@code heardBy} is the id of this messenger's own
   * membership, which has heard from it.
   */
  GroupMember(long id, long heardBy) {
    this.id = id;
    this.heardBy = heardBy;
  }

  @Override
  public long id() {
    return id;
  }

  @Override
  public String toString() {
    return "member %016x".formatted(id);
  }

  @Override
  public boolean isSelf() {
    return id == heardBy;
  }

  boolean wasHeardBy(long membership) {
    return heardBy == membership;
  }

  /**
   * Takes a received datagram's number. Returns how many were skipped, or -1 if it is not a new
   * one.
   */
  long advance(long sequence, boolean direct) {
    long expected = direct ? nextDirect : nextPublished;
    if (sequence < Math.max(0, expected) || sequence == Long.MAX_VALUE) {
      return -1;
    }
    if (direct) {
      nextDirect = sequence + 1;
    } else {
      nextPublished = sequence + 1;
    }
    return expected < 0 ? 0 : sequence - expected;
  }

  void dropRoute() {
    if (route != null) {
      route.close();
      route = null;
    }
  }
}
