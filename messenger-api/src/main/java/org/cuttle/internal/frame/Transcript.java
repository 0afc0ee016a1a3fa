package org.cuttle.internal.frame;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.List;
import java.util.stream.Stream;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.jspecify.annotations.Nullable;

/**
 * A record of what the two ends have said so far in one handshake. Each end proves that it holds
 * the shared secret by sending an HMAC of this transcript. The transcript includes a fresh nonce
 * from each end, so a proof is of no use in another handshake. A proof also covers a kind of frame,
 * and the two ends use different kinds, so an end's own proof cannot be sent back to it as the
 * other's. Immutable.
 */
public final class Transcript {
  public static final int PROOF_BYTES = 32;
  public static final Transcript EMPTY = new Transcript(List.of());

  private static final String MAC = "HmacSHA256";

  private final List<byte[]> parts;

  private Transcript(List<byte[]> parts) {
    this.parts = parts;
  }

  /** Returns this transcript, followed by a copy of the remaining bytes of {@code part}. */
  public Transcript and(ByteBuffer part) {
    byte[] copy = new byte[part.remaining()];
    part.get(part.position(), copy);
    return new Transcript(Stream.concat(parts.stream(), Stream.of(copy)).toList());
  }

  public byte[] proof(byte[] secret, int frameKind) {
    try {
      Mac mac = Mac.getInstance(MAC);
      mac.init(new SecretKeySpec(secret, MAC));
      mac.update((byte) frameKind);
      for (byte[] part : parts) {
        mac.update(ByteBuffer.allocate(Integer.BYTES).order(LITTLE_ENDIAN).putInt(0, part.length));
        mac.update(part);
      }
      return mac.doFinal();
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("A secret needs " + MAC + ", which this runtime lacks", e);
    }
  }

  /** Returns the first of {@code secrets} that one of the {@code shown} proofs was made with. */
  public byte @Nullable [] secretOf(List<byte[]> shown, List<byte[]> secrets, int frameKind) {
    for (byte[] secret : secrets) {
      byte[] expected = proof(secret, frameKind);
      if (shown.stream().anyMatch(each -> MessageDigest.isEqual(expected, each))) {
        return secret;
      }
    }
    return null;
  }
}
