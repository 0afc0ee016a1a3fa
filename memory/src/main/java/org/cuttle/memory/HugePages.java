package org.cuttle.memory;

/**
 * Whether a {@link Cluster} gets its memory from huge pages. Huge pages need Linux and {@code
 * --enable-native-access}. Immutable.
 */
public enum HugePages {
  /**
   * Uses huge pages. If there are not enough, allocation fails with an error that gives the cause
   * and the cure.
   */
  REQUIRED,
  /** Uses huge pages if they can be had. Otherwise it uses ordinary pages, and logs why. */
  PREFERRED,
  /** Ordinary pages. Needs no JVM flag and works on every system. */
  OFF
}
