package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Objects;
import org.cuttle.buffer.Block;
import org.cuttle.buffer.Span;
import org.cuttle.session.Parcel;
import org.jspecify.annotations.Nullable;

/**
 * A message to be sent. It only points at the caller's bytes, and no send keeps it, so one envelope
 * can serve any number of messages with no garbage. One thread at a time may use it.
 *
 * <p>A {@link ByteBuffer} stands for the bytes between its position and its limit at the time of
 * the call, and neither is moved.
 */
public final class Envelope {
  private static final long NO_TIMEOUT = -1;
  private static final Thread OTHER_THREAD = Thread.ofVirtual().unstarted(() -> {});

  private final Parcel parcel = new Parcel();
  private final Source front = new Source();
  private final Source data = new Source();
  private int type;
  private Priority priority = Priority.NORMAL;
  private long timeoutNanos = NO_TIMEOUT;

  /** The memory that was lent last, so that lending it again makes nothing new. */
  private @Nullable Object lentOwner;

  private @Nullable Block lent;

  /** Makes an empty message of normal priority. The type is the application's to choose. */
  public Envelope(int type) {
    this.type = type;
  }

  /** Sets the type. */
  public Envelope type(int type) {
    this.type = type;
    return this;
  }

  /** Sets the priority. */
  public Envelope priority(Priority priority) {
    this.priority = requireNonNull(priority);
    return this;
  }

  /**
   * Sets how long after being sent the message may still be started. Later it is dropped, and its
   * fate is {@link Fate#NEVER_SENT}. Null, the default, lets it wait as long as its session does.
   */
  public Envelope deadline(@Nullable Duration timeout) {
    timeoutNanos = timeout == null ? NO_TIMEOUT : Settings.nanos(timeout);
    return this;
  }

  /** Sets the front: at most 32 KiB, for the application's own header. */
  public Envelope front(byte[] bytes) {
    front.point(bytes).set(bytes, 0, bytes.length);
    return this;
  }

  /** Sets the front. */
  public Envelope front(ByteBuffer bytes) {
    front.point(bytes).set(bytes, bytes.position(), bytes.remaining());
    return this;
  }

  /** Sets the front. */
  public Envelope front(MemorySegment bytes) {
    front.set(bytes);
    return this;
  }

  /** Sets the front from a message, which must still be valid when this one is sent. */
  public Envelope front(Payload bytes) {
    front.set(bytes);
    return this;
  }

  /** Sets the data. */
  public Envelope data(byte[] bytes) {
    return data(bytes, 0, bytes.length);
  }

  /** Sets the data. */
  public Envelope data(byte[] bytes, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, bytes.length);
    data.point(bytes).set(bytes, offset, length);
    return this;
  }

  /** Sets the data. */
  public Envelope data(ByteBuffer bytes) {
    data.point(bytes).set(bytes, bytes.position(), bytes.remaining());
    return this;
  }

  /** Sets the data. */
  public Envelope data(MemorySegment bytes) {
    data.set(bytes);
    return this;
  }

  /**
   * Sets the data from a message, which must still be valid when this one is sent. Its checksum is
   * not computed again, and data larger than a chunk is shared, not copied.
   */
  public Envelope data(Payload bytes) {
    data.set(bytes);
    return this;
  }

  /** Lets go of the front and the data, and resets the priority and the deadline. */
  public Envelope clear() {
    front.point(null).clear();
    data.point(null).clear();
    parcel.clear();
    lentOwner = null;
    lent = null;
    priority = Priority.NORMAL;
    timeoutNanos = NO_TIMEOUT;
    return this;
  }

  Priority priority() {
    return priority;
  }

  /** Returns the message for one send. Its deadline is relative until the outbox fixes it. */
  Parcel seal(int kind, int stream, @Nullable Object tracker) {
    parcel.front.set(front.checked());
    parcel.data.set(data.checked());
    parcel.kind = kind;
    parcel.stream = stream;
    parcel.type = type;
    parcel.tracker = tracker;
    parcel.deadlineNanos = timeoutNanos == NO_TIMEOUT ? Parcel.NO_DEADLINE : timeoutNanos;
    return parcel;
  }

  /** After {@link #seal}: has the data read where it lies, if that is safe. */
  void lendData() {
    Span span = data.span;
    if (span.length() == 0 || data.owner instanceof byte[] || data.owner instanceof Message) {
      return;
    }
    if (lentOwner != data.owner) {
      ByteBuffer whole = span.lendable(OTHER_THREAD);
      lent = whole == null ? null : Block.borrow(whole);
      lentOwner = data.owner;
    }
    if (lent != null) {
      parcel.data.set(lent, span.offset(), span.length());
      parcel.data.takeChecksumOf(span);
    }
  }

  /** Some bytes, and the object that they came from. */
  private static final class Source {
    final Span span = new Span();
    @Nullable Object owner;
    private long serial;

    Span point(@Nullable Object owner) {
      this.owner = owner;
      return span;
    }

    void set(MemorySegment bytes) {
      if (bytes.byteSize() > Settings.MAX_MESSAGE_BYTES) {
        throw new IllegalArgumentException("No message can hold " + bytes.byteSize() + " bytes");
      }
      point(bytes).set(bytes, 0, (int) bytes.byteSize());
    }

    void set(Payload bytes) {
      point(bytes.message()).setUnborrowed(bytes.span());
      serial = bytes.message().serial();
    }

    Span checked() {
      if (owner instanceof Message message) {
        message.parcel();
        if (message.serial() != serial) {
          throw new IllegalStateException("This envelope points at a message that has gone");
        }
      }
      return span;
    }
  }
}
