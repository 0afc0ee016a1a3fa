package org.cuttle.internal.message;

import java.lang.foreign.MemorySegment;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.Map;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Payload;
import org.cuttle.Priority;
import org.cuttle.Receipt;
import org.cuttle.ReplyHandler;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.CallContext;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.MemoryRegistry;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.worker.Handling;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/**
 * The contents of an {@link Envelope}. It points at the caller's bytes and does not copy them. Each
 * send first <i>seals</i> it, which checks that the bytes are still valid and fills in the fields
 * that belong to that send, such as the kind and the circuit. One thread at a time may use it.
 */
public final class OutgoingMessage extends MessageDescriptor {
  private static final Thread OTHER_THREAD = Thread.ofVirtual().unstarted(() -> {});

  /**
   * The reference is weak, because a thread that outlives Cuttle would otherwise keep Cuttle's
   * class loader from being collected.
   */
  private static final ThreadLocal<@Nullable WeakReference<Envelope>> SPARE = new ThreadLocal<>();

  /**
   * Stands in place of a depth, for a request that takes its depth from the callback that the
   * sending thread is in, if any.
   */
  private static final int THE_THREADS = -1;

  private int priority = Circuits.NORMAL;
  private int depth = THE_THREADS;

  /** The flags that its id has if it is sent as a request. */
  private long requestFlags;

  /** The names and values of the message's context, or null if it has none. */
  private @Nullable Map<String, String> values;

  // The objects that the front and the data came from. A received message's object is reused, so
  // for such an owner the serial number says which message it stood for at the time.
  private @Nullable Object frontOwner;
  private @Nullable Object dataOwner;
  private long frontSerial;
  private long dataSerial;

  /**
   * A copy of the message, for a send that must change it. Lending changes where the data is read
   * from, and a context changes the front.
   */
  private @Nullable MessageDescriptor changed;

  /**
   * The memory that was lent last, and its block, so that lending the same memory again allocates
   * nothing.
   */
  private @Nullable Object lentOwner;

  private @Nullable Block lent;

  public static OutgoingMessage of(Envelope envelope) {
    return ((MessageHolder) envelope).message;
  }

  /** Returns the calling thread's own envelope, which the caller clears after one send. */
  public static Envelope spareEnvelope() {
    WeakReference<Envelope> kept = SPARE.get();
    Envelope spare = kept == null ? null : kept.get();
    if (spare == null) {
      spare = new Envelope(0);
      SPARE.set(new WeakReference<>(spare));
    }
    return spare;
  }

  // For the envelope's methods.

  public void setPriority(Priority chosen) {
    priority =
        switch (chosen) {
          case LOW -> Circuits.LOW;
          case NORMAL -> Circuits.NORMAL;
          case URGENT -> Circuits.URGENT;
        };
  }

  public void setOnBehalfOf(@Nullable Message message) {
    if (message == null) {
      depth = 0;
      return;
    }
    MessageView cause = (MessageView) message;
    int causeCircuit = cause.descriptor().circuit;
    if (!Circuits.carriesReplies(causeCircuit)) {
      boolean isAnswered = cause.isRequest() && cause.isAnswered();
      depth = Handling.depthBelow(Circuits.depthOf(causeCircuit), isAnswered);
    }
  }

  public void setFailsFast() {
    requestFlags = CallId.FAILS_FAST;
  }

  public boolean failsFast() {
    return requestFlags != 0;
  }

  public void putContext(String name, @Nullable String value) {
    Map<String, String> next = values == null ? new LinkedHashMap<>() : new LinkedHashMap<>(values);
    next.compute(name, (_, _) -> value);
    values = next.isEmpty() ? null : next;
  }

  /** Returns the front, for the caller to point at bytes of {@code owner}. */
  public Span frontFrom(Object owner) {
    frontOwner = owner;
    return front;
  }

  /** Returns the data, for the caller to point at bytes of {@code owner}. */
  public Span dataFrom(Object owner) {
    dataOwner = owner;
    return data;
  }

  public void setFront(Payload bytes) {
    PayloadView view = (PayloadView) bytes;
    frontSerial = pointAt(view, frontFrom(view.message()));
  }

  public void setData(Payload bytes) {
    PayloadView view = (PayloadView) bytes;
    dataSerial = pointAt(view, dataFrom(view.message()));
  }

  /** Adds a range to the data. The message keeps {@code bytes}, which point into {@code owner}. */
  public void append(Span bytes, Object owner) {
    append(bytes, owner, 0);
  }

  public void append(Payload bytes) {
    PayloadView view = (PayloadView) bytes;
    Span range = new Span();
    append(range, view.message(), pointAt(view, range));
  }

  /** Takes the type, priority, front, data and context of a message. */
  public void setAll(Message received) {
    values = ((MessageView) received).descriptor().hasContext ? received.context() : null;
    type = received.type();
    setPriority(received.priority());
    setFront(received.front());
    setData(received.data());
  }

