package org.cuttle.internal.session;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.BlockList;
import org.cuttle.internal.buffer.Destination;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.CorruptFrameException;
import org.cuttle.internal.frame.Header;
import org.jspecify.annotations.Nullable;

/**
 * Puts together one large message that is arriving in fragments. It chooses the buffer in which the
 * data lands, and checks the data's checksum. The object is reused for later messages, and only the
 * session's worker may use it.
 */
final class Reassembly implements Destination.Writer {
  /** The size of the block that takes the data of a reply which nobody wants any more. */
  private static final int SINK_BYTES = 64 * 1024;

  private final Workspace workspace;
  private @Nullable ReceiveListener listener;
  private final CRC32C running = new CRC32C();
  private final MessageDescriptor message = new MessageDescriptor();
  private @Nullable Block front;
  private @Nullable Block data;

  /** The caller's buffer, while this message may write to it. */
  private @Nullable Destination destination;

  /** Whether the message's call has ended, so that the rest of its data is thrown away. */
  private boolean isUnwanted;

  private int headBytes;
  private int length;
  private int filled;

  Reassembly(Workspace workspace) {
    this.workspace = workspace;
  }

  /** Says whom to ask where the next message's data is to land. */
  Reassembly placedBy(ReceiveListener listener) {
    this.listener = listener;
    return this;
  }

  /** Keeps the message's description and front. Memory for its data is taken when that comes. */
  void begin(Header header, ByteBuffer bytes, int frontAt) {
    MessageDescriptor first = workspace.arrived;
    first.read(header, bytes, frontAt);
    message.describeAs(first);

    if (first.front.length() > 0) {
      front = first.front.shareOrCopy(workspace.pool);
      message.front.set(front.bytes(), 0, first.front.length());
    }
    headBytes = Header.BYTES + Header.idBytes(first.kind) + first.front.length();
    length = first.data.length();
    filled = 0;
    running.reset();
  }

  int headBytes() {
    return headBytes;
  }

  int length() {
    return length;
  }

  /** Returns how far the whole message moves its circuit. */
  long circuitBytes() {
    return (long) headBytes + length;
  }

  /** Returns the memory that it has taken from the pool. */
  long heldBytes() {
    return (front == null ? 0L : front.capacity()) + (data == null || message.placed ? 0 : length);
  }

  int filled() {
    return filled;
  }

  Block block() {
    if (data == null) {
      Block chosen = isUnwanted ? sink() : chooseBlock();
      message.placed = chosen != null;
      data = chosen != null ? chosen : workspace.pool.takeBulk(length);
    }
    return data;
  }

  @Nullable Destination destination() {
    return destination;
  }

  /** The message's call has ended, and the caller is waiting to have its buffer back. */
  @Override
  public void stop() {
    isUnwanted = true;
    dropData();
  }

  /** Returns the message if these were its last bytes. It is valid until {@link #clear}. */
  @Nullable MessageDescriptor onLanded(int bytes, int expectedChecksum)
      throws CorruptFrameException {
    Block block = block();
    int checksum =
        isUnwanted ? expectedChecksum : workspace.checksum.extend(running, block, filled, bytes);
    filled += bytes;
    if (filled < length) {
      return null;
    }
    if (checksum != expectedChecksum) {
      filled = 0;
      running.reset();
      throw new CorruptFrameException("a message's data fails its checksum", true);
    }
    leaveDestination();
    if (message.placed || length > Bundle.MAX_MESSAGE_BYTES) {
      message.data.set(block, 0, length);
    } else {
      // Hiding the block means that retaining these few bytes copies them, and does not keep a
      // page.
      message.data.set(block.bytes(), 0, length);
    }
    message.data.setChecksum(checksum);
    return message;
  }

  void clear() {
    message.clear();
    listener = null;
    if (front != null) {
      front.release();
      front = null;
    }
    isUnwanted = false;
    dropData();
  }

  private @Nullable Block chooseBlock() {
    Destination given = requireNonNull(listener).destinationOf(message, length);
    if (given == null || !given.tryEnter(this)) {
      return listener.place(message, length);
    }
    destination = given;
    return given.block().retain();
  }

  /** Returns a block of the message's length, whose parts are all the same small block. */
  private Block sink() {
    Block part = workspace.pool.take(SINK_BYTES);
    try {
      BlockList parts = new BlockList();
      for (long at = 0; at < length; at += SINK_BYTES) {
        parts.add(part, 0, SINK_BYTES);
      }
      return parts.toBlock();
    } finally {
      part.release();
    }
  }

  private void dropData() {
    if (data != null) {
      data.release();
      data = null;
    }
    leaveDestination();
  }

  private void leaveDestination() {
    Destination left = destination;
    if (left != null) {
      destination = null;
      left.leave(this);
    }
  }
}
