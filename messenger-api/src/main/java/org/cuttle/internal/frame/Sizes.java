package org.cuttle.internal.frame;

/** The largest front and data that one end takes in a message. */
public record Sizes(int frontBytes, int dataBytes) {
  public boolean allow(int front, int data) {
    return front <= frontBytes && data <= dataBytes;
  }

  /** Returns the lower of each. That is mostly this very object, which connections then share. */
  public Sizes within(Sizes other) {
    return other.allow(frontBytes, dataBytes)
        ? this
        : new Sizes(Math.min(frontBytes, other.frontBytes), Math.min(dataBytes, other.dataBytes));
  }
}
