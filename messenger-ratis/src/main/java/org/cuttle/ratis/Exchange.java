package org.cuttle.ratis;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.SocketException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeoutException;
import org.apache.ratis.protocol.exceptions.ResourceUnavailableException;
import org.apache.ratis.protocol.exceptions.TimeoutIOException;
import org.apache.ratis.thirdparty.com.google.protobuf.CodedOutputStream;
import org.apache.ratis.thirdparty.com.google.protobuf.MessageLite;
import org.apache.ratis.thirdparty.com.google.protobuf.Parser;
import org.apache.ratis.util.IOUtils;
import org.apache.ratis.util.JavaUtils;
import org.cuttle.BackPressureException;
import org.cuttle.Connection;
import org.cuttle.DataBuffer;
import org.cuttle.Envelope;
import org.cuttle.Payload;
import org.cuttle.Replier;
import org.cuttle.RequestFailedException;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;
import org.jspecify.annotations.Nullable;

/**
 * Encodes and decodes Ratis's calls as Cuttle's requests and replies. A request carries one
 * protobuf, and its reply carries either a protobuf or an exception. Any thread may call it.
 */
final class Exchange {
  private static final int ANSWERED = 0;

  /**
   * The type of a reply that carries an exception. Its front has the exception's class name, and
   * its data has the exception's message.
   */
  private static final int THREW = -1;

  /**
   * A protobuf of this size or more is serialised straight into a buffer that the message shares,
   * which saves a copy.
   */
  private static final int SHARE_FROM_BYTES = 16 * 1024;

  private Exchange() {}

  static <T> T call(
      Connection to, Call call, MessageLite request, Duration timeout, Parser<T> parser)
      throws IOException {
    Envelope envelope = new Envelope(call.type);
    RetainedMessage reply;
    try (DataBuffer _ = pack(to, request, envelope)) {
      reply = to.requestBlocking(envelope, timeout);
    } catch (IOException | TimeoutException e) {
      throw forRatis(e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw IOUtils.toInterruptedIOException("Interrupted while waiting for " + to, e);
    }
    return unpack(reply, parser);
  }

  static <T> CompletableFuture<T> start(
      Connection to, Call call, MessageLite request, Duration timeout, Parser<T> parser)
      throws IOException {
    Envelope envelope = new Envelope(call.type);
    try (DataBuffer _ = pack(to, request, envelope)) {
      return to.request(envelope, timeout)
          .handle(
              (reply, failure) -> {
                try {
                  if (failure != null) {
                    throw forRatis(failure);
                  }
                  return unpack(reply, parser);
                } catch (IOException e) {
                  throw new CompletionException(e);
                }
              });
    }
  }

  /**
   * Answers a request when {@code result} completes. If the answer is pushed back, the caller has
   * left a whole queue of answers unread, and its connection is ended.
   */
  static void answer(
      Connection caller, Replier replier, CompletableFuture<? extends MessageLite> result) {
    var _ =
        result.whenComplete(
            (reply, failure) -> {
              Envelope envelope = new Envelope(ANSWERED);
              try (DataBuffer _ = failure == null ? pack(caller, reply, envelope) : null) {
                if (replier.reply(failure == null ? envelope : describe(failure))
                    == SendResult.BACK_PRESSURED) {
                  caller.markDown();
                }
              } catch (IOException | RuntimeException e) {
                replier.fail(e.toString());
              }
            });
  }

  /** Sets the envelope's data. Returns the buffer, if there is one, to close after the send. */
  private static @Nullable DataBuffer pack(Connection to, MessageLite proto, Envelope envelope)
      throws IOException {
    if (proto.getSerializedSize() < SHARE_FROM_BYTES) {
      envelope.data(proto.toByteArray());
      return null;
    }
    DataBuffer buffer = to.messenger().allocate(proto.getSerializedSize());
    proto.writeTo(CodedOutputStream.newInstance(buffer.asByteBuffer()));
    envelope.share(buffer);
    return buffer;
  }

  private static <T> T unpack(RetainedMessage reply, Parser<T> parser) throws IOException {
    try (reply) {
      if (reply.type() == THREW) {
        throw rebuild(text(reply.front()), text(reply.data()));
      }
      return parser.parseFrom(reply.data().asByteBuffer());
    }
  }

  private static Envelope describe(Throwable failure) {
    Throwable cause = JavaUtils.unwrapCompletionException(failure);
    return new Envelope(THREW)
        .front(cause.getClass().getName().getBytes(UTF_8))
        .data(String.valueOf(cause.getMessage()).getBytes(UTF_8));
  }

  /**
   * Rebuilds an exception that the peer has reported. Ratis decides what to do by the class of its
   * own exceptions, so those keep their class. Any other becomes a plain {@link IOException}, so
   * that a peer cannot make this process instantiate a class of the peer's choice.
   */
  private static IOException rebuild(String className, String text) {
    if (className.matches("org\\.apache\\.ratis\\.protocol\\.exceptions\\.\\w+")) {
      try {
        return Class.forName(className)
            .asSubclass(IOException.class)
            .getConstructor(String.class)
            .newInstance(text);
      } catch (ReflectiveOperationException | ClassCastException needsMoreThanText) {
        // It is reported by name.
      }
    }
    return new IOException(className + ": " + text);
  }

  private static String text(Payload payload) {
    return new String(payload.toArray(), UTF_8).replaceAll("[\\p{C}\\p{Zl}\\p{Zp}]", "?");
  }

  private static IOException forRatis(Throwable failure) {
    String text = String.valueOf(failure.getMessage());
    return switch (failure) {
      case TimeoutException _ -> new TimeoutIOException(text, failure);
      case BackPressureException _ -> new ResourceUnavailableException(text);
      case RequestFailedException refused -> refused;
      default -> new SocketException(text, failure);
    };
  }
}
