package org.cuttle.internal.frame;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.spec.X509EncodedKeySpec;
import java.util.Base64;
import javax.crypto.KeyAgreement;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.jspecify.annotations.Nullable;

/**
 * The key pair with which a messenger proves to a peer that it is the same running instance that
 * the peer has met before. Anyone who has met a messenger knows its instance number, its name and
 * its public key, and could repeat them. So two peers agree on a secret by X25519, and each shows
 * that it has that secret. Any thread may call it.
 *
 * <p>The proof shows only that two links lead to the same process. It does not authenticate that
 * process.
 */
public final class InstanceKey {
  private static final String CURVE = "X25519";
  private static final String MAC = "HmacSHA256";

  /** It is made when it is first needed, since a messenger with no peer policy never needs it. */
  private @Nullable KeyPair pair;

  /**
   * Makes the key now. The first use would otherwise do so on a worker, for which it is too slow.
   */
  public void prepare() {
    var _ = pair();
  }

  /** Returns the public key, as a greeting has it. */
  public String publicText() {
    return Base64.getEncoder().encodeToString(pair().getPublic().getEncoded());
  }

  /** Returns the proofs for one session with the holder of {@code peerKey}. */
  public Proofs agreeWith(String peerKey, Token session) throws ProtocolException {
    try {
      KeyAgreement agreement = KeyAgreement.getInstance(CURVE);
      agreement.init(pair().getPrivate());
      agreement.doPhase(
          KeyFactory.getInstance(CURVE)
              .generatePublic(new X509EncodedKeySpec(Base64.getDecoder().decode(peerKey))),
          true);
      Mac mac = Mac.getInstance(MAC);
      mac.init(new SecretKeySpec(agreement.generateSecret(), MAC));
      return new Proofs(mac, session, publicText(), peerKey);
    } catch (GeneralSecurityException | IllegalArgumentException e) {
      throw new ProtocolException("the greeting's key is not an X25519 key");
    }
  }

  private synchronized KeyPair pair() {
    if (pair == null) {
      try {
        pair = KeyPairGenerator.getInstance(CURVE).generateKeyPair();
      } catch (GeneralSecurityException e) {
        throw new IllegalStateException("A peer policy needs X25519, which this runtime lacks", e);
      }
    }
    return pair;
  }

  /**
   * What the two ends of one handshake show each other. A proof covers the frame that carries it
   * and its sender's key, so that nobody can pass one off as another.
   */
  public static final class Proofs {
    private final Mac mac;
    private final Token session;
    private final String ownKey;
    private final String peerKey;

    private Proofs(Mac mac, Token session, String ownKey, String peerKey) {
      this.mac = mac;
      this.session = session;
      this.ownKey = ownKey;
      this.peerKey = peerKey;
    }

    /** Returns this end's proof for WELCOME or SYNC. */
    public Token own(int frameKind) {
      return of(frameKind, ownKey);
    }

    /** Throws unless {@code shown} is the peer's proof for WELCOME or SYNC. */
    public void check(int frameKind, Token shown) throws ProtocolException {
      if (!of(frameKind, peerKey).equals(shown)) {
        throw new ProtocolException("it cannot prove that it is the instance that it claims to be");
      }
    }

    private Token of(int frameKind, String sendersKey) {
      mac.update((byte) frameKind);
      mac.update(session.appendTo(ByteBuffer.allocate(0)));
      return Token.read(
          ByteBuffer.wrap(mac.doFinal(sendersKey.getBytes(UTF_8))).order(LITTLE_ENDIAN));
    }
  }
}
