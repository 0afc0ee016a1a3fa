package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.CallContext;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.MemoryRegistry;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Streams;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.worker.Handling;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/**
 * A message to be sent. It only points at the caller's bytes, and no send keeps it, so one envelope
 * can serve any number of messages with no garbage. One thread at a time may use it.
 *
 * <p>A {@link ByteBuffer} stands for the bytes between its position and its limit when it is given
 * to the envelope, and neither is moved. To send another length, give it again.
 */
public final class Envelope {

  private static final Thread OTHER_THREAD = Thread.ofVirtual().unstarted(() -> {});

  /**
   * The reference is weak, because a thread that outlives Cuttle would otherwise keep Cuttle's
   * class loader from being collected.
   */
  private static final ThreadLocal<@Nullable WeakReference<Envelope>> SPARE = new ThreadLocal<>();

  /** In place of a depth, for a request that is as deep as its thread's work makes it. */
  private static final int THE_THREADS = -1;

  private final MessageDescriptor message = new MessageDescriptor();
  private final Source front = new Source(message.front);
  private final Source data = new Source(message.data);
  private Priority priority = Priority.NORMAL;
  private int depth = THE_THREADS;

  /**
   * Lending changes where the data is read from, and a context the front, so they work on a copy of
   * {@link #message}.
   */
  private @Nullable MessageDescriptor changed;

  private Map<String, String> context = Map.of();

  /** The memory that was lent last, so that lending it again makes nothing new. */
  private @Nullable Object lentOwner;

