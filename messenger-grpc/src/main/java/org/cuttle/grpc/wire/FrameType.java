package org.cuttle.grpc.wire;

/**
 * The Cuttle message types that are reserved for gRPC, and the codes with which a request fails. In
 * a message that belongs to a call, the low four bits of the type say which parts of the call the
 * message has.
 */
public final class FrameType {
  /** "gRP", in ASCII. */
  static final int BASE = 0x67525000;

  static final int HEADERS = 1;
  static final int MESSAGE = 2;
  static final int COMPRESSED = 4;
  static final int END = 8;

  /** An empty request that either end answers at once. A client's first request is one. */
  public static final int PING = BASE | 0x10;

  /** A server asks its client to make new calls on another connection. */
  public static final int GO_AWAY = BASE | 0x20;

  /** As {@link #GO_AWAY}, and the client should ping less often. */
  public static final int TOO_MANY_PINGS = BASE | 0x30;

  /** The code with which a server fails a call that it has not begun. */
  public static final int REFUSED = 1;

  /** A server that cancels a call fails it with this code plus that of the status. */
  public static final int CANCELLED = 256;

  private FrameType() {}

  public static boolean isGrpc(int type) {
    return (type & ~0xFF) == BASE;
  }
}
