package org.cuttle.grpc.call;

import io.grpc.Status;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.concurrent.TimeoutException;
import org.cuttle.MessageStream;
import org.cuttle.RetainedMessage;
import org.cuttle.grpc.wire.FrameDecoder;
import org.cuttle.grpc.wire.Part;
import org.cuttle.grpc.wire.Part.Body;
import org.cuttle.grpc.wire.Part.End;
import org.jspecify.annotations.Nullable;

/**
 * The parts of a call that have arrived, and how many messages its listener has asked for. It takes
 * one message from the stream ahead of that demand, because headers and the end need none. The rest
 * wait under Cuttle's flow control. Any thread may call it.
 */
public final class Inbound {
  private final int maxMetadataBytes;
  private final Status statusAtFinish;
  private final ArrayDeque<Part> parts = new ArrayDeque<>(3);
  private @Nullable MessageStream stream;
  private long demand;
  private boolean closed;
  private boolean hasReceived;

  /**
   * {@code statusAtFinish} is what it means if the other end finishes the stream, and sends no end.
   */
  public Inbound(int maxMetadataBytes, Status statusAtFinish) {
    this.maxMetadataBytes = maxMetadataBytes;
    this.statusAtFinish = statusAtFinish;
  }

  /** Takes over a frame. Throws {@link StatusRuntimeException} if that is malformed. */
  public synchronized void add(RetainedMessage frame) {
    if (closed) {
      frame.close();
      return;
    }
    hasReceived = true;
    FrameDecoder.decode(frame, maxMetadataBytes, parts);
    closed = parts.peekLast() instanceof End;
  }

  /** As {@link #add}, for the only frame of a call that has no stream. */
  public synchronized void addLast(RetainedMessage frame) {
    add(frame);
    finish();
  }

  /** Reads on from a stream, and does what {@link #fill} does. */
  public synchronized boolean attach(MessageStream stream) throws IOException, TimeoutException {
    this.stream = stream;
    return fill();
  }

  public synchronized boolean hasReceived() {
    return hasReceived;
  }

  /** Returns whether that has made a part due. */
  public synchronized boolean request(int messages) {
    if (messages < 0) {
      throw new IllegalArgumentException("Number requested must be non-negative");
    }
    demand += messages;
    return isDue();
  }

  /** Reads ahead, and returns whether a part is due. A stream's failure is thrown only once. */
  public synchronized boolean fill() throws IOException, TimeoutException {
    while (parts.isEmpty() && !closed && stream != null) {
      MessageStream source = stream;
      stream = null;
      RetainedMessage frame = source.poll();
      stream = source;
      if (frame != null) {
        add(frame);
      } else if (source.isFinished()) {
        finish();
      } else {
        break;
      }
    }
    return isDue();
  }

  /** Hands over the next part, if one is due. */
  public synchronized @Nullable Part next() throws IOException, TimeoutException {
    if (!fill()) {
      return null;
    }
    demand -= parts.peek() instanceof Body ? 1 : 0;
    return parts.remove();
  }

  /** Frees what has arrived, and whatever still does. */
  public synchronized void discard() {
    closed = true;
    while (!parts.isEmpty()) {
      if (parts.remove() instanceof Body body) {
        body.holder().close();
      }
    }
  }

  private void finish() {
    if (!closed) {
      parts.add(new End(statusAtFinish));
      closed = true;
    }
  }

  private boolean isDue() {
    return !parts.isEmpty() && (demand > 0 || !(parts.peek() instanceof Body));
  }
}
