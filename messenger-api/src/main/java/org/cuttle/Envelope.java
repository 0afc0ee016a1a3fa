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
 * A message to be sent. It only points at the caller's bytes, and no send keeps it, so one envelope
 * can serve any number of messages with no garbage. One thread at a time may use it.
 *
 * <p>A {@link ByteBuffer} stands for the bytes between its position and its limit when it is given
 * to the envelope, and neither is moved. To send another length, give it again.
 */
@SuppressWarnings("exports") // Its superclass has nothing public.
public final class Envelope extends MessageHolder {
  /** Makes an empty message of normal priority. The type is the application's to choose. */
  public Envelope(int type) {
    message.type = type;
  }

  /**
   * Makes an envelope with the type, priority, front, data and context of a message, which must
   * still be valid when it is sent. As a request, it is made {@linkplain #onBehalfOf on behalf of}
   * that message.
   */
  public static Envelope of(Message message) {
    Envelope envelope = new Envelope(0);
    envelope.message.setAll(message);
    return envelope.onBehalfOf(message);
  }

  /**
   * Says that a request is made on behalf of a message that has arrived, so that it passes newer
   * calls and its chain is sure to finish. You need not call this on the thread of that message's
   * handler. The message need be valid only during this call. If it is a reply or a stream's
   * message, this call changes nothing.
   *
   * @param message null if the request is made on nobody's behalf, whatever the thread. It then
   *     keeps its order with plain messages
   */
  public Envelope onBehalfOf(@Nullable Message message) {
    this.message.setOnBehalfOf(message);
    return this;
  }

  /** Sets the type. */
  public Envelope type(int type) {
    message.type = type;
    return this;
  }

  /** Sets the priority. */
  public Envelope priority(Priority priority) {
    message.setPriority(priority);
    return this;
  }

  /**
   * Sets how long after being sent the message may still be started. Later it is dropped, and its
   * fate is {@link Fate#NEVER_SENT}. Null, the default, lets it wait as long as its session does. A
   * reply and a stream's message ignore it, since their call has a time-out.
   */
  public Envelope deadline(@Nullable Duration timeout) {
    message.timeoutNanos =
        timeout == null ? MessageDescriptor.NO_DEADLINE : Settings.nanos(timeout);
    return this;
  }

  /**
   * Has a request, or the stream that it opens, fail as soon as its peer is known to be away, and
   * not wait for the peer to come back. The failure's kind is {@link FailureKind#PEER_AWAY}, or
   * {@link FailureKind#REFUSED} if the peer turns this end's dials down. Its fate is {@link
   * Fate#NEVER_SENT}, unless the request had left before the peer went away. A first dial or a
   * short break is waited for as usual. Other kinds of message ignore this.
   */
  public Envelope failFast() {
    message.setFailsFast();
    return this;
  }

  /**
   * Sets a named value, such as a W3C {@code traceparent}, that any kind of message carries to
   * {@link Message#context}. Null removes it. Names and values may take 2 KiB together, and count
   * as part of the front. A {@link Group} refuses a datagram that has any.
   */
  public Envelope context(String name, @Nullable String value) {
    message.putContext(requireNonNull(name), value);
    return this;
  }

  /** Sets the front: at most 32 KiB, for the application's own header. */
  public Envelope front(byte[] bytes) {
    message.frontFrom(bytes).set(bytes, 0, bytes.length);
    return this;
  }

  /** Sets the front. */
  public Envelope front(ByteBuffer bytes) {
    message.frontFrom(bytes).set(bytes, bytes.position(), bytes.remaining());
    return this;
  }

  /** Sets the front. */
  public Envelope front(MemorySegment bytes) {
    int length = lengthOf(bytes);
    message.frontFrom(bytes).set(bytes, 0, length);
    return this;
  }

  /** Sets the front from a message, which must still be valid when this one is sent. */
  public Envelope front(Payload bytes) {
    message.setFront(bytes);
    return this;
  }

  /** Sets the data. */
  public Envelope data(byte[] bytes) {
    return data(bytes, 0, bytes.length);
  }

  /** Sets the data. */
  public Envelope data(byte[] bytes, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, bytes.length);
    message.dataFrom(bytes).set(bytes, offset, length);
    return this;
  }

  /** Sets the data. */
  public Envelope data(ByteBuffer bytes) {
    message.dataFrom(bytes).set(bytes, bytes.position(), bytes.remaining());
    return this;
  }

  /** Sets the data. */
  public Envelope data(MemorySegment bytes) {
    int length = lengthOf(bytes);
    message.dataFrom(bytes).set(bytes, 0, length);
    return this;
  }

  /**
   * Sets the data from a message, which must still be valid when this one is sent. Its checksum is
   * not computed again, and data larger than a chunk is shared, not copied.
   */
  public Envelope data(Payload bytes) {
    message.setData(bytes);
    return this;
  }

  /**
   * Sets the data to a range of a file. Each send waits while it is read straight into the memory
   * that it leaves from, and throws {@link java.io.UncheckedIOException} if that fails. An
   * interrupt does not close the file.
   */
  public Envelope data(FileChannel file, long position, int length) {
    Objects.checkFromIndexSize(position, length, Long.MAX_VALUE);
    message.dataFrom(requireNonNull(file)).set(file, position, length);
    return this;
  }

  /** As {@link #share(DataBuffer, int, int)}, for all of it. */
  public Envelope share(DataBuffer buffer) {
    return share(buffer, 0, buffer.length());
  }

  /**
   * Sets the data to part of a buffer, which every kind of send then shares and does not copy. It
   * must be open at the send, and its bytes must not change afterwards.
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
   * all the data. The {@code data} and {@code share} methods start the list again.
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
   * Gives the CRC32C of all the data as it is now, so that it is not computed again. It must be
   * right: the peer refuses data that fails it, and in the end resets the connection. Data of up to
   * 1 KiB may travel under a checksum that it shares with other messages, and then {@code crc32c}
   * is not used.
   */
  public Envelope checksum(int crc32c) {
    message.data.setChecksum(crc32c);
    return this;
  }

  /**
   * Lets go of the front, the data and the context, and resets the priority, the deadline and the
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
