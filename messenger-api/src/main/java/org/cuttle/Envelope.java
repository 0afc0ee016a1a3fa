package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.time.Duration;
import java.util.Objects;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.message.MessageHolder;
import org.cuttle.internal.message.SharedBuffer;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.settings.Settings;
import org.jspecify.annotations.Nullable;

/**
 * Describes a message to be sent: its type, its priority, a small <i>front</i> for the
 * application's own header, and its data. An envelope only points at the caller's bytes, which are
 * read when the envelope is sent. No send keeps the envelope, so one envelope can serve any number
 * of messages with no garbage. One thread at a time may use it.
 *
 * <p>A {@link ByteBuffer} stands for the bytes between its position and its limit at the moment
 * when it is given to the envelope. Cuttle moves neither the position nor the limit. To send
 * another range of the same buffer, give the buffer to the envelope again.
 */
@SuppressWarnings("exports") // Its superclass has nothing public.
public final class Envelope extends MessageHolder {
  /** Makes an empty message of normal priority. The type is the application's to choose. */
  public Envelope(int type) {
    message.type = type;
  }

  /**
   * Makes an envelope with the type, priority, front, data and context of a received message. The
   * bytes are not copied, so that message must still be valid when the envelope is sent. If the
   * envelope is sent as a request, the request is made {@linkplain #onBehalfOf on behalf of} that
   * message.
   */
  public static Envelope of(Message message) {
    Envelope envelope = new Envelope(0);
    envelope.message.setAll(message);
    return envelope.onBehalfOf(message);
  }

  /**
   * Says that this request is part of handling a message that has arrived. The request's
   * <i>depth</i> is then one more than that message's. Each depth has queues and memory of its own,
   * so the request is not stuck behind newer calls, and a chain of calls between busy nodes is sure
   * to finish.
   *
   * <p>Cuttle does this by itself for a request that is sent on the thread of the message's
   * handler. Call this method when the handler has passed its work to another thread. The message
   * need be valid only during this call. If the message is a reply or a stream's message, this call
   * changes nothing.
   *
   * @param message null to give the request depth 0, even on a handler's thread. The request then
   *     keeps its order with plain messages
   */
  public Envelope onBehalfOf(@Nullable Message message) {
    this.message.setOnBehalfOf(message);
    return this;
  }

  /**
   * Sets the type: a number of the application's choice, which the receiver gets from {@link
   * Message#type}.
   */
  public Envelope type(int type) {
    message.type = type;
    return this;
  }

  /** Sets the priority. The default is {@link Priority#NORMAL}. */
  public Envelope priority(Priority priority) {
    message.setPriority(priority);
    return this;
  }

  /**
   * Sets how long the message may wait in the queue before it starts to leave, counted from each
   * send. A message that has waited longer is dropped, and its fate is {@link Fate#NEVER_SENT}. A
   * message whose data has begun to arrive is finished, however long that takes.
   *
   * <p>This is not a request's time-out, and does not bound the wait for a reply. That time-out is
   * the argument of {@link Connection#request(Envelope, Duration)}. A reply and a stream's message
   * ignore the deadline, since their call has a time-out.
   *
   * @param timeout null, the default, lets the message wait for as long as its session lasts
   */
  public Envelope deadline(@Nullable Duration timeout) {
    message.timeoutNanos =
        timeout == null ? MessageDescriptor.NO_DEADLINE : Settings.nanos(timeout);
    return this;
  }

  /**
   * Has a request, or the stream that it opens, fail as soon as its peer is known to be away.
   * Without this, the request waits for the peer to come back, for as long as its time-out allows.
   * A peer is away once a dial to it has failed, it has shut down, or it has had no link for a
   * second.
   *
   * <p>The failure's kind is {@link FailureKind#PEER_AWAY}, or {@link FailureKind#REFUSED} if the
   * peer turns this end's dials down. The request's fate is {@link Fate#NEVER_SENT}, unless it had
   * left before the peer went away. A first dial or a short break is waited for as usual. Messages
   * that are not requests ignore this setting.
   */
  public Envelope failFast() {
    message.setFailsFast();
    return this;
  }

  /**
   * Sets a named value, such as a W3C {@code traceparent}, that any kind of message carries to
   * {@link Message#context}. A null value removes the name. Names and values may take 2 KiB
   * together, and count as part of the front. A {@link Group} refuses an envelope that has any such
   * values.
   */
  public Envelope context(String name, @Nullable String value) {
    message.putContext(requireNonNull(name), value);
    return this;
  }

  /**
   * Sets the front, which is for the application's own header and may have at most 32 KiB. The
   * receiver's {@link Payload#getInt} and {@link Payload#getLong} read numbers as little-endian, so
   * write them little-endian.
   */
  public Envelope front(byte[] bytes) {
    message.frontFrom(bytes).set(bytes, 0, bytes.length);
    return this;
  }

  /**
   * Sets the front to the remaining bytes of a buffer. The front is for the application's own
   * header, and may have at most 32 KiB.
   *
   * <p>The receiver's {@link Payload#getInt} and {@link Payload#getLong} read numbers as
   * little-endian, but a new {@code ByteBuffer} is big-endian. So set the order before you write,
   * as in {@code ByteBuffer.allocate(8).order(ByteOrder.LITTLE_ENDIAN).putLong(id).flip()}.
   */
  public Envelope front(ByteBuffer bytes) {
    message.frontFrom(bytes).set(bytes, bytes.position(), bytes.remaining());
    return this;
  }

