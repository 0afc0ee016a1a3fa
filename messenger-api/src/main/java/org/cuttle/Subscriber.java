package org.cuttle;

/**
 * Receives the datagrams of a group that was joined with {@link Messenger#join}. It runs on a
 * worker, and must not block.
 */
@FunctionalInterface
public interface Subscriber {
  /**
   * Called for each datagram that arrives. The datagram is valid only during this call, unless you
   * {@linkplain Datagram#retain retain} it.
   */
  void onDatagram(Group group, Datagram datagram);
}