  private @Nullable Block lent;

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
    return new Envelope(0).pointAt(message).onBehalfOf(message);
  }

  /**
   * Says that a request is made on behalf of a message that has arrived, so that it passes newer
   * calls and its chain is sure to finish. That goes without saying on the thread of that message's
   * handler. The message need be valid only during this call. A reply or a stream's message changes
   * nothing.
   *
   * @param message null if the request is made on nobody's behalf, whatever the thread. It then
   *     keeps its order with plain messages
   */
  public Envelope onBehalfOf(@Nullable Message message) {
    if (message == null) {
      depth = 0;
    } else if (!Streams.carriesReplies(message.descriptor().stream)) {
      boolean isAnswered = message.isRequest() && message.source().call().isAnswered();
      depth = Handling.depthBelow(Streams.depthOf(message.descriptor().stream), isAnswered);
    }
    return this;
  }

  /** Sets the type. */
  public Envelope type(int type) {
    message.type = type;
    return this;
  }

  /** Sets the priority. */
  public Envelope priority(Priority priority) {
    this.priority = requireNonNull(priority);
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
   * Sets a named value, such as a W3C {@code traceparent}, that any kind of message carries to
   * {@link Message#context}. Null removes it. Names and values may take 2 KiB together, and count
   * as part of the front. A {@link Group} refuses a datagram that has any.
   */
  public Envelope context(String name, @Nullable String value) {
    Map<String, String> values = new LinkedHashMap<>(context);
    values.compute(requireNonNull(name), (_, _) -> value);
    context = values;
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

  /**
   * Sets the data to a range of a file. Each send waits while it is read straight into the memory
   * that it leaves from, and throws {@link java.io.UncheckedIOException} if that fails. An
   * interrupt does not close the file.
   */
  public Envelope data(FileChannel file, long position, int length) {
    Objects.checkFromIndexSize(position, length, Long.MAX_VALUE);
    data.point(requireNonNull(file)).set(file, position, length);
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
    data.point(buffer).set(buffer.block(), offset, length);
    return this;
  }

  /**
   * Gives the CRC32C of the data that was set last, so that it is not computed again. It must be
   * right: the peer refuses data that fails it, and in the end resets the connection. Data of up to
   * 1 KiB may travel under a checksum that it shares with other messages, and then this one is
   * unused.
   */
  public Envelope checksum(int crc32c) {
    data.span.setChecksum(crc32c);
    return this;
  }

  /**
   * Lets go of the front, the data and the context, and resets the priority, the deadline and on
   * whose behalf it is.
   */
  public Envelope clear() {
    front.point(null);
    data.point(null);
    message.clear();
    changed = null;
    context = Map.of();
    lentOwner = null;
    lent = null;
    priority = Priority.NORMAL;
    depth = THE_THREADS;
    return this;
  }

  /** Returns the calling thread's own envelope, which the caller clears after one send. */
  static Envelope spare() {
    WeakReference<Envelope> kept = SPARE.get();
    Envelope spare = kept == null ? null : kept.get();
    if (spare == null) {
      spare = new Envelope(0);
      SPARE.set(new WeakReference<>(spare));
    }
    return spare;
  }

  Envelope pointAt(Message received) {
    context = received.context();
    return type(received.type())
        .priority(received.priority())
        .front(received.front())
        .data(received.data());
  }

  int stream() {
    return priority.stream(0);
  }

  /** Returns the session's stream for it as a request, if the calling thread sends it now. */
  int requestStream(MessengerContext sender) {
    int chosen = depth == THE_THREADS ? sender.workers().handling().depth() : depth;
    return priority.stream(chosen == 0 || sender.limit().keepsRule(5) ? chosen : 0);
  }

  /** Checks that the bytes are still valid, and returns the message for one send. */
  MessageDescriptor seal(int kind, @Nullable Object tracker) {
    front.check();
    data.check();
    message.kind = kind;
    message.stream = stream();
    message.tracker = tracker;
    return context.isEmpty() ? message : withContext();
  }

  /** As {@link #seal}, but the data is read where it lies, if that is safe. */
  MessageDescriptor sealLent(Receipt receipt, MemoryRegistry registry) {
    MessageDescriptor sealed = seal(Header.MESSAGE, receipt);
    Span span = message.data;
    if (span.length() == 0
        || !(data.owner instanceof ByteBuffer || data.owner instanceof MemorySegment)) {
      return sealed;
    }
    if (lentOwner != data.owner) {
      ByteBuffer whole = span.lendable(OTHER_THREAD);
      lent = whole == null ? null : Block.borrow(whole, null);
      lentOwner = data.owner;
    }
    if (lent == null) {
      return sealed;
    }
    BulkRegion region = registry.find(lent.address() + span.offset(), span.length());
    lent = lent.region() == region ? lent : Block.borrow(lent.bytes(), region);
    MessageDescriptor copy = copyOf(sealed);
    copy.data.set(lent, span.offset(), span.length());
    copy.data.takeChecksumOf(span);
    return copy;
  }

  /** As {@link #seal}, for a request. Its id gets only its flags here. */
  MessageDescriptor sealRequest(int stream, long flags, @Nullable ReplyHandler handler) {
    MessageDescriptor sealed = seal(Header.REQUEST, handler);
    sealed.stream = stream;
    sealed.requestId = flags;
    return sealed;
  }

  private MessageDescriptor withContext() {
    byte[] prefix = CallContext.encode(context);
    ByteBuffer joined = ByteBuffer.allocate(prefix.length + message.front.length()).put(0, prefix);
    message.front.copyTo(joined, prefix.length);
    MessageDescriptor copy = copyOf(message);
    copy.front.set(joined, 0, joined.capacity());
    copy.hasContext = true;
    return copy;
  }

  private MessageDescriptor copyOf(MessageDescriptor original) {
    changed = changed == null ? new MessageDescriptor() : changed;
    return changed.set(original);
  }

  /** Some bytes, and the object that they came from. */
  private static final class Source {
    final Span span;
    @Nullable Object owner;
    private long serial;

    Source(Span span) {
      this.span = span;
    }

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
      span.skip(bytes.skipped());
      serial = bytes.message().source().serial();
    }

    void check() {
      if (owner instanceof Message received) {
        if (received.source().serial() != serial) {
          throw new IllegalStateException("This envelope points at a message that has gone");
        }
      } else if (owner instanceof DataBuffer buffer) {
        buffer.block();
      }
    }
  }
}
