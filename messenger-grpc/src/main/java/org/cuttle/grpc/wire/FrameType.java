package org.cuttle.grpc.wire;

/**
 * The message types that gRPC takes for itself. The low byte says which parts of a call a message
 * has.
 */
public final class FrameType {
  /**
   * The code with which a server fails a call that it has not begun, so that the channel may try
   * again.
   */
  public static final int REFUSED = 1;

  static final int HEADERS = 1;
  static final int MESSAGE = 2;
  static final int COMPRESSED = 4;
  static final int END = 8;

  /** "gRP", in ASCII. */
  static final int BASE = 0x67525000;

  private FrameType() {}

  public static boolean isGrpc(int type) {
    return (type & ~0xFF) == BASE;
  }
}
