package org.cuttle.internal.session;

import java.nio.ByteBuffer;
import java.util.Map;
import org.cuttle.internal.budget.Account;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.CallContext;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.Header;
import org.jspecify.annotations.Nullable;

/**
 * Describes a message on its way into or out of a session: its kind, circuit and type, and where
 * its front and data lie. A descriptor only points at those bytes and does not own them, and it can
 * be reused for another message. One thread at a time may use it.
 */
public class MessageDescriptor {
  public static final long NO_DEADLINE = Long.MAX_VALUE;

  public final Span front = new Span();
  public final Span data = new Span();
  public int kind;
  public int circuit;
  public int type;
  public long requestId;

  /** Whether its front starts with a {@link CallContext}. */
  public boolean hasContext;

  /**
   * Outbound: how long after the send it may still be started. The outbox turns this into a
   * deadline.
   */
  public long timeoutNanos = NO_DEADLINE;

  /** Outbound: the time past which it is not started. */
  public long deadlineNanos = NO_DEADLINE;

  /** For a request whose tracker is its handler: how long its reply may take. */
  public long replyTimeoutNanos;

  /**
   * For a request whose tracker is its handler: its place in the order of its messenger's requests.
   */
  public long age;

  /** For a request or its answer: until when the caller waits, on this end's clock. */
  public long replyDeadlineNanos;

  /** Outbound: the object that is told the message's fate, such as a receipt or a pending call. */
  public @Nullable Object tracker;

  /** For a request: whether its sender waits for room if there is none. */
  public boolean mayWait;

  /** Outbound: whether the peer has said that it has memory for this message. */
  public boolean wanted;

  /** Outbound: the block in which its sender's thread has encoded it as in a bundle, if any. */
  public @Nullable Block encodedIn;

  public int encodedAt;

  /** Inbound: the bytes by which the message advances its circuit's position. */
  public int wireBytes;

  /** Inbound: whether its data lies in a buffer that the application gave. */
  public boolean placed;

  /**
   * Inbound: for a message that this end has pulled, the account that it counts against while it is
   * kept. Null if it counts against its circuit's window.
   */
  public @Nullable Account pulledFor;

  public boolean opensStream() {
    return kind == Header.REQUEST && CallId.has(requestId, CallId.OPENS_STREAM);
  }

  public int payloadBytes() {
    return front.length() + data.length();
  }

  /** Returns the context of a message that has arrived. */
  public Map<String, String> context() {
    return hasContext ? CallContext.decode(front.buffer(), front.offset()) : Map.of();
  }

  /** Returns false if a message that has arrived has a context that is not well formed. */
  public boolean hasSoundContext() {
    return !hasContext || CallContext.isWellFormed(front.buffer(), front.offset(), front.length());
  }

  /** Returns how much of a front that has arrived is its context, and not the application's. */
  public int contextBytes() {
    return hasContext ? CallContext.lengthOf(front.buffer(), front.offset(), front.length()) : 0;
  }

  /** Returns its circuit and the flags that describe it, as a header has them. */
  public int flags() {
    return hasContext ? circuit | Header.HAS_CONTEXT : circuit;
  }

  /**
   * Returns whether it goes in a bundle. A message with a tracker or a deadline does not, because
   * the queue must be able to find it again.
   */
  public boolean isBundled() {
    return payloadBytes() <= Bundle.MAX_MESSAGE_BYTES
        && tracker == null
        && deadlineNanos == NO_DEADLINE;
  }

  /** Returns when a message with a frame of its own is no longer worth sending. */
  public long expiryNanos() {
    return kind >= Header.REPLY ? replyDeadlineNanos : deadlineNanos;
  }

  /** Returns its length on the wire, less any data. */
  public int headBytes() {
    return (isBundled() ? Bundle.PREFIX_BYTES : Header.BYTES)
        + Header.idBytes(kind)
        + front.length();
  }

  /** Returns its length in a bundle. */
  public int bundledBytes() {
    return Bundle.PREFIX_BYTES + Header.idBytes(kind) + payloadBytes();
  }

  /** Returns how far it moves its circuit's position, which is also its cost in a queue. */
  public int circuitBytes() {
    return headBytes() + data.length();
  }

