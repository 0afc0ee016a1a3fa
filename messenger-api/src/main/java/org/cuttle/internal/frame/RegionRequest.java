package org.cuttle.internal.frame;

/**
 * The constants for the layout of the requests about a published region. The front of each request
 * starts with the region's handle. In GET and PUT a list of pieces follows the handle. Each piece
 * is an offset of 8 bytes and a length of 4 bytes.
 */
public final class RegionRequest {
  /** Asks for a key to the region. The reply's front is the key, or is empty. */
  public static final int OPEN = 1;

  /** The reply's data is the pieces' bytes, end to end. */
  public static final int GET = 2;

  /** The request's data is the pieces' bytes, end to end. The reply is empty. */
  public static final int PUT = 3;

  // The codes of a FAILURE.
  public static final int MALFORMED = 0;
  public static final int INVALID_HANDLE = 1;
  public static final int NO_ACCESS = 2;
  public static final int OUT_OF_BOUNDS = 3;

  public static final int PIECE_BYTES = Long.BYTES + Integer.BYTES;

  /** A front with this many pieces fits the lowest limit that a peer may set. */
  public static final int MAX_PIECES = 64;

  /**
   * The most bytes that one request moves. It is small enough that the bytes are still in cache
   * when their checksum is computed.
   */
  public static final int MAX_BYTES = 256 * 1024;

  private RegionRequest() {}
}
