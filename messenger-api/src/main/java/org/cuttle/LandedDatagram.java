package org.cuttle;

import org.jspecify.annotations.Nullable;

/**
 * The one datagram object of a subscriber. It points at each datagram in turn, for one callback.
 */
final class LandedDatagram extends Datagram {
  private @Nullable DatagramContents contents;

  LandedDatagram(Group group) {
    super(group);
  }

  void pointAt(@Nullable DatagramContents contents) {
    this.contents = contents;
    position = 0;
  }

  @Override
  DatagramContents contents() {
    DatagramContents current = contents;
    if (current == null || !group.membership.station.worker.isCurrent()) {
      throw new IllegalStateException(
          "A datagram is valid only during its callback. Call retain() to keep it.");
    }
    return current;
  }
}