  /** Copies everything but the bytes. */
  public void describeAs(MessageDescriptor other) {
    kind = other.kind;
    circuit = other.circuit;
    type = other.type;
    requestId = other.requestId;
    hasContext = other.hasContext;
    deadlineNanos = other.deadlineNanos;
    tracker = other.tracker;
    replyTimeoutNanos = other.replyTimeoutNanos;
    age = other.age;
    replyDeadlineNanos = other.replyDeadlineNanos;
  }

  /** Points at the same message and the same bytes as {@code other}. */
  public MessageDescriptor set(MessageDescriptor other) {
    describeAs(other);
    timeoutNanos = other.timeoutNanos;
    front.set(other.front);
    data.set(other.data);
    return this;
  }

  /** Lets go of whatever it points to. */
  public void clear() {
    front.clear();
    data.clear();
    tracker = null;
    timeoutNanos = NO_DEADLINE;
    deadlineNanos = NO_DEADLINE;
  }

  /** Points at a message. If its data does not follow its front, the caller sets it afterwards. */
  public void read(Header header, ByteBuffer bytes, int frontAt) {
    int id = Header.idBytes(header.kind);
    kind = header.kind;
    circuit = header.circuit();
    type = header.type;
    hasContext = header.has(Header.HAS_CONTEXT);
    requestId = id == 0 ? 0 : bytes.getLong(frontAt);
    front.set(bytes, frontAt + id, header.frontLength - id);
    data.set(bytes, frontAt + header.frontLength, header.dataLength);
  }

  /**
   * Points at a message whose prefix is at {@code at} and starts with {@code word}. Its front is
   * {@code headBytes} further on.
   */
  public void read(long word, ByteBuffer bytes, int at, int headBytes) {
    pointInto(bytes, Bundle.flagsOf(word) & Header.CIRCUIT_MASK).moveTo(word, bytes, at, headBytes);
  }

  /**
   * Sets the buffer and the circuit, which are the same for all the messages of a bundle. {@link
   * #moveTo} then points at each message.
   */
  MessageDescriptor pointInto(ByteBuffer bytes, int circuit) {
    this.circuit = circuit;
    front.set(bytes, 0, 0);
    data.set(bytes, 0, 0);
    return this;
  }

  /** Points at the message at {@code at}, in the buffer that was given to {@link #pointInto}. */
  void moveTo(long word, ByteBuffer bytes, int at, int headBytes) {
    int frontAt = at + headBytes;
    int frontLength = Bundle.frontLengthOf(word);
    kind = Bundle.kindOf(word);
    hasContext = (Bundle.flagsOf(word) & Header.HAS_CONTEXT) != 0;
    type = bytes.getInt(at + Long.BYTES);
    int id = Header.idBytes(kind);
    requestId = id == 0 ? 0 : bytes.getLong(frontAt);
    front.moveTo(frontAt + id, frontLength - id);
    data.moveTo(frontAt + frontLength, Bundle.dataLengthOf(word));
  }

  /** Points at a message that this end has encoded as in a bundle, and returns its length. */
  public int readBundled(ByteBuffer bytes, int at) {
    long word = bytes.getLong(at);
    read(word, bytes, at, Bundle.PREFIX_BYTES);
    return Bundle.lengthOf(word);
  }

  /** Encodes it as in a bundle. */
  public void writeBundled(ByteBuffer bytes, int at) {
    int frontAt = at + Bundle.PREFIX_BYTES;
    int frontLength = Header.idBytes(kind) + front.length();
    Bundle.writePrefix(bytes, at, kind, flags(), frontLength, data.length(), type);
    if (frontLength > 0) {
      writeFront(bytes, frontAt);
    }
    data.copyTo(bytes, frontAt + frontLength);
  }

  /** Writes the request's id, if there is one, and the front. Returns their length. */
  public int writeFront(ByteBuffer bytes, int at) {
    int id = Header.idBytes(kind);
    if (id > 0) {
      bytes.putLong(at, requestId);
    }
    front.copyTo(bytes, at + id);
    return id + front.length();
  }
}
