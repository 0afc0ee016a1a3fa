package org.cuttle.grpc.client;

import static java.util.Objects.requireNonNull;

import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.cuttle.BackPressureException;
import org.cuttle.Fate;
import org.cuttle.MessageStream;
import org.cuttle.RequestFailedException;
import org.cuttle.RetainedMessage;
import org.cuttle.grpc.call.Inbound;
import org.cuttle.grpc.call.Outbound;
import org.cuttle.grpc.call.Statuses;
import org.cuttle.grpc.wire.Frame;
import org.cuttle.grpc.wire.FrameType;
import org.cuttle.grpc.wire.Part;
import org.cuttle.grpc.wire.Part.End;
import org.cuttle.grpc.wire.Part.Headers;
import org.cuttle.grpc.wire.Serialized;
import org.jspecify.annotations.Nullable;

/**
 * Carries one call over a connection. A unary call is one request and its reply. Any other opens a
 * stream, and its status is the reply. A call that no server has seen is tried again on a new
 * connection. Any thread may call it.
 */
final class Exchange {
  /** The call. No lock is held while it is called. */
  interface Owner {
    /**
     * Returns null if credentials must be fetched first. The owner then routes the exchange again.
     */
    @Nullable Headers headersFor(ChannelConnection connection);

    void onPartDue();

    void onReady();

    void abort(Status status);
  }

  /**
   * The call keeps its own deadline. Cuttle needs one too, and this is about the longest that it
   * carries.
   */
  private static final Duration UNLIMITED = Duration.ofDays(200);

  private static final Status NO_STATUS =
      Status.INTERNAL.withDescription("The server finished the call with no status");

  private final Owner owner;
  private final Subchannel subchannel;
  private final boolean unary;
  private final boolean waitsForReady;
  private final Inbound inbound;

  /** Null if the call has one request message, which then goes with the headers. */
  private final @Nullable Outbound outbound;

  private final Frame opening = new Frame();
  private @Nullable ChannelConnection connection;
  private @Nullable Runnable cancel;
  private boolean wasRefused;
  private volatile boolean ended;

  Exchange(
      Owner owner, CuttleChannel channel, MethodDescriptor.MethodType type, boolean waitsForReady) {
    this.owner = owner;
    this.subchannel = channel.subchannel;
    this.unary = type == MethodDescriptor.MethodType.UNARY;
    this.waitsForReady = waitsForReady;
    this.inbound = new Inbound(channel.settings.calls().maxMetadataBytes(), NO_STATUS);
    this.outbound =
        type.clientSendsOneMessage()
            ? null
            : new Outbound(channel.messenger, new OutboundEvents(owner));
  }

  // For the call.

  void start(int readyThreshold) {
    if (outbound != null) {
      if (readyThreshold > 0) {
        outbound.setReadyThreshold(readyThreshold);
      }
      subchannel.route(this);
    }
  }

  boolean isReady() {
    return outbound == null ? !ended : outbound.isReady();
  }

  /** Takes over a message. */
  void send(Serialized message) {
    if (outbound != null) {
      outbound.send(new Frame().with(message));
    } else if (!putInOpening(message)) {
      message.close();
      owner.abort(Status.INTERNAL.withDescription("Too many requests"));
    }
  }

  void halfClose() {
    if (outbound != null) {
      outbound.finish();
      return;
    }
    synchronized (this) {
      opening.with(new End(Status.OK));
    }
    subchannel.route(this);
  }

  void request(int messages) {
    if (inbound.request(messages)) {
      owner.onPartDue();
    }
  }

  @Nullable Part next() {
    try {
      return inbound.next();
    } catch (IOException | TimeoutException | StatusRuntimeException e) {
      onFailure(e);
      return null;
    }
  }

  /** Frees everything, and cancels the call at the server if it is still going. */
  void end() {
    synchronized (this) {
      ended = true;
      opening.close();
    }
    inbound.discard();
    if (outbound != null) {
      outbound.discard();
    }
    leaveConnection();
    subchannel.onEnded(this);
  }

  // For the subchannel.

  boolean waitsForReady() {
    return waitsForReady;
  }

  boolean hasEnded() {
    return ended;
  }

  synchronized long requestBytes() {
    return opening.bytes();
  }

  void fail(Status status) {
    owner.abort(status);
  }

