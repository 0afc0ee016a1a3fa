package org.cuttle.grpc.call;

import io.grpc.Compressor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.internal.GrpcUtil;
import io.grpc.internal.StatsTraceContext;
import io.grpc.internal.Stream;
import io.grpc.internal.StreamListener;
import java.io.IOException;
import java.io.InputStream;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.cuttle.MessageStream;
import org.cuttle.grpc.wire.Frame;
import org.cuttle.grpc.wire.Part.Body;
import org.cuttle.grpc.wire.Part.End;
import org.cuttle.grpc.wire.Part.Headers;
import org.cuttle.grpc.wire.Serialized;
import org.jspecify.annotations.Nullable;

/**
 * The client's or the server's end of one attempt at a call. gRPC names this a stream. Any thread
 * may call it.
 *
 * <p>The calls that this class makes to gRPC's listener are named the <i>deliveries</i>. A {@link
 * SerialTask} runs them, on whichever thread has just brought a message, asked for a message, or
 * ended the call. So a call moves to another thread only where gRPC's executor moves it.
 */
public abstract class CallStream implements Stream {
  protected final StatsTraceContext tracers;
  protected final Inbound inbound;
  protected final Outbound outbound;
  protected final Serializer serializer;
  protected final Deserializer deserializer;

  private final CallTransport transport;
  private final SerialTask deliveries;
  private final AtomicLong requested = new AtomicLong();

  /** Set once, when the call ends. */
  private final AtomicReference<@Nullable Status> outcome = new AtomicReference<>();

  /** Other calls to the listener. Few calls have any, so it is made when it is first needed. */
  private volatile @Nullable Queue<Runnable> events;

  private volatile boolean readyDue;

  // Only the deliveries use these.
  private long delivered;
  private boolean closed;

  /** With {@code streams}, this end sends its messages on a stream. */
  @SuppressWarnings("this-escape") // Nothing calls back before the deliveries have begun.
  protected CallStream(
      CallTransport transport, StatsTraceContext tracers, Inbound inbound, boolean streams) {
    this.transport = transport;
    this.tracers = tracers;
    this.inbound = inbound;
    this.serializer = new Serializer(transport.connection().messenger(), tracers);
    this.deserializer = new Deserializer(tracers, transport.settings.maxMessageBytes());
    this.deliveries = new SerialTask(this::deliver);
    this.outbound = new Outbound(this, transport, streams);
  }

  /** Ends the call from this end, and drops what it has not sent or delivered. */
  public abstract void abort(Status status);

  /** Sends this end's request or reply. Returns false if Cuttle has pushed it back. */
  protected abstract boolean offer(Frame frame);

  // The methods from here to onClosed are called by the deliveries, one at a time.

  protected abstract StreamListener listener();

  protected abstract void onHeaders(Headers headers);

  protected abstract void onEnd(End end);

  /** Cuttle has failed the call's stream. */
  protected abstract void onLost(Throwable cause);

  /** Nothing more will arrive, though the listener may not have had all of it. It may repeat. */
  protected abstract void onAllArrived();

  /** Tells the listener that the call has ended. */
  protected abstract void onClosed(Status status);

  /** Returns whether the listener is still to get what arrives. */
  protected boolean isReading() {
    return true;
  }

  @Override
  public final void request(int messages) {
    if (messages < 0) {
      throw new IllegalArgumentException("Number requested must be non-negative");
    }
    requested.addAndGet(messages);
    deliveries.signal();
  }

  @Override
  public final void writeMessage(InputStream message) {
    Serialized bytes;
    try {
      if (hasEnded()) {
        return;
      }
      bytes = serializer.serialize(message);
    } catch (IOException e) {
      throw Status.INTERNAL
          .withDescription("Failed to frame message")
          .withCause(e)
          .asRuntimeException();
    } finally {
      GrpcUtil.closeQuietly(message);
    }
    transport.onMessageSent();
    if (!outbound.write(bytes)) {
      abort(Status.INTERNAL.withDescription("Too many messages for a call that carries one"));
    }
  }

  @Override
  public final void flush() {
    outbound.flush();
  }

  @Override
  public final boolean isReady() {
    return outbound.isReady();
  }

  @Override
  public final void optimizeForDirectExecutor() {}

  @Override
  public final void setCompressor(Compressor compressor) {
    serializer.setCompressor(compressor);
  }

  @Override
  public final void setMessageCompression(boolean enable) {
    serializer.setCompressing(enable);
  }

  /** Lets the listener's calls begin. */
  protected final void startDeliveries() {
    deliveries.start();
  }

  protected final void signal() {
    deliveries.signal();
  }

  /** Sends and delivers whatever is due, each time the stream has new room or a new message. */
  protected final void watch(MessageStream stream) {
    stream.onReady(
        () -> {
          outbound.drain();
          deliveries.signal();
        });
  }

  protected final void onReady() {
    readyDue = true;
    deliveries.signal();
  }

  /** Makes a call to the listener in its turn, unless the call ends first. */
  protected final void deliverLater(Runnable event) {
    synchronized (this) {
      Queue<Runnable> queue = events != null ? events : new ConcurrentLinkedQueue<>();
      queue.add(event);
      events = queue;
    }
    deliveries.signal();
  }

  protected final boolean hasEnded() {
    return outcome.get() != null;
  }

  /** Ends the call with this status, unless it has ended already. */
  protected final void end(Status status) {
    if (outcome.compareAndSet(null, status)) {
      outbound.discard();
      deliveries.signal();
    }
  }

  protected final void stopSending() {
    outbound.discard();
  }

  private void deliver() {
    try {
      deliverWhatIsDue();
    } catch (StatusRuntimeException e) {
      abort(e.getStatus());
    } catch (RuntimeException | Error e) {
      // An executor has refused a callback, or a tracer has thrown.
      abort(Status.INTERNAL.withDescription("Cannot deliver the call: " + e).withCause(e));
    }
    Status status = outcome.get();
    if (status != null || !isReading()) {
      inbound.discard();
    }
    if (status != null && !closed) {
      closed = true;
      try {
        onClosed(status);
      } finally {
        transport.remove(this);
      }
    }
  }

  private void deliverWhatIsDue() {
    Queue<Runnable> queue = events;
    for (Runnable event; queue != null && !hasEnded() && (event = queue.poll()) != null; ) {
      event.run();
    }
    while (!hasEnded() && isReading()) {
      if (readyDue) {
        readyDue = false;
        listener().onReady();
        continue;
      }
      switch (inbound.next(delivered < requested.get())) {
        case Headers headers -> onHeaders(headers);
        case Body body -> deliverMessage(body);
        case End end -> onEnd(end);
        case null -> {
          Exception failure = inbound.failure();
          if (failure != null) {
            onLost(failure);
          } else if (inbound.isComplete()) {
            onAllArrived();
          }
          return;
        }
      }
    }
  }

  private void deliverMessage(Body body) {
    delivered++;
    transport.onMessageReceived();
    OneMessage message = new OneMessage(deserializer.open(body));
    try {
      listener().messagesAvailable(message);
    } catch (RuntimeException | Error e) {
      GrpcUtil.closeQuietly(message.next());
      throw e;
    }
  }

  private static final class OneMessage implements StreamListener.MessageProducer {
    private @Nullable InputStream message;

    OneMessage(InputStream message) {
      this.message = message;
    }

    @Override
    public @Nullable InputStream next() {
      InputStream taken = message;
      message = null;
      return taken;
    }
  }
}