  /**
   * Sets the front to all of a segment. The front is for the application's own header, and may have
   * at most 32 KiB. The receiver's {@link Payload#getInt} and {@link Payload#getLong} read numbers
   * as little-endian.
   */
  public Envelope front(MemorySegment bytes) {
    int length = lengthOf(bytes);
    message.frontFrom(bytes).set(bytes, 0, length);
    return this;
  }

  /**
   * Sets the front to the bytes of a received message, which must still be valid when this envelope
   * is sent.
   */
  public Envelope front(Payload bytes) {
    message.setFront(bytes);
    return this;
  }

  /** Sets the data to all of an array. */
  public Envelope data(byte[] bytes) {
    return data(bytes, 0, bytes.length);
  }

  /** Sets the data to a range of an array. */
  public Envelope data(byte[] bytes, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, bytes.length);
    message.dataFrom(bytes).set(bytes, offset, length);
    return this;
  }

  /** Sets the data to the bytes that are now between the buffer's position and its limit. */
  public Envelope data(ByteBuffer bytes) {
    message.dataFrom(bytes).set(bytes, bytes.position(), bytes.remaining());
    return this;
  }

  /** Sets the data to all of a segment. */
  public Envelope data(MemorySegment bytes) {
    int length = lengthOf(bytes);
    message.dataFrom(bytes).set(bytes, 0, length);
    return this;
  }

  /**
   * Sets the data to the bytes of a received message, which must still be valid when this envelope
   * is sent. Their checksum is not computed again. Data that is larger than a {@linkplain
   * MessengerBuilder#chunkSize chunk} is shared by reference count, not copied.
   */
  public Envelope data(Payload bytes) {
    message.setData(bytes);
    return this;
  }

  /**
   * Sets the data to a range of a file. Each send of this envelope blocks while the range is read,
   * straight into the memory that the message leaves from. The send throws {@link
   * java.io.UncheckedIOException} if the read fails. Interrupting the sending thread does not close
   * the file.
   */
  public Envelope data(FileChannel file, long position, int length) {
    Objects.checkFromIndexSize(position, length, Long.MAX_VALUE);
    message.dataFrom(requireNonNull(file)).set(file, position, length);
    return this;
  }

  /** As {@link #share(DataBuffer, int, int)}, for the whole buffer. */
  public Envelope share(DataBuffer buffer) {
    return share(buffer, 0, buffer.length());
  }

  /**
   * Sets the data to part of a buffer, which is then sent without a copy. Every kind of send
   * <i>shares</i> the buffer: the message takes a reference of its own, so you may close the buffer
   * as soon as the send has returned. The buffer must be open at the time of the send, and its
   * bytes must not change afterwards.
   */
  public Envelope share(DataBuffer buffer, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, buffer.length());
    message.dataFrom(buffer).set(SharedBuffer.blockOf(buffer), offset, length);
    return this;
  }

  /**
   * Adds the remaining bytes of each buffer to the end of the data. With the {@code append}
   * methods, data can be a list of up to 65,536 ranges of any mix of kinds, and the peer receives
   * them as one run of bytes. Each range is copied, lent or shared just as it would be if it were
   * all the data. The {@code data} and {@code share} methods replace the whole list.
   */
  public Envelope append(ByteBuffer... buffers) {
    for (ByteBuffer bytes : buffers) {
      Span range = new Span();
      range.set(bytes, bytes.position(), bytes.remaining());
      message.append(range, bytes);
    }
    return this;
  }

  /** Adds a segment to the end of the data. */
  public Envelope append(MemorySegment bytes) {
    Span range = new Span();
    range.set(bytes, 0, lengthOf(bytes));
    message.append(range, bytes);
    return this;
  }

  /** Adds a payload to the end of the data, as {@link #data(Payload)} would set it. */
  public Envelope append(Payload bytes) {
    message.append(bytes);
    return this;
  }

  /** Adds a range of a file to the end of the data. It is read during each send. */
  public Envelope append(FileChannel file, long position, int length) {
    Objects.checkFromIndexSize(position, length, Long.MAX_VALUE);
    Span range = new Span();
    range.set(requireNonNull(file), position, length);
    message.append(range, file);
    return this;
  }

  /** Adds a buffer to the end of the data. It is {@linkplain #share(DataBuffer) shared}. */
  public Envelope append(DataBuffer buffer) {
    return append(buffer, 0, buffer.length());
  }

  /** Adds part of a buffer to the end of the data. It is {@linkplain #share(DataBuffer) shared}. */
  public Envelope append(DataBuffer buffer, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, buffer.length());
    Span range = new Span();
    range.set(SharedBuffer.blockOf(buffer), offset, length);
    message.append(range, buffer);
    return this;
  }

  /**
   * Supplies the CRC32C of all the data, so that Cuttle need not compute it. Call this after you
   * have set the data. The value must be right: the peer refuses data that does not match it, and
   * in the end the connection is reset. Data of up to 1 KiB may travel with other small messages
   * under one checksum for them all, and then {@code crc32c} is not used.
   */
  public Envelope checksum(int crc32c) {
    message.data.setChecksum(crc32c);
    return this;
  }

  /**
   * Removes the front, the data and the context, and resets the priority, the deadline and the
   * effects of {@link #onBehalfOf} and {@link #failFast}.
   */
  public Envelope clear() {
    message.clear();
    return this;
  }

  private static int lengthOf(MemorySegment bytes) {
    if (bytes.byteSize() > Settings.MAX_MESSAGE_BYTES) {
      throw new IllegalArgumentException("No message can hold " + bytes.byteSize() + " bytes");
    }
    return (int) bytes.byteSize();
  }
}
