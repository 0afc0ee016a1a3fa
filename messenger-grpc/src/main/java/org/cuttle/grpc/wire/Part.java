package org.cuttle.grpc.wire;

import io.grpc.Metadata;
import io.grpc.Status;
import org.cuttle.RetainedMessage;

/** What one end of a call receives: headers, any number of messages, and then an end. */
public sealed interface Part {
  /**
   * Opens one direction of a call. A server's headers have no method, authority or time-out.
   *
   * @param encoding how the messages that follow are compressed, or empty
   * @param acceptedEncodings those that the sender can read, with commas between
   */
  record Headers(
      String method,
      String authority,
      long timeoutNanos,
      String encoding,
      String acceptedEncodings,
      Metadata metadata)
      implements Part {
    public static final long NO_TIMEOUT = -1;

    public static Headers ofResponse(String encoding, Metadata metadata) {
      return new Headers("", "", NO_TIMEOUT, encoding, "", metadata);
    }
  }

  /**
   * A serialised message, which is the data of {@code holder}. Whoever has the part must close
   * that.
   */
  record Body(RetainedMessage holder, boolean compressed) implements Part {}

  /** Ends one direction. A client's end has no trailers, and its status is OK. */
  record End(Status status, Metadata trailers) implements Part {
    public End(Status status) {
      this(status, new Metadata());
    }
  }
}
