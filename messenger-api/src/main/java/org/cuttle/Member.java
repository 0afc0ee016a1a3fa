package org.cuttle;

/**
 * One messenger in a group, as known from its datagrams, which anyone can forge. Any thread may use
 * it.
 */
public interface Member {
  /** Returns a random number that it keeps until its last subscriber leaves. */
  long id();

  /** Returns whether it is this very messenger. */
  boolean isSelf();
}