  /** Returns false if the connection has no room. */
  boolean begin(ChannelConnection chosen) {
    // It counts from before it is sent, so that the connection cannot close under it.
    chosen.onCallStarted();
    try {
      if (chosen.isRetired()) {
        subchannel.route(this);
        return true;
      }
      Headers headers = ended ? null : owner.headersFor(chosen);
      return headers == null
          || (unary ? sendRequest(chosen, headers) : openStream(chosen, headers));
    } catch (RuntimeException e) {
      owner.abort(Statuses.ofRefusedSend(e));
      return true;
    } finally {
      chosen.onCallEnded();
    }
  }

  private synchronized boolean putInOpening(Serialized message) {
    if (ended || opening.hasMessage()) {
      return false;
    }
    opening.with(message);
    return true;
  }

  private boolean sendRequest(ChannelConnection chosen, Headers headers) {
    CompletableFuture<RetainedMessage> reply;
    synchronized (this) {
      if (ended) {
        return true;
      }
      reply = chosen.connection.request(opening.with(headers).toEnvelope(), UNLIMITED);
      if (reply.isCompletedExceptionally()
          && reply.exceptionNow() instanceof BackPressureException) {
        return false;
      }
      joinConnection(chosen, () -> reply.cancel(false));
    }
    var _ = reply.whenComplete(this::onReply);
    return true;
  }

  private boolean openStream(ChannelConnection chosen, Headers headers) {
    MessageStream stream;
    synchronized (this) {
      if (ended) {
        return true;
      }
      stream = chosen.connection.openStream(opening.with(headers).toEnvelope(), UNLIMITED);
      joinConnection(chosen, stream::close);
    }
    try {
      if (inbound.attach(stream)) {
        owner.onPartDue();
      }
    } catch (BackPressureException e) {
      leaveConnection();
      return false;
    } catch (IOException | TimeoutException e) {
      onFailure(e);
      return true;
    }
    if (outbound != null) {
      outbound.attach(stream);
    }
    stream.onReady(this::onStreamChanged);
    return true;
  }

  private void joinConnection(ChannelConnection chosen, Runnable cancel) {
    chosen.onCallStarted();
    this.connection = chosen;
    this.cancel = cancel;
  }

  /** Returns the connection that it was on. */
  private @Nullable ChannelConnection leaveConnection() {
    ChannelConnection left;
    Runnable cancelling;
    synchronized (this) {
      left = connection;
      cancelling = cancel;
      connection = null;
      cancel = null;
    }
    if (left != null) {
      requireNonNull(cancelling).run();
      left.onCallEnded();
    }
    return left;
  }

  private void onReply(@Nullable RetainedMessage reply, @Nullable Throwable failure) {
    if (reply == null) {
      onFailure(requireNonNull(failure));
      return;
    }
    try {
      inbound.addLast(reply);
      owner.onPartDue();
    } catch (StatusRuntimeException e) {
      onFailure(e);
    }
  }

  private void onStreamChanged() {
    boolean due;
    try {
      due = inbound.fill();
    } catch (IOException | TimeoutException | StatusRuntimeException e) {
      onFailure(e);
      return;
    }
    if (outbound != null) {
      if (inbound.hasReceived()) {
        outbound.commit();
      }
      outbound.flush();
    }
    if (due) {
      owner.onPartDue();
    }
  }

  private void onFailure(Throwable cause) {
    if (ended) {
      return;
    }
    Status status = Statuses.ofLostCall(cause);
    boolean unseen =
        Fate.of(cause) == Fate.NEVER_SENT
            || (cause instanceof RequestFailedException failed
                && failed.code() == FrameType.REFUSED);
    ChannelConnection refusing = unseen ? leaveConnection() : null;
    if (refusing == null) {
      owner.abort(status);
      return;
    }
    boolean again;
    synchronized (this) {
      again = wasRefused;
      wasRefused = true;
    }
    subchannel.onRefused(refusing, status, again);
    if (again && !waitsForReady) {
      owner.abort(status);
    } else {
      subchannel.route(this);
    }
  }

  private record OutboundEvents(Owner owner) implements Outbound.Listener {
    @Override
    public void onReady() {
      owner.onReady();
    }

    @Override
    public void onDrained(MessageStream stream) {
      stream.finish();
    }

    @Override
    public void onFailed(Status status) {
      owner.abort(status);
    }
  }
}
