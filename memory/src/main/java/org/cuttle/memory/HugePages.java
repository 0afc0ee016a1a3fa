package org.cuttle.memory;

/**
 * Whether a {@link Cluster} is filled from huge pages. They need Linux and native access.
 * Immutable.
 */
public enum HugePages {
  /** Filling fails, with the cause and the cure, if there are not enough. */
  REQUIRED,
  /** Falls back to ordinary pages, and logs why. */
  PREFERRED,
  /** Ordinary pages. Needs no JVM flag and works on every system. */
  OFF
}