  @Override
  public void clear() {
    super.clear();
    frontOwner = null;
    dataOwner = null;
    changed = null;
    values = null;
    lentOwner = null;
    lent = null;
    priority = Circuits.NORMAL;
    depth = THE_THREADS;
    requestFlags = 0;
  }

  // For the sends.

  /** Returns the circuit that carries it if it is sent as a plain message. */
  public int messageCircuit() {
    return Circuits.of(priority, 0);
  }

  /** Returns the circuit that carries it if the calling thread sends it now as a request. */
  public int requestCircuit(MessengerContext sender) {
    int chosen = depth == THE_THREADS ? sender.workers().handling().depth() : depth;
    return Circuits.of(priority, chosen == 0 || sender.limit().keepsRule(5) ? chosen : 0);
  }

  /** Checks that the bytes are still valid, and returns the message for one send. */
  public MessageDescriptor seal(int kind, @Nullable Object tracker) {
    check(frontOwner, frontSerial);
    check(dataOwner, dataSerial);
    this.kind = kind;
    this.circuit = messageCircuit();
    this.tracker = tracker;
    return values == null ? this : withContext(values);
  }

  /** As {@link #seal}, but the data is read where it lies, if that is safe. */
  public MessageDescriptor sealLent(Receipt receipt, MemoryRegistry registry) {
    MessageDescriptor sealed = seal(Header.MESSAGE, receipt);
    if (dataOwner instanceof DataRanges ranges) {
      MessageDescriptor copy = copyOf(sealed);
      copy.data.set(ranges.lend(registry), data.length());
      copy.data.takeChecksumOf(data);
      return copy;
    }
    if (data.length() == 0
        || !(dataOwner instanceof ByteBuffer || dataOwner instanceof MemorySegment)) {
      return sealed;
    }
    if (lentOwner != dataOwner) {
      ByteBuffer whole = data.lendable(OTHER_THREAD);
      lent = whole == null ? null : Block.borrow(whole, null);
      lentOwner = dataOwner;
    }
    if (lent == null) {
      return sealed;
    }
    BulkRegion region = registry.find(lent.address() + data.offset(), data.length());
    lent = lent.region() == region ? lent : Block.borrow(lent.bytes(), region);
    MessageDescriptor copy = copyOf(sealed);
    copy.data.set(lent, data.offset(), data.length());
    copy.data.takeChecksumOf(data);
    return copy;
  }

  /**
   * As {@link #seal}, for a request. This sets only the flags of its id, and the worker gives it a
   * number.
   */
  public MessageDescriptor sealRequest(int circuit, long flags, @Nullable ReplyHandler handler) {
    MessageDescriptor sealed = seal(Header.REQUEST, handler);
    sealed.circuit = circuit;
    sealed.requestId = flags | requestFlags;
    return sealed;
  }

  /** Returns a view of all of {@code owner}, if it is memory that a worker can safely read. */
  static @Nullable ByteBuffer lendable(Object owner, Span bytes) {
    return owner instanceof ByteBuffer || owner instanceof MemorySegment
        ? bytes.lendable(OTHER_THREAD)
        : null;
  }

  private void append(Span bytes, Object owner, long serial) {
    DataRanges ranges = dataOwner instanceof DataRanges known ? known : new DataRanges();
    if (ranges != dataOwner && dataOwner != null) {
      Span first = new Span();
      first.set(data);
      ranges.add(first, dataOwner, dataSerial);
    }
    ranges.add(bytes, owner, serial);
    dataFrom(ranges).set(ranges, ranges.length());
  }

  /** Points {@code span} at a payload, and returns the serial number of its message. */
  private static long pointAt(PayloadView bytes, Span span) {
    span.setUnborrowed(bytes.span());
    span.skip(bytes.skipped());
    return bytes.message().serial();
  }

  static void check(@Nullable Object owner, long serial) {
    if (owner instanceof MessageView received) {
      var _ = received.descriptor();
      if (received.serial() != serial) {
        throw new IllegalStateException("This envelope points at a message that has gone");
      }
    } else if (owner instanceof SharedBuffer buffer) {
      var _ = buffer.block();
    } else if (owner instanceof DataRanges ranges) {
      ranges.checkOwners();
    }
  }

  private MessageDescriptor withContext(Map<String, String> values) {
    byte[] prefix = CallContext.encode(values);
    ByteBuffer joined = ByteBuffer.allocate(prefix.length + front.length()).put(0, prefix);
    front.copyTo(joined, prefix.length);
    MessageDescriptor copy = copyOf(this);
    copy.front.set(joined, 0, joined.capacity());
    copy.hasContext = true;
    return copy;
  }

  private MessageDescriptor copyOf(MessageDescriptor original) {
    changed = changed == null ? new MessageDescriptor() : changed;
    return changed.set(original);
  }
}
