package org.cuttle;

import org.cuttle.internal.group.GroupMember;

/**
 * One messenger in a group, as known from its datagrams, which anyone can forge. Any thread may use
 * it.
 */
public final class Member {
  final GroupMember state;

  Member(GroupMember state) {
    this.state = state;
  }

  /** Returns a random number that it keeps until its last subscriber leaves. */
  public long id() {
    return state.id();
  }

  /** Returns whether it is this very messenger. */
  public boolean isSelf() {
    return state.isSelf();
  }

  @Override
  public String toString() {
    return "member %016x".formatted(id());
  }
}
