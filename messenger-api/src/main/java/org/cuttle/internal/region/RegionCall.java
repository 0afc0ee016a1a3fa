package org.cuttle.internal.region;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.function.Consumer;
import org.cuttle.BackPressureException;
import org.cuttle.BatchFailedException.Reason;
import org.cuttle.FailureKind;
import org.cuttle.Message;
import org.cuttle.RegionHandle;
import org.cuttle.RequestFailedException;
import org.cuttle.SendResult;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.RegionRequest;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.message.MessageView;
import org.cuttle.internal.request.PendingCall;
import org.cuttle.internal.request.Requests;
import org.cuttle.internal.send.Outbox;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.jspecify.annotations.Nullable;

/**
 * A request about one of the peer's regions: for its key, or to get or put one slice. The peer's
 * worker answers it, and the peer's application never sees it. Only the connection's worker may use
 * it.
 */
final class RegionCall extends PendingCall {
  /** A call outlasts its transfer by this much, so that the transfer's own time-out is reported. */
  private static final long SLACK_NANOS = 1_000_000_000;

  private final Consumer<MessageDescriptor> onReply;
  private final Consumer<Exception> onFailure;

  RegionCall(Consumer<MessageDescriptor> onReply, Consumer<Exception> onFailure) {
    super(false);
    this.onReply = onReply;
    this.onFailure = onFailure;
  }

  /** Returns the failure of a transfer, one of whose requests has failed with {@code cause}. */
  static IOException failureOf(Transfer transfer, Exception cause) {
    if (!(cause instanceof RequestFailedException refused)) {
      // The cause may say that this request was never sent, which need not hold for the others.
      return new IOException(transfer.explain(String.valueOf(cause.getMessage())), cause);
    }
    return switch (refused.code()) {
      case RegionRequest.INVALID_HANDLE ->
          transfer.refusal(Reason.INVALID_HANDLE, refused.reason());
      case RegionRequest.NO_ACCESS -> transfer.refusal(Reason.NO_ACCESS, refused.reason());
      case RegionRequest.OUT_OF_BOUNDS -> transfer.refusal(Reason.OUT_OF_BOUNDS, refused.reason());
      default -> new IOException(transfer.explain(refused.reason()));
    };
  }

  /**
   * Sends the request that moves {@code slice}, or without one the request for a key. Returns false
   * if there is no room for it, and the connection is then reviewed when there may be.
   */
  boolean trySend(
      Transfer transfer, @Nullable Slice slice, Requests requests, Outbox outbox, long nowNanos)
      throws IOException {
    if (requests.isAwaitingRoom()) {
      return false;
    }
    SendResult result = SendResult.BACK_PRESSURED;
    try {
      requests.admit(this, Math.max(0, transfer.deadlineNanos - nowNanos) + SLACK_NANOS);
      result = outbox.offer(describe(transfer, slice));
    } catch (BackPressureException tooManyRequests) {
      return false;
    } finally {
      if (result != SendResult.ACCEPTED) {
        uncount();
      }
    }
    if (result == SendResult.CLOSED) {
      throw KindMark.mark(new IOException("the connection is closed"), FailureKind.CLOSED);
    }
    return result == SendResult.ACCEPTED;
  }

  /** Gives the call up. Its request is dropped if it has not left, and so is its reply. */
  void cancel() {
    abandon();
  }

  @Override
  public boolean keepsReply() {
    return false;
  }

  /** A peer that is draining still serves its regions, so that batches can finish. */
  @Override
  protected boolean isRefusable() {
    return false;
  }

  @Override
  public void onReply(Message reply) {
    if (!isDone()) {
      onReply.accept(((MessageView) reply).descriptor());
    }
    forget();
  }

  @Override
  protected void onFailure(Exception cause) {
    onFailure.accept(cause);
  }

  private MessageDescriptor describe(Transfer transfer, @Nullable Slice slice) {
    int pieces = slice == null || slice.isWritten ? 0 : slice.pieces();
    ByteBuffer front =
        ByteBuffer.allocate(RegionHandle.BYTES + pieces * RegionRequest.PIECE_BYTES)
            .order(LITTLE_ENDIAN)
            .put(transfer.handle.toArray());
    for (int i = 0; slice != null && i < pieces; i++) {
      front.putLong(slice.regionOffset(i)).putInt(slice.length(i));
    }
    MessageDescriptor request = new MessageDescriptor();
    request.kind = Header.REQUEST;
    request.circuit = Circuits.REGIONS;
    request.type =
        slice == null ? RegionRequest.OPEN : transfer.isPut ? RegionRequest.PUT : RegionRequest.GET;
    request.tracker = this;
    request.front.set(front, 0, front.capacity());
    if (slice != null && pieces > 0 && transfer.isPut) {
      request.data.set(slice, slice.bytes());
    }
    return request;
  }
}
