package org.cuttle.internal.frame;

/**
 * The largest front and the largest data, in bytes, that one end accepts in a message. Immutable.
 */
public record Sizes(int frontBytes, int dataBytes) {
  public boolean allow(int front, int data) {
    return front <= frontBytes && data <= dataBytes;
  }

  /**
   * Returns the lower of the two limits for the front, and likewise for the data. The result is
   * usually this very object, so that connections do not each need a copy.
   */
  public Sizes within(Sizes other) {
    return other.allow(frontBytes, dataBytes)
        ? this
        : new Sizes(Math.min(frontBytes, other.frontBytes), Math.min(dataBytes, other.dataBytes));
  }
}
