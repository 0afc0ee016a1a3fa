package org.cuttle;

/**
 * One messenger in a group, as known from its datagrams, which anyone can forge. Any thread may use
 * it.
 */
public final class Member {
  final Flow flow;
  private final long id;

  // The rest is its worker's.
  int incarnation = -1;
  long lastHeardNanos;
  private long nextPublished = -1;
  private long nextDirect = -1;

  @SuppressWarnings("NullAway") // The flow only stores this reference.
  Member(Membership membership, long id) {
    this.id = id;
    this.flow = new Flow(membership, this);
  }

  /** Returns a random number that it keeps until its last subscriber leaves. */
  public long id() {
    return id;
  }

  /** Returns whether it is this very messenger. */
  public boolean isSelf() {
    return id == flow.membership.id;
  }

  @Override
  public String toString() {
    return "member %016x".formatted(id);
  }

  /** Takes a datagram's number. Returns how many were skipped, or -1 if it is not a new one. */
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
}
