package org.cuttle.grpc.call;

import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.concurrent.TimeoutException;
import org.cuttle.MessageStream;
import org.cuttle.RetainedMessage;
import org.cuttle.grpc.wire.Frame;
import org.cuttle.grpc.wire.FrameDecoder;
import org.cuttle.grpc.wire.Part;
import org.cuttle.grpc.wire.Part.Body;
import org.cuttle.grpc.wire.Part.End;
import org.cuttle.grpc.wire.Part.Headers;
import org.jspecify.annotations.Nullable;

/**
 * The parts of a call that have arrived, and that gRPC's listener has not yet been given. The
 * listener asks for messages one by one, but this class reads up to 64 KiB ahead of what was asked
 * for. That is because headers and the call's end must be delivered unasked, and so that a short
 * call ends even if nobody reads it. Further messages wait under Cuttle's flow control. One thread
 * at a time may use it, but {@link #begin} may be called from another.
 */
public final class Inbound {
  private static final int READ_AHEAD_BYTES = 64 * 1024;

  private record Source(@Nullable RetainedMessage first, @Nullable MessageStream rest) {}

  private final int maxMetadataBytes;
  private final Status statusAtFinish;
  private final ArrayDeque<Part> parts = new ArrayDeque<>(3);
  private volatile @Nullable Source given;
  private @Nullable Exception failure;
  private long aheadBytes;
  private boolean begun;
  private boolean hasReceived;
  private boolean complete;

  /**
   * {@code statusAtFinish} is what it means if the other end finishes the stream, and sends no end.
   */
  public Inbound(int maxMetadataBytes, Status statusAtFinish) {
    this.maxMetadataBytes = maxMetadataBytes;
    this.statusAtFinish = statusAtFinish;
  }

  /** Takes over the first frame, and reads on from a stream. A call may lack either. */
  public void begin(@Nullable RetainedMessage first, @Nullable MessageStream rest) {
    given = new Source(first, rest);
  }

  /**
   * Hands over the next part, unless there is none yet or it is a message that is not wanted.
   * Throws {@link StatusRuntimeException} if a frame is malformed.
   */
  public @Nullable Part next(boolean wantsMessage) {
    readAhead();
    if (parts.peek() instanceof Body body) {
      if (!wantsMessage) {
        return null;
      }
      aheadBytes -= costOf(body);
    }
    return parts.poll();
  }

  /** Returns why the stream has failed, once all that came before has been handed over. */
  @Nullable Exception failure() {
    return parts.isEmpty() ? failure : null;
  }

  /** Returns whether all of the call has arrived, even if some has not been handed over. */
  boolean isComplete() {
    return complete;
  }

  /** Frees what has arrived. After a later {@link #begin}, it must be called again. */
  public void discard() {
    Source source = given;
    if (source != null && !begun) {
      begun = true;
      if (source.first() != null) {
        source.first().close();
      }
    }
    complete = true;
    while (!parts.isEmpty()) {
      if (parts.remove() instanceof Body body) {
        body.holder().close();
      }
    }
  }

  private void readAhead() {
    Source source = given;
    if (source == null) {
      return;
    }
    if (!begun) {
      begun = true;
      if (source.first() != null) {
        FrameDecoder.decode(source.first(), maxMetadataBytes, this::add);
      }
    }
    MessageStream stream = source.rest();
    try {
      while (!complete && (stream == null || aheadBytes < READ_AHEAD_BYTES)) {
        RetainedMessage frame = stream == null ? null : stream.poll();
        if (frame != null) {
          FrameDecoder.decode(frame, maxMetadataBytes, this::add);
        } else if (stream == null || stream.isFinished()) {
          add(new End(statusAtFinish));
        } else {
          return;
        }
      }
    } catch (IOException | TimeoutException e) {
      failure = e;
      complete = true;
    }
  }

  private void add(Part part) {
    switch (part) {
      case Headers _ -> {
        if (hasReceived) {
          throw Status.INTERNAL.withDescription("Headers came out of turn").asRuntimeException();
        }
      }
      case Body body -> aheadBytes += costOf(body);
      case End _ -> complete = true;
    }
    hasReceived = true;
    parts.add(part);
  }

  private static long costOf(Body body) {
    return (long) Frame.OVERHEAD_BYTES + body.holder().data().length();
  }
}
