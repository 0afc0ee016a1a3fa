package org.cuttle.grpc.server;

import io.grpc.Status;
import java.util.function.Consumer;
import org.cuttle.MessageStream;
import org.cuttle.Replier;
import org.cuttle.grpc.call.Outbound;
import org.cuttle.grpc.wire.Frame;
import org.cuttle.grpc.wire.Part.End;
import org.cuttle.grpc.wire.Part.Headers;
import org.cuttle.grpc.wire.Serialized;
import org.jspecify.annotations.Nullable;

/**
 * What a server sends in one call. The status is the reply to the call's request. Headers and
 * messages go before it on the stream, or with it if there is none. Any thread may call it.
 */
final class Response implements Outbound.Listener {
  /** The call. No lock is held while it is called. */
  interface Owner {
    void onReady();

    /** The status has been sent, or could not be. */
    void onReplied(boolean sent);

    void abort(Status status);
  }

  private final Owner owner;
  private final ServedConnection connection;
  private final Replier replier;
  private volatile @Nullable Outbound outbound;

  /** Null once it has been handed on or dropped. */
  private @Nullable Frame reply = new Frame();

  Response(Owner owner, ServedConnection connection, Replier replier) {
    this.owner = owner;
    this.connection = connection;
    this.replier = replier;
  }

  /** Comes before anything is sent. */
  Outbound attach(MessageStream stream) {
    Outbound made = new Outbound(connection.messenger, this);
    outbound = made;
    made.attach(stream);
    return made;
  }

  boolean isReady() {
    Outbound streamed = outbound;
    return streamed == null || streamed.isReady();
  }

  void setReadyThreshold(int bytes) {
    Outbound streamed = outbound;
    if (streamed != null) {
      streamed.setReadyThreshold(bytes);
    }
  }

  void send(Headers headers) {
    Outbound streamed = outbound;
    if (streamed != null) {
      streamed.send(new Frame().with(headers));
    } else {
      addToReply(frame -> frame.with(headers));
    }
  }

  /** Takes over a message. */
  void send(Serialized message) {
    Outbound streamed = outbound;
    if (streamed != null) {
      streamed.send(new Frame().with(message));
    } else if (!putInReply(message)) {
      message.close();
      owner.abort(Status.INTERNAL.withDescription("Too many responses"));
    }
  }

  /** Sends the status after all that came before. */
  void send(End end) {
    addToReply(frame -> frame.with(end));
    Outbound streamed = outbound;
    if (streamed != null) {
      streamed.finish();
    } else {
      sendReply();
    }
  }

  /** Drops what has not been sent, and tells the client {@code status} if there is one. */
  void abort(@Nullable Status status) {
    Outbound streamed = outbound;
    if (streamed != null) {
      streamed.discard();
    }
    Frame unsent = takeReply();
    if (unsent != null && status != null) {
      unsent.replaceWith(new End(status));
      connection.reply(replier, unsent, _ -> {});
    } else if (unsent != null) {
      unsent.close();
    }
  }

  @Override
  public void onReady() {
    owner.onReady();
  }

  @Override
  public void onDrained(MessageStream stream) {
    sendReply();
  }

  @Override
  public void onFailed(Status status) {
    owner.abort(status);
  }

  private synchronized void addToReply(Consumer<Frame> change) {
    if (reply != null) {
      change.accept(reply);
    }
  }

  private synchronized boolean putInReply(Serialized message) {
    if (reply == null || reply.hasMessage()) {
      return false;
    }
    reply.with(message);
    return true;
  }

  private synchronized @Nullable Frame takeReply() {
    Frame taken = reply;
    reply = null;
    return taken;
  }

  private void sendReply() {
    Frame frame = takeReply();
    if (frame != null) {
      connection.reply(replier, frame, owner::onReplied);
    }
  }
}
