package org.cuttle.grpc.wire;

import io.grpc.Metadata;
import io.grpc.Status;
import org.cuttle.RetainedMessage;

/** What one end of a call receives: headers, any number of messages, and then an end. */
public sealed interface Part {
  /** Opens one direction of a call. A server's headers have an empty method and authority. */
  record Headers(String method, String authority, Metadata metadata) implements Part {}

  /**
   * A serialised message, which is the data of {@code holder}. Whoever has the part must close
   * {@code holder}.
   */
  record Body(RetainedMessage holder, boolean compressed) implements Part {}

  /** Ends one direction. A client's end has no trailers, and its status is OK. */
  record End(Status status, Metadata trailers) implements Part {
    public End(Status status) {
      this(status, new Metadata());
    }
  }
}
