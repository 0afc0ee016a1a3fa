package org.cuttle.grpc.call;

import io.grpc.Status;
import io.grpc.StatusRuntimeException;

/** Maps Cuttle's failures to gRPC statuses. */
public final class Statuses {
  private Statuses() {}

  /** For a call that was lost with its session, or was turned away. */
  public static Status ofLostCall(Throwable cause) {
    return cause instanceof StatusRuntimeException known
        ? known.getStatus()
        : Status.UNAVAILABLE.withDescription(cause.getMessage()).withCause(cause);
  }

  /**
   * For a send that threw. Cuttle throws {@link IllegalArgumentException} for a message that is
   * over either end's limit.
   */
  public static Status ofRefusedSend(RuntimeException cause) {
    return cause instanceof IllegalArgumentException
        ? Status.RESOURCE_EXHAUSTED.withDescription(cause.getMessage()).withCause(cause)
        : ofLostCall(cause);
  }
}
