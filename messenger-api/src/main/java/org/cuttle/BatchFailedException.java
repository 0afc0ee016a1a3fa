package org.cuttle;

import java.io.IOException;

/**
 * A {@link Connection#get} or a {@link Connection#put} has failed because something is wrong with
 * its batch or its region's handle. The connection goes on, and has lost nothing. Any thread may
 * read this exception.
 */
public final class BatchFailedException extends IOException {
  private static final long serialVersionUID = 4630217795126604381L;

  /** Why a batch has failed. */
  public enum Reason {
    /** The handle has been revoked or forged, is meant for another peer, or predates a restart. */
    INVALID_HANDLE,
    /** The region was not published with the access that the get or the put needs. */
    NO_ACCESS,
    /** A range does not lie within the region. */
    OUT_OF_BOUNDS,
    /** A range's bytes do not have the checksum that the batch gives. */
    WRONG_CHECKSUM
  }

  private final Reason reason;

  /** Makes an exception whose message names the peer and the cause. */
  public BatchFailedException(Reason reason, String message) {
    super(message);
    this.reason = reason;
  }

  /** Returns why the batch has failed. */
  public Reason reason() {
    return reason;
  }
}
