package org.cuttle.internal.request;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.cuttle.FailureKind;
import org.cuttle.RequestFailedException;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.message.NeverSent;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.text.Text;

/**
 * Encodes and decodes the body of a FAILURE frame, which answers a request that has failed. The
 * frame's front is the reason, as text. Its data is the handler's failure code and then flags, in
 * four bytes each. Any thread may call these methods.
 */
public final class FailureBody {
  private static final int MAX_REASON_CHARS = 300;
  public static final int DATA_BYTES = 8;

  /** Flag: no handler has seen the request, because its messenger is draining. */
  private static final int REFUSED = 1;

  private FailureBody() {}

  public static MessageDescriptor encode(int type, int code, String reason, boolean refused) {
    byte[] text = reason.substring(0, Math.min(reason.length(), MAX_REASON_CHARS)).getBytes(UTF_8);
    MessageDescriptor failure = new MessageDescriptor();
    failure.kind = Header.FAILURE;
    failure.type = type;
    failure.front.set(text, 0, text.length);
    failure.data.set(
        ByteBuffer.allocate(DATA_BYTES)
            .order(LITTLE_ENDIAN)
            .putInt(code)
            .putInt(refused ? REFUSED : 0),
        0,
        DATA_BYTES);
    return failure;
  }

  public static IOException decode(MessageDescriptor failure, ConnectionStatus from) {
    Span front = failure.front;
    Span data = failure.data;
    String reason =
        Text.inert(UTF_8.decode(front.buffer().slice(front.offset(), front.length())).toString());
    if ((data.buffer().getInt(data.offset() + Integer.BYTES) & REFUSED) != 0) {
      return NeverSent.mark(
          KindMark.mark(
              new IOException(from + " refused the request: " + reason),
              FailureKind.PEER_DRAINING));
    }
    return new RequestFailedException(from.handle(), data.buffer().getInt(data.offset()), reason);
  }
}
