package org.cuttle;

/** Takes a group's datagrams. It runs on a worker, and must not block. */
@FunctionalInterface
public interface Subscriber {
  /** A datagram arrived. It is valid for this call, unless it is retained. */
  void onDatagram(Group group, Datagram datagram);
}
