package org.cuttle.internal.frame;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import java.util.random.RandomGenerator;

/**
 * The random 128-bit identifier of a session. It is a secret, because a peer that knows it can
 * resume the session. The handshake also uses this type for its nonces and proofs of the same size.
 * Immutable.
 */
public record Token(long high, long low) {
  public static final int BYTES = 2 * Long.BYTES;

  public static Token read(ByteBuffer in) {
    return new Token(in.getLong(), in.getLong());
  }

  /** Returns a copy of {@code body} that ends with this token. */
  public ByteBuffer appendTo(ByteBuffer body) {
    ByteBuffer out = ByteBuffer.allocate(body.remaining() + BYTES).order(LITTLE_ENDIAN);
    return out.put(body).putLong(high).putLong(low).flip();
  }

  public static Token random(RandomGenerator random) {
    return new Token(random.nextLong(), random.nextLong());
  }

  /** Returns a second name, for the accepting end when a messenger has dialled itself. */
  public Token twin() {
    return new Token(~high, low);
  }

  @Override
  public String toString() {
    return "Token[secret]";
  }
}
