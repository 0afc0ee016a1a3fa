package org.cuttle.internal.frame;

/** The largest front and data that one end takes in a message. */
public record Sizes(int frontBytes, int dataBytes) {
  public boolean allow(int front, int data) {
    return front <= frontBytes && data <= dataBytes;
  }

  public Sizes within(Sizes other) {
    return new Sizes(Math.min(frontBytes, other.frontBytes), Math.min(dataBytes, other.dataBytes));
  }
}
