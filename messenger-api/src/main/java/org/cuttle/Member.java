package org.cuttle;

/**
 * One messenger in a group, as known from its datagrams, which anyone can forge. Any thread may use
 * it.
 */
public interface Member {
  /**
   * Returns a random number that identifies the member. The member keeps that number until its last
   * subscriber leaves the group.
   */
  long id();

  /** Returns whether the member is the local messenger. */
  boolean isSelf();
}
