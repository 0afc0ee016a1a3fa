package org.cuttle.internal.frame;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.net.ProtocolException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import org.cuttle.internal.text.Text;

/**
 * The body of a REFUSE frame, with which one end turns a handshake down and says why. Immutable.
 *
 * @param worker for {@link #WRONG_WORKER}, the hint to dial with
 * @param instance the instance number of the messenger that refuses
 * @param name the name of the messenger that refuses, or empty if the frame does not give one
 */
public record Refusal(int reason, int worker, String text, long instance, String name) {
  /** Dialling again will not help. An unknown reason is taken as this. */
  public static final int REJECTED = 1;

  /** The session to be resumed is not here: the peer has restarted, or has given it up. */
  public static final int UNKNOWN_SESSION = 2;

  /** Not now. Usually the peer is dialling too, and its link wins. */
  public static final int BUSY = 3;

  /** The session lives on another worker. */
  public static final int WRONG_WORKER = 4;

  /** One of its limits has been reached. A later try may succeed. */
  public static final int FULL = 5;

  /** The dialler's secret or token will not do. A later one may. */
  public static final int UNAUTHENTICATED = 6;

  // These two are never sent. They are the dialler's own reasons for refusing an acceptor.

  /** The acceptor has not proved the secret. */
  public static final int UNPROVED = -1;

  /** The dialler's application does not admit the acceptor. */
  public static final int UNWANTED = -2;

  public Refusal(int reason, String text) {
    this(reason, 0, text);
  }

  public Refusal(int reason, int worker, String text) {
    this(reason, worker, text, 0, "");
  }

  /** Returns this refusal with the instance and the name of the messenger that sends it. */
  public Refusal from(long instance, String name) {
    return new Refusal(reason, worker, text, instance, name);
  }

  /** Says what has happened, as the dialler sees it. */
  public String describe() {
    return reason < 0 ? text : "it refused: " + text;
  }

  public ByteBuffer encode() {
    ByteBuffer out = ByteBuffer.allocate(Header.MAX_CONTROL_BYTES).order(LITTLE_ENDIAN);
    Text.write(out.putInt(reason).putInt(worker), text);
    if (!name.isEmpty()) {
      Text.write(out.putLong(instance), name);
    }
    return out.flip();
  }

  public static Refusal decode(ByteBuffer in) throws ProtocolException {
    try {
      Refusal refusal = new Refusal(Math.max(in.getInt(), REJECTED), in.getInt(), Text.read(in));
      return in.hasRemaining() ? refusal.from(in.getLong(), Text.read(in)) : refusal;
    } catch (BufferUnderflowException e) {
      throw new ProtocolException("the refusal is cut short");
    }
  }
}
